#include "host/container_cgroups.h"

#include <fcntl.h>
#include <string.h>

#include "common/cgroup_counters.h"
#include "common/cgroup_process.h"
#include "common/file.h"
#include "host/slices.h"
#include "host/sweep.h"
#include "util/quantity.h"

#define ROUNDING_NS (10 * NS_PER_US) /* v2 counts whole microseconds */

static void close_join_fds(struct container_cgroups *cgroups)
{
    fd_close(&cgroups->dir_fd);
    while (cgroups->task_count)
        fd_close(&cgroups->task_fds[--cgroups->task_count]);
}

static bool holds_controller(const char *hierarchy, const char *const *controllers)
{
    for (; controllers && *controllers; controllers++)
        if (cgroup_list_has(hierarchy, *controllers))
            return true;
    return !controllers;
}

/*
 * Opens the files through which a child joins `cgroup`. On v1 it opens only the hierarchies that
 * have one of `controllers`, or all hierarchies if `controllers` is NULL.
 */
static int open_join_fds(struct container_cgroups *cgroups, const char *cgroup,
                         const char *const *controllers, struct error *err)
{
    const struct cgroup_layout *layout = cgroups->layout;
    bool v2 = layout->mode == CGROUP_V2;

    close_join_fds(cgroups);
    for (size_t i = 0; i < layout->count; i++) {
        if (!v2 && !holds_controller(layout->hierarchies[i], controllers) &&
            !(cgroups->has_weight && cgroup_list_has(layout->hierarchies[i], "cpu")))
            continue;

        AUTO_FREE char *path =
            cgroup_file_path(layout, layout->hierarchies[i], cgroup, v2 ? "" : "tasks");
        int fd = open(path, (v2 ? O_RDONLY | O_DIRECTORY : O_WRONLY) | O_CLOEXEC);
        if (fd < 0)
            return error_errno(err, "cannot open %s", path);
        *(v2 ? &cgroups->dir_fd : &cgroups->task_fds[cgroups->task_count++]) = fd;
    }
    return 0;
}

static const char *serial_of(const char *id)
{
    const char *dash = strrchr(id, '-');

    return dash ? dash + 1 : id;
}

int container_cgroups_open(struct container_cgroups *cgroups, const struct workspace *workspace,
                           const char *id, struct error *err)
{
    *cgroups = (struct container_cgroups){
        .layout = &workspace->layout, .has_weight = workspace->has_weight, .dir_fd = -1};
    if (!workspace->cgroup)
        return 0;

    cgroups->parent = xasprintf("%s/%s", workspace->cgroup, serial_of(id));
    cgroups->container = xasprintf("%s/%s", cgroups->parent, id);
    cgroups->runtime = xasprintf("%s/runtime", cgroups->parent);

    /* The parent exists beforehand, as under an engine, so the runtime makes only one cgroup. */
    cgroup_delegate(cgroups->layout, workspace->cgroup);
    if (cgroup_make(cgroups->layout, cgroups->runtime, err) < 0)
        return error_code(err);
    cgroup_delegate(cgroups->layout, cgroups->parent);
    return open_join_fds(cgroups, cgroups->runtime,
                         (const char *const[]){"cpuacct", "memory", "pids", NULL}, err);
}

int container_cgroups_open_slices(struct container_cgroups *cgroups,
                                  const struct workspace *workspace, const char *id,
                                  const char *cpus, struct error *err)
{
    *cgroups = (struct container_cgroups){
        .layout = &workspace->layout, .systemd = workspace->systemd, .dir_fd = -1};
    if (slice_start(workspace, serial_of(id), cpus, &cgroups->parent, &cgroups->runtime, err) < 0)
        return error_code(err);
    cgroups->container = xasprintf("%s:" SCOPE_PREFIX ":%s", basename(cgroups->parent), id);
    return open_join_fds(cgroups, cgroups->runtime, NULL, err);
}

bool container_cgroups_pin(struct container_cgroups *cgroups, const char *cpus)
{
    static const char *const controllers[] = {"cpuacct", "memory", "pids", "cpuset", NULL};
    const struct limits limits = {.cpus = cpus};
    struct error ignored;

    if (!cgroups->parent)
        return false;
    /*
     * Set the child cgroup first, because on v1 its CPUs must always be a subset of its parent's.
     */
    return cgroup_set_limits(cgroups->layout, cgroups->runtime, &limits, &ignored) == 0 &&
           cgroup_set_limits(cgroups->layout, cgroups->parent, &limits, &ignored) == 0 &&
           open_join_fds(cgroups, cgroups->runtime, controllers, &ignored) == 0;
}

int container_cgroups_make_own(struct container_cgroups *cgroups, struct error *err)
{
    if (cgroup_make(cgroups->layout, cgroups->container, err) < 0)
        return error_code(err);
    return open_join_fds(cgroups, cgroups->container, NULL, err);
}

void container_cgroups_place(const struct container_cgroups *cgroups, struct nsi_spawn *spawn)
{
    if (!cgroups->parent)
        return;
    spawn->cgroup_fd = cgroups->dir_fd;
    spawn->cgroup_task_fds = cgroups->task_fds;
    spawn->cgroup_task_count = cgroups->task_count;
}

bool container_cgroups_were_used(const struct container_cgroups *cgroups)
{
    /*
     * Read the parent's counter first. In the other order, CPU time that a runtime helper uses
     * between the two reads would seem to be outside PARENT/runtime.
     */
    uint64_t all_ns = cgroup_counter(cgroups->layout, cgroups->parent, COUNTER_CPU);
    uint64_t runtime_ns = cgroup_counter(cgroups->layout, cgroups->runtime, COUNTER_CPU);

    return all_ns != COUNTER_UNKNOWN && all_ns > runtime_ns && all_ns - runtime_ns > ROUNDING_NS;
}

/* On a hybrid host, crun makes plain directories in the tmpfs that hides the v2 hierarchy. */
static void remove_unified_dirs(const struct container_cgroups *cgroups)
{
    AUTO_FREE char *dir = xasprintf(CGROUP_ROOT "/unified%s", cgroups->parent);
    struct error ignored;

    if (cgroups->layout->mode == CGROUP_HYBRID)
        tree_remove(dir, &ignored);
}

int container_cgroups_close(struct container_cgroups *cgroups, struct error *err)
{
    if (!cgroups->parent)
        return 0;

    close_join_fds(cgroups);
    int r = cgroups->systemd ? slice_remove(cgroups->systemd, cgroups->layout, cgroups->parent, err)
                             : cgroup_sweep(cgroups->layout, cgroups->parent, err);
    remove_unified_dirs(cgroups);
    free(cgroups->parent);
    free(cgroups->container);
    free(cgroups->runtime);
    cgroups->parent = cgroups->runtime = cgroups->container = NULL;
    return r;
}
