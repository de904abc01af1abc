/* The `host` driver, a baseline: the same program, CPUs and cgroup limits, with no container. */
#include <fcntl.h>
#include <signal.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/bundle.h"
#include "driver/container.h"
#include "driver/local.h"
#include "host/mounts.h"
#include "util/text.h"

struct host_container {
    struct local local;
    struct strings environment;
    const char *rootfs;
    int netns_fd;
};

static void discover(struct strings *found)
{
    strings_add(found, "host");
}

static int open_target(struct target *target, struct error *err)
{
    const struct workspace *workspace = target->workspace;

    if (target->spec.flags.count)
        return error_set(err, EINVAL, "host takes no flags");
    target->idle_ops = OP_BIT(OP_CREATE) | OP_BIT(OP_DELETE);
    target->ops = target->idle_ops | OP_BIT(OP_START) | OP_BIT(OP_EXEC) | OP_BIT(OP_KILL) |
                  OP_BIT(OP_WAIT) | OP_BIT(OP_RUN) | (workspace->cgroup ? OP_BIT(OP_UPDATE) : 0);
    target->abilities = LOCAL_ABILITIES | (workspace->cgroup ? CAN_LIMIT : 0) |
                        (workspace->rootless ? 0 : CAN_JOIN_NETNS);
    for (size_t op = 0; op < OP_COUNT; op++)
        target->cannot[op] = "host has no container";
    target->cannot[OP_UPDATE] = workspace->no_cgroup_why;
    json_set_text(target->info, "version", "");
    if (json_length(target->settings.edits))
        target_add_difference(
            target->info,
            "with no container, it takes only the environment and the CPU, memory and "
            "process limits from --set and --patch");
    return 0;
}

static char *mount_source(const struct container *container, size_t index)
{
    const char *source = container->spec.mounts[index].source;

    return source ? xstrdup(source) : xasprintf("%s/tmpfs%zu", container->dir, index);
}

/* Translates a path inside the container to the host's path. The caller frees it. */
static char *host_path(const struct container *container, const char *path)
{
    const struct host_container *host = container->data;

    for (size_t i = container->spec.mount_count; i-- > 0;) {
        const char *rest = path_below(path, container->spec.mounts[i].destination);

        if (rest) {
            AUTO_FREE char *source = mount_source(container, i);
            return xasprintf("%s%s", source, rest);
        }
    }
    return xasprintf("%s%s", host->rootfs, path);
}

static int mount_tmpfs_dirs(const struct container *container, struct workspace *workspace,
                            struct error *err)
{
    for (size_t i = 0; i < container->spec.mount_count; i++) {
        AUTO_FREE char *path = mount_source(container, i);

        if (!container->spec.mounts[i].source &&
            (workspace_own_mounts(workspace, err) < 0 ||
             mount_tmpfs(path, container->spec.mounts[i].size_bytes, err) < 0))
            return error_code(err);
    }
    return 0;
}

static int prepare(struct target *target, struct container *container, struct error *err)
{
    struct host_container *host = container->data = xcalloc(1, sizeof(*host));
    const struct container_spec *spec = &container->spec;
    struct limits limits = spec->limits;

    host->netns_fd = -1;
    host->rootfs = target->workspace->rootfs;
    bundle_environment(spec, &host->environment);
    if (local_prepare(container, &host->local, target->workspace, err) < 0 ||
        mount_tmpfs_dirs(container, target->workspace, err) < 0)
        return error_code(err);
    if (spec->netns_path && (host->netns_fd = open(spec->netns_path, O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "cannot open %s", spec->netns_path);
    if (!host->local.cgroups.parent)
        return 0;

    limits.cpus = NULL; /* the parent cgroup already limits the CPUs */
    container->cgroup = xstrdup(host->local.cgroups.container);
    if (container_cgroups_make_own(&host->local.cgroups, err) < 0)
        return error_code(err);
    return cgroup_set_limits(container->layout, container->cgroup, &limits, err);
}

static int release(struct container *container, struct error *err)
{
    struct host_container *host = container->data;

    if (container->pidfd >= 0 && container->exit_status < 0) {
        /* The process leads a process group, whose ID is not reused until we reap it. */
        kill(-container->pid, SIGKILL);
        process_kill(container->pidfd);
    }
    int r = local_clear(&host->local, err);
    strings_clear(&host->environment);
    fd_close(&host->netns_fd);
    free(host);
    return r;
}

static int spawn_program(struct operation *operation, struct error *err)
{
    const struct container *container = operation->container;
    struct host_container *host = container->data;
    const char *const *argv = operation->op == OP_EXEC ? operation->argv : container->spec.argv;
    AUTO_FREE char *path = host_path(container, argv[0]);
    AUTO_FREE char *directory =
        host_path(container, container->spec.cwd ? container->spec.cwd : "/");
    struct nsi_spawn spawn = NSI_SPAWN_INIT;

    spawn.path = path;
    spawn.argv = argv;
    spawn.envp = strings_argv(&host->environment);
    spawn.directory = directory;
    spawn.namespace_fds = &host->netns_fd;
    spawn.namespace_count = host->netns_fd >= 0;
    return local_spawn(operation, &host->local, &spawn,
                       operation->op == OP_EXEC ? STREAMS_EXEC : STREAMS_CONTAINER, err);
}

static int start(struct operation *operation, struct error *err)
{
    struct container *container = operation->container;
    const struct host_container *host = container->data;

    if (spawn_program(operation, err) < 0)
        return error_code(err);
    operation->end_ns = nsi_clock_now_ns();
    container->pid = operation->child.pid;
    container->pidfd = operation->child.pidfd;
    operation->child.pidfd = -1;
    if (container->cgroup)
        return 0;
    return journal_add_process(host->local.journal, container->pid, err);
}

static int begin(struct operation *operation, struct error *err)
{
    struct container *container = operation->container;
    int r = 0;

    if (operation->op == OP_START)
        return start(operation, err);
    if (operation->op == OP_EXEC || operation->op == OP_RUN)
        return spawn_program(operation, err);

    operation->begin_ns = nsi_clock_now_ns();
    if (operation->op == OP_KILL)
        process_signal(container->pidfd, SIGKILL);
    if ((operation->op == OP_KILL || operation->op == OP_WAIT) && container->pidfd >= 0) {
        operation->fd = container->pidfd;
        return OPERATION_PENDING;
    }
    if (operation->op == OP_UPDATE)
        r = cgroup_set_limits(container->layout, container->cgroup, operation->limits, err);
    operation->end_ns = nsi_clock_now_ns();
    return r;
}

static int advance(struct operation *operation, uint64_t now_ns, struct error *err)
{
    struct container *container = operation->container;

    operation->end_ns = now_ns;
    if (operation->child.pid)
        return local_reap(operation, err);
    if (container->exit_status < 0)
        container->exit_status = process_reap(container->pidfd);
    return 0;
}

const struct driver host_driver = {
    .name = "host",
    .summary = "no container: the control",
    .discover = discover,
    .open = open_target,
    .prepare = prepare,
    .release = release,
    .begin = begin,
    .advance = advance,
    .cancel = local_cancel,
};
