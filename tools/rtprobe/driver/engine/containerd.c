/* The driver for containerd's own gRPC API. It works in a containerd namespace that we make. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "ctrd.pb-c.h"
#include "driver/bundle.h"
#include "driver/config_check.h"
#include "driver/engine/containerd_store.h"
#include "driver/engine/image_pack.h"
#include "driver/engine/toml.h"
#include "util/program.h"
#include "util/text.h"

#define TASKS(method) CTRD("tasks.v1.Tasks/" method)
#define OCI_TYPE(name) "types.containerd.io/opencontainers/runtime-spec/1/" name
/* containerd calls a task's state unknown if its shim takes 2 s to answer, as a busy one may. */
#define STATE_TRIES 3

static int connect_client(struct call *call, struct error *err)
{
    if (grpc_open(call->engine->endpoint, call->engine->owner, &call->client.grpc, err) < 0)
        return error_code(err);
    return call_grpc(call, CTRD("version.v1.Version/Version"), NULL, NULL, NULL, err);
}

static int handshake(struct call *call, struct error *err)
{
    AUTO_REPLY Ctrd__Named *version = NULL;

    if (call_grpc(call, CTRD("version.v1.Version/Version"), NULL, &ctrd__named__descriptor,
                  &version, err) < 0)
        return error_code(err);
    call->engine->version = xasprintf("containerd %s", version->name);
    return 0;
}

/* containerd has no list of runtimes: it looks each name up on its PATH. We search ours. */
static int list_runtimes(struct call *call, struct strings *names, struct error *err)
{
    AUTO_FREE char *dirs = xstrdup(getenv("PATH") ? getenv("PATH") : "/usr/bin");

    (void)call;
    (void)err;
    for (const struct known_runtime *known = known_runtimes; known->name; known++)
        if (known->is_default && !known->own_kernel && program_exists(known->name))
            strings_add(names, known->name);
    for (char *rest = dirs, *dir; (dir = strtok_r(rest, ":", &rest));) {
        AUTO_FREE char *pattern = xasprintf("%s/containerd-shim-*", dir);
        glob_t found = {0};

        glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            AUTO_FREE char *shim = runtime_shim_of_program(basename(found.gl_pathv[i]));
            if (shim && !shim_is_generic(shim) && !strings_contain(names, shim))
                strings_add(names, shim);
        }
        globfree(&found);
    }
    return 0;
}

static int resolve_runtime(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;

    engine_choose_cgroup_parent(engine, false);
    json_set_text(engine->info, "storage_driver", SNAPSHOTTER);
    json_set_text(engine->info, "network", "none");
    if (!engine->shim)
        engine->shim = runtime_shim_for(engine->runtime);
    if (engine_choose_flags(engine, err) < 0 ||
        (!engine->shim && (runtime_check_generic_shim(engine->runtime, err) < 0 ||
                           program_find(engine->runtime, &engine->runtime_path, err) < 0)))
        return error_code(err);
    json_set_text(engine->info, "shim", engine->shim);
    free(engine->runtime);
    engine->runtime = xstrdup(engine->shim ? engine->shim : engine->runtime_path);
    return 0;
}

/* Ours, so that the runtime keeps no directory for our containerd namespace. */
static char *state_root(const struct engine *engine)
{
    return xasprintf("%s/containerd", engine->workspace->state_dir);
}

static char *shim_config_path(const struct engine_container *container)
{
    return xasprintf("%s/shim.toml", container->base->dir);
}

/* Gives the runtime behind a shim the flags that it gets as a bare runtime. */
static int configure_shim(const struct engine_container *container, struct error *err)
{
    const struct engine *engine = container->engine;
    const struct known_runtime *known = engine->known;
    const struct container_spec *spec = &container->spec;
    AUTO_FREE char *path = shim_config_path(container);
    AUTO_FREE char *root = state_root(engine);
    AUTO_STRINGS struct strings flags = {0};
    AUTO_STRINGS struct strings lines = {0};

    if (!engine->shim || !known->shim_flags_table)
        return 0;
    if (!spec->netns_path)
        strings_add(&flags, known->no_network_flag);
    if (spec->capabilities && text_is_among("CAP_NET_RAW", spec->capabilities))
        strings_add(&flags, known->net_raw_flag);
    strings_add_all(&flags, strings_argv(&engine->flags));
    /* The runtime's own stack takes the addresses off the links, so they could not route. */
    if (spec->netns_routes)
        strings_add(&flags, known->host_network_flag);
    if (spec->netns_path)
        container->base->stack =
            flags_select(&flags, known->host_network_flag) ? STACK_HOST : STACK_OWN;
    toml_add(&lines, "root", root);
    return toml_write_shim_config(path, &lines, known->shim_flags_table, &flags, err);
}

/* Builds the config.json that a bare runtime gets, with a different root filesystem and cgroup. */
static int prepare(struct engine_container *container, struct error *err)
{
    const struct limits *limits = &container->spec.limits;
    AUTO_FREE char *cgroup =
        xasprintf("%s/%s", container->engine->cgroup_parent ?: "", container->name);

    container->request = bundle_config(&container->spec, container->engine->workspace, limits);
    json_object *platform = json_ensure_object(container->request, "linux");
    bundle_set_limits(json_ensure_object(platform, "resources"), limits);
    json_set_text(json_ensure_object(container->request, "root"), "path", "rootfs");
    bundle_set_cgroup(container->request, cgroup);
    if (container->engine->known->shim_needs_sandbox)
        json_set_text(json_ensure_object(container->request, "annotations"), SANDBOX_ANNOTATION,
                      "sandbox");
    container->id = known_runtime_id(container->engine->known, container->name);
    if (configure_shim(container, err) < 0)
        return error_code(err);
    if (container->spec.image_command && container->engine->settings.image_name)
        return error_set(err, EOPNOTSUPP,
                         "containerd's API leaves an image's command to the client; give --image "
                         "an archive");
    if (json_length(container->spec.edits) && config_check_isolation(container->request, err) < 0)
        return error_code(err);

    for (int stream = 0; stream < 3; stream++)
        if (fifo_open(container, stream, err) < 0)
            return error_code(err);
    if (relay_follow(&container->relay, container->stream_fds[1], STREAM_STDOUT, err) < 0)
        return error_code(err);
    return relay_follow(&container->relay, container->stream_fds[2], STREAM_STDERR, err);
}

static Ctrd__Any json_any(const char *type, json_object *value)
{
    Ctrd__Any any = CTRD__ANY__INIT;
    char *text = grpc_text(json_compact(value));

    any.type_url = grpc_text(type);
    any.value = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    return any;
}

/* The caller frees `value.data`, which is NULL if the shim takes no options. */
static Ctrd__Any pack_options(const struct engine_container *container)
{
    const struct engine *engine = container->engine;
    Ctrd__ShimOptions generic = CTRD__SHIM_OPTIONS__INIT;
    Ctrd__ShimConfig own = CTRD__SHIM_CONFIG__INIT;
    const ProtobufCMessage *message = engine->shim ? &own.base : &generic.base;
    AUTO_FREE char *root = generic.root = state_root(engine);
    AUTO_FREE char *path = own.path = shim_config_path(container);
    Ctrd__Any any = CTRD__ANY__INIT;

    if (engine->shim && !engine->known->shim_flags_table)
        return any;
    generic.binary_name = engine->runtime;
    any.type_url = engine->shim ? SHIM_OPTIONS_TYPE : GENERIC_SHIM_OPTIONS_TYPE;
    any.value.data = xcalloc(protobuf_c_message_get_packed_size(message), 1);
    any.value.len = protobuf_c_message_pack(message, any.value.data);
    return any;
}

static int add_container(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;
    Ctrd__OneContainer request = CTRD__ONE_CONTAINER__INIT;
    Ctrd__Container record = CTRD__CONTAINER__INIT;
    Ctrd__Runtime runtime = CTRD__RUNTIME__INIT;
    Ctrd__Any options = pack_options(call->container),
              spec = json_any(OCI_TYPE("Spec"), call->container->request);
    Ctrd__Pair label = CTRD__PAIR__INIT, *labels = &label;
    AUTO_FREE uint8_t *packed = options.value.data;

    runtime.name = engine->shim ? engine->shim : GENERIC_SHIM;
    runtime.options = packed ? &options : NULL;

    label.key = IMAGE_LABEL;
    label.value = engine->owner;
    record.id = record.snapshot_key = call->container->id;
    record.n_labels = 1;
    record.labels = &labels;
    record.image = engine->image;
    record.runtime = &runtime;
    record.spec = &spec;
    record.snapshotter = SNAPSHOTTER;
    request.container = &record;
    return call_grpc(call, CTRD("containers.v1.Containers/Create"), &request, NULL, NULL, err);
}

static int create(struct call *call, struct error *err)
{
    Ctrd__SnapshotRequest snapshot = CTRD__SNAPSHOT_REQUEST__INIT;
    Ctrd__CreateTask task = CTRD__CREATE_TASK__INIT;
    Ctrd__Pair keep = CTRD__PAIR__INIT, *labels = &keep;
    AUTO_REPLY Ctrd__Mounts *mounts = NULL;

    /* Otherwise the garbage collector could remove it before a container uses it. */
    keep.key = "containerd.io/gc.root";
    keep.value = call->engine->owner;
    snapshot.snapshotter = SNAPSHOTTER;
    snapshot.key = task.id = call->container->id;
    snapshot.parent = call->engine->snapshot;
    snapshot.n_labels = 1;
    snapshot.labels = &labels;
    if (call_grpc(call, CTRD("snapshots.v1.Snapshots/Prepare"), &snapshot,
                  &ctrd__mounts__descriptor, &mounts, err) < 0 ||
        add_container(call, err) < 0)
        return error_code(err);

    AUTO_FREE char *input = task.input = fifo_path(call->container, 0);
    AUTO_FREE char *output = task.output =
        fifo_path(call->container, call->container->relay.logs_stdout ? 2 : 1);
    AUTO_FREE char *errors = task.errors = fifo_path(call->container, 2);
    task.n_rootfs = mounts->n_items;
    task.rootfs = mounts->items;
    return call_grpc(call, TASKS("Create"), &task, NULL, NULL, err);
}

/* Names the container's first process if `exec_id` is "", and otherwise that exec. */
static Ctrd__Task task_of(const struct call *call, const char *exec_id)
{
    Ctrd__Task task = CTRD__TASK__INIT;

    task.id = call->container->id;
    task.exec_id = grpc_text(exec_id);
    return task;
}

static int call_on_task(struct call *call, const char *method, struct error *err)
{
    const Ctrd__Task task = task_of(call, "");

    return call_grpc(call, method, &task, NULL, NULL, err);
}

/* The shim holds the FIFO open too, until it is told that the input has ended. */
static void *feed_input(void *argument)
{
    struct engine_container *container = argument;
    struct call call = {container->engine, container, .deadline = container->relay.deadline};
    Ctrd__CloseInput request = CTRD__CLOSE_INPUT__INIT;
    struct error ignored;

    request.id = container->id;
    request.input = true;
    if (relay_copy_input(&container->relay, container->stream_fds[0]) &&
        connect_client(&call, &ignored) == 0) {
        fd_close(&container->stream_fds[0]);
        call_grpc(&call, TASKS("CloseIO"), &request, NULL, NULL, &ignored);
    }
    grpc_close(call.client.grpc);
    return NULL;
}

/* The input comes second: Kata's shim deadlocks if CloseIO gets there before Start. */
static int start(struct call *call, struct error *err)
{
    if (call_on_task(call, TASKS("Start"), err) < 0)
        return error_code(err);
    return relay_start(&call->container->relay, feed_input, call->container, err);
}

static int await_process(struct call *call, const Ctrd__Task *task, struct error *err)
{
    AUTO_REPLY Ctrd__Exit *exit = NULL;

    if (call_grpc(call, TASKS("Wait"), task, &ctrd__exit__descriptor, &exit, err) < 0)
        return error_code(err);
    call->exit_code = (int)exit->status;
    return 0;
}

static int await_exit(struct call *call, struct error *err)
{
    const Ctrd__Task task = task_of(call, "");

    return await_process(call, &task, err);
}

static int exec(struct call *call, struct error *err)
{
    struct engine_container *container = call->container;
    AUTO_FREE char *exec_id = xasprintf("exec-%u", ++container->exec_count);
    const Ctrd__Task task = task_of(call, exec_id);
    Ctrd__Exec request = CTRD__EXEC__INIT;
    AUTO_JSON json_object *process = bundle_process(&container->spec, call->argv);

    Ctrd__Any spec = json_any(OCI_TYPE("Process"), process);
    AUTO_FREE char *output = request.output = fifo_path(container, 1);
    AUTO_FREE char *errors = request.errors = fifo_path(container, 2);
    request.id = container->id;
    request.exec_id = exec_id;
    request.spec = &spec;

    if (call_grpc(call, TASKS("Exec"), &request, NULL, NULL, err) < 0 ||
        call_grpc(call, TASKS("Start"), &task, NULL, NULL, err) < 0 ||
        await_process(call, &task, err) < 0)
        return error_code(err);
    return call_grpc(call, TASKS("DeleteProcess"), &task, NULL, NULL, err);
}

static int pause_task(struct call *call, struct error *err)
{
    return call_on_task(call, TASKS("Pause"), err);
}

static int resume_task(struct call *call, struct error *err)
{
    return call_on_task(call, TASKS("Resume"), err);
}

static int update(struct call *call, struct error *err)
{
    AUTO_JSON json_object *resources = json_object_new_object();
    Ctrd__Update request = CTRD__UPDATE__INIT;

    bundle_set_limits(resources, call->limits);
    Ctrd__Any any = json_any(OCI_TYPE("LinuxResources"), resources);
    request.id = call->container->id;
    request.resources = &any;
    return call_grpc(call, TASKS("Update"), &request, NULL, NULL, err);
}

static int send_kill(struct call *call, struct error *err)
{
    Ctrd__Task task = task_of(call, "");

    task.signal = SIGKILL;
    return unless_missing(call_grpc(call, TASKS("Kill"), &task, NULL, NULL, err));
}

static int kill_task(struct call *call, struct error *err)
{
    return send_kill(call, err) < 0 ? error_code(err) : await_exit(call, err);
}

static int delete_container(struct call *call, struct error *err)
{
    const Ctrd__Task task = task_of(call, "");
    Ctrd__SnapshotRequest snapshot = CTRD__SNAPSHOT_REQUEST__INIT;

    snapshot.snapshotter = SNAPSHOTTER;
    snapshot.key = task.id;
    if (unless_missing(call_grpc(call, TASKS("Delete"), &task, NULL, NULL, err)) < 0 ||
        unless_missing(
            call_grpc(call, CTRD("snapshots.v1.Snapshots/Remove"), &snapshot, NULL, NULL, err)) < 0)
        return error_code(err);
    return unless_missing(
        call_grpc(call, CTRD("containers.v1.Containers/Delete"), &task, NULL, NULL, err));
}

static int force_delete(struct call *call, struct error *err)
{
    return kill_task(call, err) < 0 ? error_code(err) : delete_container(call, err);
}

static void read_runtime(const Ctrd__Runtime *runtime, struct container_status *status)
{
    const Ctrd__Any *any = runtime->options;
    AUTO_REPLY Ctrd__ShimOptions *shim =
        any && shim_is_generic(runtime->name)
            ? ctrd__shim_options__unpack(NULL, any->value.len, any->value.data)
            : NULL;

    snprintf(status->runtime, sizeof(status->runtime), "%s",
             shim ? shim->binary_name : runtime->name);
}

static int read_task(struct call *call, struct container_status *status, struct error *err)
{
    static const enum container_state states[] = {CONTAINER_UNKNOWN, CONTAINER_CREATED,
                                                  CONTAINER_RUNNING, CONTAINER_STOPPED,
                                                  CONTAINER_PAUSED};
    const Ctrd__Task task = task_of(call, "");
    int r = 0;

    status->state = CONTAINER_UNKNOWN;
    for (int i = 0; i < STATE_TRIES && r == 0 && status->state == CONTAINER_UNKNOWN; i++) {
        AUTO_REPLY Ctrd__OneProcess *reply = NULL;

        r = call_grpc(call, TASKS("Get"), &task, &ctrd__one_process__descriptor, &reply, err);
        if (r == 0 && reply->process && (size_t)reply->process->status < ARRAY_SIZE(states)) {
            status->state = states[reply->process->status];
            status->pid = (pid_t)reply->process->pid;
        }
    }
    return r;
}

static int inspect(struct call *call, struct container_status *status, struct error *err)
{
    const Ctrd__Task task = task_of(call, "");
    AUTO_REPLY Ctrd__OneContainer *record = NULL;

    if (call_grpc(call, CTRD("containers.v1.Containers/Get"), &task,
                  &ctrd__one_container__descriptor, &record, err) < 0)
        return error_code(err);
    if (record->container && record->container->runtime)
        read_runtime(record->container->runtime, status);
    return unless_missing(read_task(call, status, err));
}

/*
 * Makes only the calls that the task's state needs. After a Resume of a stopped task, Kata can
 * never delete it. Neither Kata nor gVisor answers a Wait for a task that was not started, so a
 * task in an unknown state is killed without one.
 */
static int remove_container(struct call *call, struct error *err)
{
    struct container_status status = {0};

    int r = read_task(call, &status, err);
    if (r == 0 && status.state == CONTAINER_UNKNOWN && send_kill(call, err) != -ETIMEDOUT)
        r = read_task(call, &status, err);
    if (r == -ETIMEDOUT)
        return r;
    if (status.state == CONTAINER_PAUSED)
        resume_task(call, err); /* a frozen process cannot die */
    if ((status.state == CONTAINER_CREATED || status.state == CONTAINER_UNKNOWN) &&
        delete_container(call, err) == 0)
        return 0;
    if (status.state != CONTAINER_STOPPED && unless_missing(kill_task(call, err)) < 0)
        return error_code(err);
    return delete_container(call, err);
}

static int sweep(struct call *call, struct error *err)
{
    AUTO_REPLY Ctrd__Names *list = NULL;

    if (call_grpc(call, CTRD("containers.v1.Containers/List"), NULL, &ctrd__names__descriptor,
                  &list, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < list->n_items; i++) {
        call->container = &(struct engine_container){.id = list->items[i]->name};
        int r = remove_container(call, err);
        call->container = NULL;
        if (r < 0)
            return r;
    }
    return store_sweep(call, err);
}

const struct engine_api containerd_api = {
    .name = "containerd",
    .variable = "CONTAINERD_ADDRESS",
    .default_sockets =
        (const char *const[]){"containerd/containerd.sock", "k3s/containerd/containerd.sock", NULL},
    .how_to_start = "start containerd",
    .daemon_kind = DAEMON_CONTAINERD,
    .abilities = CAN_JOIN_NETNS,
    .connect = connect_client,
    .handshake = handshake,
    .list_runtimes = list_runtimes,
    .resolve_runtime = resolve_runtime,
    .get_image = store_get_image,
    .prepare = prepare,
    .steps =
        {
            [OP_CREATE] = create,
            [OP_START] = start,
            [OP_EXEC] = exec,
            [OP_PAUSE] = pause_task,
            [OP_RESUME] = resume_task,
            [OP_UPDATE] = update,
            [OP_KILL] = kill_task,
            [OP_WAIT] = await_exit,
            [OP_DELETE] = delete_container,
            [OP_FORCE_DELETE] = force_delete,
        },
    .inspect = inspect,
    .remove = remove_container,
    .sweep = sweep,
};

ENGINE_DRIVER(containerd, "containerd at CONTAINERD_ADDRESS, with a runtime or a shim");
