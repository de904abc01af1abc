#include "host/sweep.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include <nsinspect.h>

#include "common/cgroup_members.h"
#include "util/quantity.h"

#define CONTAINER_ID_LENGTH 29
#define TIMEOUT_NS (10 * NS_PER_S)
#define STALLED_NS (1900 * NS_PER_MS) /* just below the time that process_kill_all() waits */

/*
 * Whether this is a run's cgroup or slice, or one that a runtime named after a container's ID, such
 * as "crun-ID.scope".
 */
static bool has_our_name(const char *cgroup)
{
    const char *name = strstr(basename(cgroup), "rtprobe-");
    int length = 0;

    if (name)
        sscanf(name, "rtprobe-%*12[0-9a-f]-%*8[0-9a-f]%n", &length);
    return strstr(cgroup, "/rtprobe-") || strstr(cgroup, "/rtprobe_") ||
           length == CONTAINER_ID_LENGTH;
}

int cgroup_sweep(const struct cgroup_layout *layout, const char *cgroup, struct error *err)
{
    uint64_t begin_ns = nsi_clock_now_ns();

    if (!has_our_name(cgroup) || strstr(cgroup, ".."))
        return error_set(err, EPERM, "cgroup %s is not one of ours", cgroup);
    for (;;) {
        int r = cgroup_remove(layout, cgroup, err);
        uint64_t waited_ns = nsi_clock_now_ns() - begin_ns;

        if (r != -EBUSY || waited_ns > TIMEOUT_NS)
            return r;
        cgroup_kill_members(layout, cgroup);
        /*
         * A PID namespace's init cannot exit until its zombies are reaped. One of them may be our
         * child, and cgroups do not list zombies, so reap any child.
         */
        while (nsi_clock_now_ns() - begin_ns > STALLED_NS && waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        poll(NULL, 0, 1);
    }
}

int cgroup_remove_once_empty(const struct cgroup_layout *layout, const char *cgroup,
                             struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + TIMEOUT_NS;
    int r;

    while ((r = cgroup_remove(layout, cgroup, err)) == -EBUSY && nsi_clock_now_ns() < deadline_ns)
        poll(NULL, 0, 1);
    return r;
}
