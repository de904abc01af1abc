#include "host/scope.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "host/sweep.h"
#include "util/quantity.h"

static void close_entrances(struct scope *scope)
{
    fd_close(&scope->runtime_fd);
    while (scope->task_count)
        fd_close(&scope->task_fds[--scope->task_count]);
}

static bool holds_controller(const char *hierarchy, const char *const *controllers)
{
    for (; controllers && *controllers; controllers++)
        if (strstr(hierarchy, *controllers))
            return true;
    return !controllers;
}

/* Opens the ways into `cgroup`: on v1, in the hierarchies of `controllers`, or with NULL in all. */
static int open_entrances(struct scope *scope, const char *cgroup, const char *const *controllers,
                          struct error *err)
{
    const struct cgroup_layout *layout = scope->layout;
    bool v2 = layout->mode == CGROUP_V2;

    close_entrances(scope);
    for (size_t i = 0; i < layout->count; i++) {
        if (!v2 && !holds_controller(layout->hierarchies[i], controllers))
            continue;

        AUTO_FREE char *path =
            cgroup_file_path(layout, layout->hierarchies[i], cgroup, v2 ? "" : "tasks");
        int fd = open(path, (v2 ? O_RDONLY | O_DIRECTORY : O_WRONLY) | O_CLOEXEC);
        if (fd < 0)
            return error_errno(err, "cannot open %s", path);
        *(v2 ? &scope->runtime_fd : &scope->task_fds[scope->task_count++]) = fd;
    }
    return 0;
}

int scope_open(struct scope *scope, const struct workspace *workspace, const char *id,
               struct error *err)
{
    *scope = (struct scope){.layout = &workspace->layout, .runtime_fd = -1};
    if (!workspace->cgroup)
        return 0;

    const char *serial = strrchr(id, '-');
    scope->path = xasprintf("%s/%s", workspace->cgroup, serial ? serial + 1 : id);
    scope->container_path = xasprintf("%s/%s", scope->path, id);
    AUTO_FREE char *runtime = xasprintf("%s/runtime", scope->path);

    /* As under an engine, the runtime finds the parent ready and makes only its own cgroup. */
    cgroup_delegate(scope->layout, workspace->cgroup);
    if (cgroup_make(scope->layout, runtime, err) < 0)
        return error_code(err);
    cgroup_delegate(scope->layout, scope->path);
    return open_entrances(scope, runtime, (const char *const[]){"cpuacct", "memory", "pids", NULL},
                          err);
}

bool scope_pin(struct scope *scope, const char *cpus)
{
    static const char *const controllers[] = {"cpuacct", "memory", "pids", "cpuset", NULL};
    const struct limits limits = {.cpus = cpus};
    struct error ignored;

    if (!scope->path)
        return false;
    /* The child first: on v1 it must always be within its parent. */
    AUTO_FREE char *runtime = xasprintf("%s/runtime", scope->path);
    return cgroup_set_limits(scope->layout, runtime, &limits, &ignored) == 0 &&
           cgroup_set_limits(scope->layout, scope->path, &limits, &ignored) == 0 &&
           open_entrances(scope, runtime, controllers, &ignored) == 0;
}

int scope_make_container(struct scope *scope, struct error *err)
{
    if (cgroup_make(scope->layout, scope->container_path, err) < 0)
        return error_code(err);
    return open_entrances(scope, scope->container_path, NULL, err);
}

void scope_place(const struct scope *scope, struct nsi_spawn *spawn)
{
    if (!scope->path)
        return;
    spawn->cgroup_fd = scope->runtime_fd;
    spawn->cgroup_task_fds = scope->task_fds;
    spawn->cgroup_task_count = scope->task_count;
}

int scope_cpu_ns(const struct scope *scope, uint64_t *cpu_ns, struct error *err)
{
    if (!scope->path)
        return error_set(err, EOPNOTSUPP, "no cgroup of ours holds the runtime");

    bool v2 = scope->layout->mode == CGROUP_V2;
    if (cgroup_read_number(scope->layout, "cpuacct", scope->path, v2 ? "cpu.stat" : "cpuacct.usage",
                           v2 ? "usage_usec" : NULL, cpu_ns, err) < 0)
        return error_set(err, EOPNOTSUPP, "this host's cgroups do not count CPU time");
    *cpu_ns *= v2 ? NS_PER_US : 1;
    return 0;
}

int scope_peak_memory(const struct scope *scope, uint64_t *bytes, struct error *err)
{
    if (!scope->path)
        return error_set(err, EOPNOTSUPP, "no cgroup of ours holds the runtime");

    const char *file =
        scope->layout->mode == CGROUP_V2 ? "memory.peak" : "memory.max_usage_in_bytes";
    if (cgroup_read_number(scope->layout, "memory", scope->path, file, NULL, bytes, err) < 0)
        return error_set(
            err, EOPNOTSUPP,
            "our cgroup has no %s (it needs the memory controller, and on v2 Linux 5.19)", file);
    return 0;
}

/* On a hybrid host crun makes its directories in the tmpfs that hides the v2 hierarchy. */
static void remove_stdio_proxy(const struct scope *scope)
{
    AUTO_FREE char *dir = xasprintf(CGROUP_ROOT "/unified%s", scope->path);
    struct error ignored;

    if (scope->layout->mode == CGROUP_HYBRID)
        tree_remove(dir, &ignored);
}

int scope_close(struct scope *scope, struct error *err)
{
    if (!scope->path)
        return 0;

    close_entrances(scope);
    int r = cgroup_sweep(scope->layout, scope->path, err);
    remove_stdio_proxy(scope);
    free(scope->path);
    free(scope->container_path);
    scope->path = scope->container_path = NULL;
    return r;
}
