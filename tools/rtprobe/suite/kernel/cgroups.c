/*
 * Times creating, joining and removing a cgroup. Moving a process waits for an RCU grace period
 * unless another move has just happened, so each operation is timed both back to back and after
 * idling.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/sweep.h"
#include "suite/kernel/kernel.h"
#include "util/stop.h"

/* The cgroup under test. Its paths and descriptors are prepared before the clock starts. */
struct fixture {
    const struct cgroup_layout *layout;
    char *cgroup;
    struct strings dirs;
    int fds[CGROUP_MAX_HIERARCHIES];
    size_t fd_count;
    char pid_text[16];
};

static int idle(const struct step *step, struct error *err)
{
    return step->idle_ns ? kernel_check(sleep_for(step->idle_ns), "idle", err) : 0;
}

static int time_dirs(struct fixture *fixture, const struct step *step, uint64_t *elapsed_ns,
                     struct error *err)
{
    bool making = step->metric == KERNEL_CGROUP_MAKE;

    if ((!making && cgroup_make(fixture->layout, fixture->cgroup, err) < 0) || idle(step, err) < 0)
        return error_code(err);
    uint64_t begin_ns = nsi_clock_now_ns();
    for (char **dir = fixture->dirs.items; *dir; dir++)
        if ((making ? mkdir(*dir, 0755) : rmdir(*dir)) < 0)
            return error_errno(err, "cannot %s %s", making ? "create" : "remove", *dir);
    *elapsed_ns = nsi_clock_now_ns() - begin_ns;
    return 0;
}

static int make_and_open(struct fixture *fixture, const char *file, int mode, struct error *err)
{
    if (cgroup_make(fixture->layout, fixture->cgroup, err) < 0)
        return error_code(err);
    for (char **dir = fixture->dirs.items; *dir; dir++) {
        AUTO_FREE char *path = xasprintf("%s%s", *dir, file);
        int fd = open(path, mode | O_CLOEXEC);

        if (fd < 0)
            return error_errno(err, "cannot open %s", path);
        fixture->fds[fixture->fd_count++] = fd;
    }
    return 0;
}

static int write_pid(void *context)
{
    const struct fixture *fixture = context;

    for (size_t i = 0; i < fixture->fd_count; i++)
        if (write(fixture->fds[i], fixture->pid_text, strlen(fixture->pid_text)) < 0)
            return -errno;
    return 0;
}

static int warm_up_write(void *context)
{
    const struct fixture *fixture = context;

    return write(-1, fixture->pid_text, strlen(fixture->pid_text)) < 0 ? 0 : -EIO;
}

static int time_other(struct fixture *fixture, const struct step *step, uint64_t *elapsed_ns,
                      struct error *err)
{
    struct holder holder;

    if (make_and_open(fixture, "cgroup.procs", O_WRONLY, err) < 0 ||
        kernel_check(holder_fork(0, &holder), "create a process", err) < 0)
        return error_code(err);
    snprintf(fixture->pid_text, sizeof(fixture->pid_text), "%d", holder.pid);

    int r = idle(step, err);
    uint64_t begin_ns = nsi_clock_now_ns();
    r = r < 0 ? r : write_pid(fixture);
    *elapsed_ns = nsi_clock_now_ns() - begin_ns;
    holder_reap(&holder);
    return kernel_check(r, "move a process into a cgroup", err);
}

/* Uses `tasks` on v1, which avoids the RCU wait. v2 cannot move a single thread in that way. */
static int time_self(struct fixture *fixture, const struct step *step, uint64_t *elapsed_ns,
                     struct error *err)
{
    const char *file = fixture->layout->mode == CGROUP_V2 ? "cgroup.procs" : "tasks";

    if (make_and_open(fixture, file, O_WRONLY, err) < 0 || idle(step, err) < 0)
        return error_code(err);
    snprintf(fixture->pid_text, sizeof(fixture->pid_text), "0");
    return kernel_check(nsi_time_in_child(warm_up_write, write_pid, fixture, elapsed_ns),
                        "move into a cgroup", err);
}

static int time_clone_into(struct fixture *fixture, const struct step *step, uint64_t *elapsed_ns,
                           struct error *err)
{
    struct nsi_clone clone = NSI_CLONE_INIT;
    struct nsi_clone_stamps at;

    if (fixture->layout->mode != CGROUP_V2)
        return error_set(err, EOPNOTSUPP, "CLONE_INTO_CGROUP needs cgroup v2");
    if (make_and_open(fixture, "", O_PATH | O_DIRECTORY, err) < 0 || idle(step, err) < 0)
        return error_code(err);
    clone.cgroup_fd = fixture->fds[0];
    if (kernel_check(nsi_time_clone(&clone, &at), "clone into a cgroup", err) < 0)
        return error_code(err);
    *elapsed_ns = at.running_ns - at.clone_ns;
    return 0;
}

static const struct action {
    enum kernel_metric metric;
    const char *how;
    int (*time)(struct fixture *fixture, const struct step *step, uint64_t *elapsed_ns,
                struct error *err);
} actions[] = {
    {KERNEL_CGROUP_MAKE, NULL, time_dirs},   {KERNEL_CGROUP_JOIN, "other", time_other},
    {KERNEL_CGROUP_JOIN, "self", time_self}, {KERNEL_CGROUP_JOIN, "clone_into", time_clone_into},
    {KERNEL_CGROUP_REMOVE, NULL, time_dirs},
};

static int time_action(const struct kernel *kernel, const struct step *step, uint64_t *values_ns,
                       struct error *err)
{
    const struct workspace *workspace = &kernel->session->workspace;
    const struct cgroup_layout *layout = &workspace->layout;
    struct error leftover;

    if (!workspace->cgroup)
        return error_set(err, EOPNOTSUPP, "%s", workspace->no_cgroup_why);
    struct fixture fixture = {layout, xasprintf("%s/kernel", workspace->cgroup)};
    for (size_t i = 0; i < layout->count; i++) {
        AUTO_FREE char *dir = cgroup_file_path(layout, layout->hierarchies[i], fixture.cgroup, "");
        strings_add(&fixture.dirs, dir);
    }

    int r = actions[step->variant].time(&fixture, step, values_ns, err);
    for (size_t i = 0; i < fixture.fd_count; i++)
        close(fixture.fds[i]);
    if (cgroup_sweep(layout, fixture.cgroup, &leftover) < 0 && r == 0) {
        *err = leftover;
        r = error_code(err);
    }
    strings_clear(&fixture.dirs);
    free(fixture.cgroup);
    return r;
}

static void add_action(struct kernel *kernel, unsigned index, uint64_t idle_ns)
{
    json_object *params = json_object_new_object();

    json_set_text(params, "how", actions[index].how);
    json_set_text(params, "pace", idle_ns ? "idle" : "back_to_back");
    kernel_add_step(
        kernel,
        (struct step){time_action, actions[index].metric, .variant = index, .idle_ns = idle_ns},
        params);
}

void kernel_add_cgroups(struct kernel *kernel)
{
    for (unsigned i = 0; i < ARRAY_SIZE(actions); i++) {
        add_action(kernel, i, 0);
        if (kernel->gap_ns)
            add_action(kernel, i, kernel->gap_ns);
    }
}
