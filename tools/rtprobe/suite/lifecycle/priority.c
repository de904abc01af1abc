#include "suite/lifecycle/priority.h"

#include <sched.h>

/*
 * The runtimes get a weight and not a nice value, which would count only within their own session
 * or cgroup. Nor can they be real-time: such a process may be barred from joining a new cgroup.
 */
static int set_weight(const struct workspace *workspace, bool highest, struct error *err)
{
    const struct cgroup_layout *layout = &workspace->layout;

    if (!workspace->cgroup)
        return error_set(err, EOPNOTSUPP, "%s", workspace->no_cgroup_why);
    if (layout->mode == CGROUP_V2)
        return cgroup_write(layout, "cpu", workspace->cgroup, "cpu.weight",
                            highest ? "10000" : "100", err);
    return cgroup_write(layout, "cpu", workspace->cgroup, "cpu.shares", highest ? "102400" : "1024",
                        err);
}

int priority_raise(struct workspace *workspace, struct error *err)
{
    int r = set_weight(workspace, true, err);

    workspace->has_weight = r == 0;
    /* We read the clock when a call has ended, so our own wait for a CPU would count as its time.
     */
    if ((sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER)
        return r;
    workspace->is_real_time =
        sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){1}) == 0;
    return r == 0 && !workspace->is_real_time ? error_errno(err, "cannot make rtprobe real-time")
                                              : r;
}

void priority_restore(struct workspace *workspace)
{
    struct error ignored;

    if (workspace->has_weight)
        set_weight(workspace, false, &ignored);
    /* A user who may be real-time through RLIMIT_RTPRIO alone may not clear SCHED_RESET_ON_FORK. */
    if (workspace->is_real_time && sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) < 0)
        sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0});
    workspace->has_weight = workspace->is_real_time = false;
}
