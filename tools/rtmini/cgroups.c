/*
 * Manages the container's cgroup. It avoids writing a PID to cgroup.procs: that takes a kernel lock
 * which waits for an RCU grace period, longer than all the rest of a container's life.
 */
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cgroup_members.h"
#include "rtmini.h"

#define PATIENCE_US (10 * 1000 * 1000)
#define LONGEST_NAP_US 10000

/* Sleeps, longer with each call. False once we have waited long enough. */
static bool nap(unsigned *waited_us)
{
    unsigned length_us = *waited_us / 4 + 20;

    length_us = length_us < LONGEST_NAP_US ? length_us : LONGEST_NAP_US;
    usleep(length_us);
    return (*waited_us += length_us) < PATIENCE_US;
}

/* Deleting the container kills every process in its cgroup, so the cgroup must not exist yet. */
int cgroups_choose(struct container *container, json_object *settings, struct error *err)
{
    const char *named = get_text(settings, "cgroupsPath");
    const struct cgroup_layout *layout = &container->layout;

    if (!named && geteuid() != 0)
        return 0;
    AUTO_FREE char *cgroup = named ? xstrdup(named) : xasprintf("/rtmini-%s", container->id);
    AUTO_FREE char *closed = xasprintf("%s/", cgroup);
    if (strstr(closed, "/../") || strstr(closed, "/./") || strstr(closed, "//"))
        return error_set(err, EINVAL, "cgroupsPath %s has an empty, . or .. part", cgroup);
    if (cgroup_layout_detect(&container->layout, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < layout->count; i++) {
        AUTO_FREE char *dir = cgroup_file_path(layout, layout->hierarchies[i], cgroup, "");
        if (access(dir, F_OK) == 0)
            return error_set(err, EEXIST, "the cgroup %s already exists", dir);
    }
    container->cgroup = xstrdup(cgroup);
    return 0;
}

/*
 * On cgroup v2, a cgroup has only the controllers that all its ancestors enable in their
 * cgroup.subtree_control.
 */
static void hand_down_controllers(const struct container *container)
{
    for (const char *slash = container->cgroup; slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *above = xstrndup(container->cgroup, (size_t)(slash - container->cgroup));
        cgroup_delegate(&container->layout, above);
    }
}

int cgroups_limit(const struct container *container, json_object *resources, struct error *err)
{
    json_object *cpu = get(resources, "cpu"), *memory = get(resources, "memory");
    const char *cpus = get_text(cpu, "cpus");
    const struct limits limits = {
        .cpu_quota_us = get_number(cpu, "quota"),
        .cpu_period_us = get_number(cpu, "period"),
        .cpus = cpus && *cpus ? cpus : NULL,
        .memory_bytes = get_number(memory, "limit"),
        .memory_and_swap_bytes = get_number(memory, "swap"),
        .pids = get_number(get(resources, "pids"), "limit"),
    };

    if (!cpu && !memory && !get(resources, "pids"))
        return 0;
    if (!container->cgroup)
        return error_set(err, ENOTSUP, "limits need a cgroupsPath that this user may create");
    if (limits.memory_and_swap_bytes > 0 &&
        (limits.memory_bytes <= 0 || limits.memory_bytes > limits.memory_and_swap_bytes))
        return error_set(err, EINVAL, "memory.swap needs a memory.limit that is no larger");

    int r = cgroup_set_limits(&container->layout, container->cgroup, &limits, err);
    if (r != -ENOENT || container->layout.mode != CGROUP_V2)
        return r;
    hand_down_controllers(container);
    return cgroup_set_limits(&container->layout, container->cgroup, &limits, err);
}

pid_t cgroups_fork(const struct container *container, unsigned namespaces, int *pidfd,
                   struct error *err)
{
    struct clone_args args = {
        .flags = namespaces | CLONE_PIDFD, .pidfd = (uintptr_t)pidfd, .exit_signal = SIGCHLD};
    AUTO_CLOSE int dir_fd = -1;

    if (container->cgroup && container->layout.mode == CGROUP_V2) {
        AUTO_FREE char *dir = cgroup_file_path(&container->layout, "", container->cgroup, "");

        dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (dir_fd < 0)
            return error_errno(err, "cannot open %s", dir);
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = (uint64_t)dir_fd;
    }
    signal(SIGCHLD, SIG_DFL); /* if our caller ignores it, the exit code would be lost */
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
    return pid < 0 ? error_errno(err, "cannot create the container's process") : pid;
}

/*
 * Writes 0, which means the calling thread, to each `tasks` file. Since Linux 6.0 that avoids the
 * slow lock described at the top of this file.
 */
int cgroups_join(const struct container *container, struct error *err)
{
    const struct cgroup_layout *layout = &container->layout;

    for (size_t i = 0; container->cgroup && layout->mode != CGROUP_V2 && i < layout->count; i++)
        if (cgroup_write(layout, layout->hierarchies[i], container->cgroup, "tasks", "0", err) < 0)
            return error_code(err);
    return 0;
}

bool cgroups_frozen(const struct container *container)
{
    return container->cgroup && cgroup_is_frozen(&container->layout, container->cgroup);
}

int cgroups_freeze(const struct container *container, bool frozen, struct error *err)
{
    unsigned waited_us = 0;

    if (!container->cgroup)
        return error_set(err, ENOTSUP, "container %s has no cgroup to freeze", container->id);
    /* Freezing is asynchronous. On cgroup v1, a process that was forking needs a second request. */
    do {
        if (cgroup_request_freeze(&container->layout, container->cgroup, frozen, err) < 0)
            return error_code(err);
        if (cgroups_frozen(container) == frozen)
            return 0;
    } while (nap(&waited_us));
    cgroup_request_freeze(&container->layout, container->cgroup, false, err);
    return error_set(err, ETIMEDOUT, "container %s does not %s", container->id,
                     frozen ? "freeze" : "thaw");
}

static void kill_members(const struct container *container)
{
    const struct cgroup_layout *layout = &container->layout;
    struct error ignored;

    if (layout->mode != CGROUP_V2 ||
        cgroup_write(layout, "", container->cgroup, "cgroup.kill", "1", &ignored) < 0)
        cgroup_kill_members(layout, container->cgroup);
}

/*
 * When init of a PID namespace exits, the kernel kills the namespace's other processes. A container
 * without its own PID namespace may still have processes in the cgroup, so kill them.
 */
int cgroups_destroy(const struct container *container, struct error *err)
{
    unsigned waited_us = 0;
    int r;

    if (!container->cgroup)
        return 0;
    while ((r = cgroup_remove(&container->layout, container->cgroup, err)) == -EBUSY) {
        kill_members(container);
        if (!nap(&waited_us))
            break;
    }
    return r;
}
