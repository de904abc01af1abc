/* The driver for any runtime with the OCI command line. Each operation runs the runtime once. */
#include "driver/oci.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/bundle.h"
#include "driver/config_check.h"
#include "driver/user_bundle.h"
#include "host/mounts.h"
#include "host/rootfs.h"
#include "host/sweep.h"
#include "util/program.h"
#include "util/quantity.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* In `events_fd`, marks the runtime's exit. The other events hold their pidfd. */
#define RUNTIME_EVENT (-1)

/* Unlinks the file first, since in a user's bundle it may be a symbolic link. */
static int write_json(const char *path, json_object *value, struct error *err)
{
    unlink(path);
    return file_write(path, json_compact(value), err);
}

/* Containers share the root filesystem, where runtimes would race to make the mount points. */
static int make_mount_points(const struct container_spec *spec, const char *rootfs,
                             struct error *err)
{
    for (size_t i = 0; i < spec->mount_count; i++) {
        const struct mount_spec *mount = &spec->mounts[i];
        AUTO_FREE char *as_dir = xasprintf("%s/", mount->source ? mount->source : "");

        if (access(as_dir, F_OK) == 0 && rootfs_add_directory(rootfs, mount->destination, err) < 0)
            return error_code(err);
    }
    return bundle_add_mount_points(spec->edits, rootfs, err);
}

/* An image's program may write files, which later containers must not find. */
static int give_own_root(const struct container *container, json_object *config, struct error *err)
{
    AUTO_FREE char *view = xasprintf("%s/rootfs", container->dir);

    json_set_text(json_ensure_object(config, "root"), "path", view);
    if (workspace_own_mounts(container->workspace, err) < 0)
        return error_code(err);
    return mount_overlay(container->workspace->rootfs, view, err);
}

/*
 * A runtime copies the mount table, so each mount slows it. `scale` prepares thousands of
 * containers, so their overlays are in the table only from `create` to `delete`.
 */
static int hold_overlays(const struct container *container, struct error *err)
{
    struct oci_container *oci = container->data;
    AUTO_FREE char *root = xasprintf("%s/rootfs", container->dir);

    if (spec_runs_own_program(&container->spec) && mount_hold(root, &oci->root_view, err) < 0)
        return error_code(err);
    return container->spec.bundle ? mount_hold(oci->bundle, &oci->bundle_view, err) : 0;
}

/* Only the runtime's `delete` removes the pin, and `rtprobe clean` calls no runtime. */
static int journal_bpf_pin(const struct container *container, struct error *err)
{
    const struct oci_container *oci = container->data;
    const char *dir = oci->runtime->known->bpf_pin_dir;

    if (!dir || !container->uses_systemd || container->workspace->rootless)
        return 0;
    /* The pin is named after the scope, but a name in bpffs cannot have a dot. */
    AUTO_FREE char *pin = xasprintf("%s/" SCOPE_PREFIX "-%s_scope", dir, container->id);
    return journal_add_tree(oci->local.journal, pin, err);
}

static int journal_container_dirs(const struct oci_container *oci, struct error *err)
{
    for (const char *const *dir = oci->runtime->known->container_dirs; dir && *dir; dir++) {
        AUTO_FREE char *path = xasprintf("%s/%s", *dir, oci->id);

        if (journal_add_container_tree(oci->local.journal, path, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int prepare(struct target *target, struct container *container, struct error *err)
{
    struct workspace *workspace = target->workspace;
    struct oci_container *oci = container->data = xcalloc(1, sizeof(*oci));
    struct limits limits = container->spec.limits;
    AUTO_JSON json_object *config = NULL;

    oci->runtime = target->data;
    oci->id = known_runtime_id(oci->runtime->known, container->id);
    oci->events_fd = -1;
    if (local_prepare(container, &oci->local, workspace, err) < 0 ||
        journal_bpf_pin(container, err) < 0 || journal_container_dirs(oci, err) < 0 ||
        make_mount_points(&container->spec, workspace->rootfs, err) < 0 ||
        oci_prepare_network(container, workspace, err) < 0)
        return error_code(err);
    if ((oci->events_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return error_errno(err, "cannot make an epoll set");

    /* In the second case, the cpuset of the container's slice pins it all the same. */
    if (!oci->local.has_cpuset ||
        (container->uses_systemd && oci->runtime->known->systemd_cpus_fail))
        limits.cpus = NULL;
    if (!container->spec.bundle) {
        oci->bundle = xstrdup(container->dir);
        config = bundle_config(&container->spec, workspace, &limits);
    } else if (user_bundle_stage(container, workspace, &limits, &config, &oci->bundle, err) < 0) {
        return error_code(err);
    }
    if ((json_length(container->spec.edits) && config_check_isolation(config, err) < 0) ||
        (container->spec.image_command && give_own_root(container, config, err) < 0))
        return error_code(err);
    oci->process = json_object_get(json_get(config, "process", json_type_object));
    json_object *netns = bundle_find_namespace(config, "network");
    container->has_new_netns = netns && !json_get_text(netns, "path");
    bundle_set_cgroup(config, oci->local.cgroups.container);
    AUTO_FREE char *path = xasprintf("%s/config.json", oci->bundle);
    return write_json(path, config, err) < 0 ? error_code(err) : hold_overlays(container, err);
}

static bool file_holds(const char *path, const char *text)
{
    AUTO_FREE char *content = NULL;
    struct error ignored;

    return file_read(path, strlen(text) + 1, &content, NULL, &ignored) == 0 &&
           strcmp(content, text) == 0;
}

/* Passes the arguments of exec or update in a JSON file, the only form that all runtimes obey. */
static int add_file_argument(const struct operation *operation, struct strings *argv,
                             struct error *err)
{
    const struct container *container = operation->container;
    bool is_exec = operation->op == OP_EXEC;
    AUTO_FREE char *path = xasprintf("%s/%s.json", container->dir, op_name(operation->op));
    const struct oci_container *oci = container->data;
    AUTO_JSON json_object *value =
        is_exec ? json_object_get(oci->process) : json_object_new_object();

    if (is_exec) {
        json_set(value, "args", json_texts(operation->argv));
        json_set_bool(value, "terminal", false);
    } else {
        bundle_set_limits(value, operation->limits);
    }
    strings_add_all(argv, WORDS(is_exec ? "--process" : "--resources", path));
    /* Do not replace the file needlessly, since an earlier exec may be about to read it. */
    return file_holds(path, json_compact(value)) ? 0 : write_json(path, value, err);
}

static int compose_call(const struct operation *operation, struct strings *argv, struct error *err)
{
    const struct container *container = operation->container;
    const struct oci_container *oci = container->data;
    enum op op = operation->op;

    oci_command(container, argv);
    strings_add_all(argv, op == OP_FORCE_DELETE ? WORDS("delete", "--force") : WORDS(op_name(op)));
    if (op == OP_CREATE || op == OP_RUN)
        strings_add_all(argv, WORDS("--bundle", oci->bundle));
    if (op == OP_CREATE) {
        strings_add(argv, "--pid-file");
        strings_addf(argv, "%s/pid", container->dir);
    }
    if (op == OP_CREATE && container->spec.console_socket)
        strings_add_all(argv, WORDS("--console-socket", container->spec.console_socket));
    if (operation->is_plain_exec) {
        strings_add(argv, container->id);
        strings_add_all(argv, operation->argv);
        return 0;
    }
    if ((op == OP_EXEC || op == OP_UPDATE) && add_file_argument(operation, argv, err) < 0)
        return error_code(err);
    strings_add_all(argv, WORDS(oci->id, op == OP_KILL ? "KILL" : NULL));
    return 0;
}

/*
 * Reap promptly, as a shim does: runsc treats a zombie as a live process, and keeps waiting for it.
 * Returns whether any process but the runtime has exited since the last call.
 */
static bool reap_orphans(struct container *container)
{
    const struct oci_container *oci = container->data;
    struct epoll_event events[16];
    bool any_exited = false;

    for (int count = ARRAY_SIZE(events); count == ARRAY_SIZE(events);) {
        count = epoll_wait(oci->events_fd, events, ARRAY_SIZE(events), 0);
        for (int i = 0; i < count; i++)
            any_exited = any_exited || events[i].data.fd != RUNTIME_EVENT;
    }
    for (size_t i = 0; i < oci->orphan_count; i++)
        process_reap(oci->orphans[i].pidfd);
    if (container->exit_status < 0)
        container->exit_status = process_reap(container->pidfd);
    return any_exited;
}

static bool ends_processes(enum op op)
{
    enum container_state state = op_table[op].state_after;

    /* With run, the runtime waits for the processes itself. */
    return op != OP_RUN && (state == CONTAINER_STOPPED || state == CONTAINER_GONE);
}

static int begin(struct operation *operation, struct error *err)
{
    struct container *container = operation->container;
    struct oci_container *oci = container->data;
    AUTO_STRINGS struct strings argv = {0};
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    bool creates = operation->op == OP_CREATE || operation->op == OP_RUN;

    reap_orphans(container);
    if (operation->op == OP_DELETE)
        cgroup_bill_save_cpu(&container->bill, container->layout);
    if (operation->op == OP_WAIT) {
        operation->begin_ns = operation->end_ns = nsi_clock_now_ns();
        operation->fd = container->pidfd;
        return container->pidfd < 0 ? 0 : OPERATION_PENDING;
    }
    if (compose_call(operation, &argv, err) < 0 ||
        (creates && (held_mount_attach(&oci->root_view, err) < 0 ||
                     held_mount_attach(&oci->bundle_view, err) < 0)))
        return error_code(err);

    spawn.path = argv.items[0];
    spawn.argv = strings_argv(&argv);
    if (operation->op == OP_RUN && oci->runtime->known->run_needs_sigchld_blocked)
        spawn.blocked_signals = UINT64_C(1) << (SIGCHLD - 1);
    oci->may_exist = oci->may_exist || creates;
    enum streams streams = creates                    ? STREAMS_CONTAINER
                           : operation->op == OP_EXEC ? STREAMS_EXEC
                                                      : STREAMS_NONE;
    int r = local_spawn(operation, &oci->local, &spawn, streams, err);
    if (r < 0 || !ends_processes(operation->op))
        return r;

    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.fd = RUNTIME_EVENT};
    if (epoll_ctl(oci->events_fd, EPOLL_CTL_ADD, operation->child.pidfd, &event) == 0)
        operation->fd = oci->events_fd;
    return r;
}

static int verify(const struct operation *operation, struct error *err)
{
    struct container *container = operation->container;
    struct oci_container *oci = container->data;

    switch (op_table[operation->op].state_after) {
    case CONTAINER_CREATED:
        return oci_adopt(container, err);
    case CONTAINER_RUNNING: /* after start, the caller checks the program's output instead */
        return operation->op == OP_RESUME ? oci_verify_paused(container, false, err) : 0;
    case CONTAINER_PAUSED:
        return oci_verify_paused(container, true, err);
    case CONTAINER_GONE:
        if (operation->op == OP_RUN)
            oci_locate_after_run(container);
        oci->may_exist = oci_verify_deleted(container, err) < 0;
        if (oci->may_exist)
            return error_code(err);
        held_mount_detach(&oci->root_view);
        held_mount_detach(&oci->bundle_view);
        return 0;
    default: /* advance() has already waited for a stopped container's process to exit */
        return 0;
    }
}

static int advance(struct operation *operation, uint64_t now_ns, struct error *err)
{
    struct container *container = operation->container;
    struct oci_container *oci = container->data;
    bool ends = ends_processes(operation->op);
    bool was_running = container->pidfd >= 0 && container->exit_status < 0;

    log_pipe_flush(oci->local.log_pipe);
    bool others_exited = ends && reap_orphans(container);
    int r = operation->child.pidfd >= 0 ? local_reap(operation, err) : 0;
    if (r != 0)
        return r;
    if (ends && container->pidfd >= 0 && !process_exited(container->pidfd, 0)) {
        operation->fd = container->pidfd;
        return OPERATION_PENDING;
    }
    /* If any of several exits could have woken us, the last one may have come after `now_ns`. */
    if (ends && operation->fd == oci->events_fd && (others_exited || was_running))
        now_ns = nsi_clock_now_ns();
    operation->end_ns = now_ns;
    if (ends && container->exit_status < 0)
        container->exit_status = process_reap(container->pidfd);
    if (verify(operation, err) < 0)
        return error_code(err);
    oci_keep_affinity(container, operation->op);
    return 0;
}

/*
 * Lets the runtime remove state that only it knows of. The processes are already dead, so the
 * timeout is short.
 */
static void ask_to_delete(const struct container *container)
{
    AUTO_STRINGS struct strings argv = {0};
    uint64_t timeout_ns = container->timeout_ns;
    struct error ignored;

    oci_command(container, &argv);
    strings_add_all(&argv, WORDS("delete", "--force", oci_id_of(container)));
    const struct program call = {
        strings_argv(&argv), .timeout_ns = timeout_ns < 2 * NS_PER_S ? timeout_ns : 2 * NS_PER_S};
    program_run(&call, NULL, &ignored);
}

static int release(struct container *container, struct error *err)
{
    struct oci_container *oci = container->data;

    int r = local_clear(&oci->local, err);
    if (container->bill.outside &&
        cgroup_sweep(container->layout, container->bill.outside, err) < 0)
        r = error_code(err);
    process_kill(container->pidfd);
    for (size_t i = 0; i < oci->orphan_count; i++) {
        process_kill(oci->orphans[i].pidfd);
        close(oci->orphans[i].pidfd);
    }
    if (oci->may_exist)
        ask_to_delete(container);

    held_mount_clear(&oci->root_view);
    held_mount_clear(&oci->bundle_view);
    fd_close(&oci->events_fd);
    free(oci->orphans);
    free(oci->bundle);
    free(oci->id);
    json_object_put(oci->process);
    free(oci);
    return r;
}

const struct driver oci_driver = {
    .name = "oci",
    .summary = "a runtime with the OCI command line",
    .discover = oci_discover,
    .version = oci_version,
    .open = oci_open,
    .close = oci_close,
    .prepare = prepare,
    .release = release,
    .begin = begin,
    .advance = advance,
    .cancel = local_cancel,
};
