/* The driver for CRI v1. It makes the calls that a kubelet does, with one container per pod. */
#include "driver/engine/cri.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "driver/engine/image_pack.h"
#include "util/libcurl.h"
#include "util/text.h"

enum {
    NAMESPACE_POD,
    NAMESPACE_CONTAINER,
    NAMESPACE_NODE
};
enum {
    PROFILE_DEFAULT,
    PROFILE_UNCONFINED
};
#define CRI_SIGKILL 13 /* in CRI's own numbering */
#define IDLE_POLL_MS 200
#define POD_UID_LABEL "io.kubernetes.pod.uid"

/* The messages point at each other, so do not copy this after pod_describe() has filled it. */
struct pod {
    Cri__PodConfig config;
    Cri__PodMetadata metadata;
    Cri__PodLinux linux_config;
    Cri__PodSecurity security;
    Cri__Namespaces namespaces;
    Cri__Pair label, uid_label, *labels[2];
};

/*
 * A kubelet kills pods whose UID it does not know, so on a node ours use the UID of the pod that
 * rtprobe runs in. The kubelet reads the UID from a sandbox's metadata and from a container's
 * labels. The sandbox must not have that UID as a label: the kubelet would take it for a second
 * sandbox of rtprobe's pod, and restart the pod. CRI-O adds the label if it is absent, so there it
 * gets another value.
 */
static char *borrowed_uid(void)
{
    char *uid = getenv("RTPROBE_POD_UID");

    return uid && *uid ? uid : NULL;
}

static void pod_describe(struct pod *pod, const struct engine_container *container)
{
    const struct engine *engine = container->engine;

    *pod =
        (struct pod){CRI__POD_CONFIG__INIT,   CRI__POD_METADATA__INIT,       CRI__POD_LINUX__INIT,
                     CRI__POD_SECURITY__INIT, CRI__NAMESPACES__INIT,         CRI__PAIR__INIT,
                     CRI__PAIR__INIT,         {&pod->label, &pod->uid_label}};
    pod->label.key = IMAGE_LABEL;
    pod->label.value = engine->owner;
    pod->uid_label.key = POD_UID_LABEL;
    pod->uid_label.value = container->name;
    pod->metadata.name = container->name;
    pod->metadata.uid = borrowed_uid() ?: container->name;
    pod->metadata.space = "rtprobe";
    pod->namespaces.network = engine->pod_network ? NAMESPACE_POD : NAMESPACE_NODE;
    pod->namespaces.pid = NAMESPACE_CONTAINER;
    pod->security.namespaces = &pod->namespaces;
    pod->linux_config.cgroup_parent = grpc_text(engine->cgroup_parent);
    pod->linux_config.security = &pod->security;
    pod->config.metadata = &pod->metadata;
    pod->config.hostname = engine->pod_network ? "rtprobe" : "";
    pod->config.log_directory = container->base->dir;
    pod->config.n_labels = cri_is_crio(engine) ? 2 : 1;
    pod->config.labels = pod->labels;
    pod->config.linux_config = &pod->linux_config;
}

static int check_limits(const struct limits *limits, struct error *err)
{
    return limits->pids ? error_set(err, EOPNOTSUPP, "CRI has no limit on a container's processes")
                        : 0;
}

static Cri__Resources resources_of(const struct limits *limits)
{
    Cri__Resources resources = CRI__RESOURCES__INIT;

    resources.cpu_period = limits->cpu_period_us;
    resources.cpu_quota = limits->cpu_quota_us;
    resources.memory_limit = limits->memory_bytes;
    resources.memory_swap_limit = limits->memory_and_swap_bytes;
    resources.cpuset_cpus = grpc_text(limits->cpus);
    return resources;
}

/* An empty list would mean the daemon's default list. */
static bool as_paths(json_object *config, json_object *value, json_object **converted)
{
    return json_length(value) && config_as_texts(config, value, converted);
}

/* CRI takes a profile only as a file on the node, so a filter can only be removed. */
static bool as_unconfined(json_object *config, json_object *value, json_object **converted)
{
    (void)config;
    *converted = value ? NULL : json_object_new_boolean(true);
    return !value;
}

/* CRI's messages are not JSON, so describe_security() copies these keys from the `request`. */
static const struct config_row config_rows[] = {
    {"root.readonly", "read_only_root"},
    {"process.user.additionalGids", "groups"},
    {"process.noNewPrivileges", "no_new_privileges"},
    CAPABILITY_ROWS("add", "drop"),
    {"linux.seccomp", "unconfined", as_unconfined},
    {"linux.maskedPaths", "masked_paths", as_paths},
    {"linux.readonlyPaths", "read_only_paths", as_paths},
    {0},
};

/* The messages point at each other, so do not copy this after describe_security() has filled it. */
struct security {
    Cri__Security message;
    Cri__Capabilities capabilities;
    Cri__Profile profile;
    Cri__Number user, group;
    struct strings added, dropped, masked, read_only;
};

static void describe_security(struct security *security, const struct engine_container *container)
{
    json_object *request = container->request;
    json_object *user = json_get(container->process, "user", json_type_object);
    json_object *groups = json_get(request, "groups", json_type_array);
    Cri__Security *message = &security->message;

    *security = (struct security){CRI__SECURITY__INIT, CRI__CAPABILITIES__INIT, CRI__PROFILE__INIT,
                                  CRI__NUMBER__INIT, CRI__NUMBER__INIT};
    for (const char *const *text = container->spec.capabilities; text && *text; text++)
        strings_add(&security->added,
                    *text + (text_starts_with(*text, "CAP_") ? strlen("CAP_") : 0));
    json_get_texts(request, "add", &security->added);
    json_get_texts(request, "drop", &security->dropped);
    json_get_texts(request, "masked_paths", &security->masked);
    json_get_texts(request, "read_only_paths", &security->read_only);

    security->capabilities.n_add = security->added.count;
    security->capabilities.add = security->added.items;
    security->capabilities.n_drop = security->dropped.count;
    security->capabilities.drop = security->dropped.items;
    security->profile.type =
        json_get_bool(request, "unconfined") ? PROFILE_UNCONFINED : PROFILE_DEFAULT;
    security->user.value = json_get_int(user, "uid");
    security->group.value = json_get_int(user, "gid");

    message->capabilities = &security->capabilities;
    message->seccomp = &security->profile;
    message->run_as_user = user ? &security->user : NULL;
    message->run_as_group = user ? &security->group : NULL;
    json_array_foreach (groups, group)
        *ARRAY_APPEND(message->groups, message->n_groups) = json_object_get_int64(group);
    message->read_only_root = json_get_bool(request, "read_only_root");
    message->no_new_privileges = json_get_bool(request, "no_new_privileges");
    message->n_masked_paths = security->masked.count;
    message->masked_paths = security->masked.items;
    message->n_read_only_paths = security->read_only.count;
    message->read_only_paths = security->read_only.items;
}

static void security_clear(struct security *security)
{
    free(security->message.groups);
    strings_clear(&security->added);
    strings_clear(&security->dropped);
    strings_clear(&security->masked);
    strings_clear(&security->read_only);
}

/* The container's log is a FIFO, so we see each line, and the end of output, without polling. */
static int prepare(struct engine_container *container, struct error *err)
{
    container->request = json_object_new_object();
    for (size_t i = 0; i < container->spec.mount_count; i++)
        if (!container->mounts[i].source)
            return error_set(err, EOPNOTSUPP, "CRI cannot mount a tmpfs");
    if (check_limits(&container->spec.limits, err) < 0 || libcurl_load(err) < 0 ||
        fifo_open(container, 1, err) < 0)
        return error_code(err);
    return relay_follow(&container->relay, container->stream_fds[1], STREAM_CRI_LOG, err);
}

static int call_with_id(struct call *call, const char *method, const char *id, struct error *err)
{
    Cri__Id request = CRI__ID__INIT;

    request.id = grpc_text(id);
    return call_grpc(call, method, &request, NULL, NULL, err);
}

static int call_for_id(struct call *call, const char *method, const void *request, char **id,
                       struct error *err)
{
    AUTO_REPLY Cri__Id *reply = NULL;

    if (call_grpc(call, method, request, &cri__id__descriptor, &reply, err) < 0)
        return error_code(err);
    if (!*reply->id) /* IDs match by prefix, so an empty one could select any container */
        return error_set(err, EPROTO, "the daemon gave no ID");
    *id = xstrdup(reply->id);
    return 0;
}

static int create_pod(struct call *call, struct error *err)
{
    Cri__RunPod request = CRI__RUN_POD__INIT;
    struct pod pod;

    pod_describe(&pod, call->container);
    request.config = &pod.config;
    request.handler = call->engine->runtime;
    int r = call_for_id(call, CRI("RunPodSandbox"), &request, &call->container->pod_id, err);
    if (r == 0 || !call->engine->pod_network || !strstr(err->message, "network"))
        return r;
    return error_wrap(err, "on the pod network, which --cri-network node avoids");
}

/* Removing a pod also removes its containers. */
static int remove_pod_named(struct call *call, const char *id, struct error *err)
{
    if (call_with_id(call, CRI("StopPodSandbox"), id, err) < 0)
        return error_code(err);
    return call_with_id(call, CRI("RemovePodSandbox"), id, err);
}

static int delete_pod(struct call *call, struct error *err)
{
    struct engine_container *container = call->container;

    if (container->pod_id && remove_pod_named(call, container->pod_id, err) < 0)
        return error_code(err);
    free(container->pod_id);
    container->pod_id = NULL;
    return 0;
}

/* Returns an array of pointers to `count` messages, for a repeated field. The caller frees it. */
static void *point_to_each(void *messages, size_t count, size_t size)
{
    void **pointers = xcalloc(count + 1, sizeof(void *));

    for (size_t i = 0; i < count; i++)
        pointers[i] = (char *)messages + i * size;
    return pointers;
}

/* Adds the environment and the mounts to `request`, and sends it. */
static int send_create(struct call *call, const Cri__CreateContainer *request, struct error *err)
{
    struct engine_container *container = call->container;
    Cri__ContainerConfig *config = request->config;
    AUTO_STRINGS struct strings variables = {0};

    json_get_texts(container->process, "env", &variables);
    AUTO_FREE Cri__Pair *pairs = xcalloc(variables.count, sizeof(*pairs));
    for (size_t i = 0; i < variables.count; i++) {
        cri__pair__init(&pairs[i]);
        pairs[i].value = variables.items[i];
        pairs[i].key = strsep(&pairs[i].value, "=");
    }
    AUTO_FREE Cri__Mount *mounts = xcalloc(container->spec.mount_count + 1, sizeof(*mounts));
    for (size_t i = 0; i < container->spec.mount_count; i++) {
        cri__mount__init(&mounts[i]);
        mounts[i].host_path = grpc_text(container->mounts[i].source);
        mounts[i].container_path = grpc_text(container->mounts[i].destination);
        mounts[i].read_only = container->mounts[i].read_only;
    }

    AUTO_FREE void *each_pair = point_to_each(pairs, variables.count, sizeof(*pairs));
    AUTO_FREE void *each_mount =
        point_to_each(mounts, container->spec.mount_count, sizeof(*mounts));
    config->n_envs = variables.count;
    config->envs = each_pair;
    config->n_mounts = container->spec.mount_count;
    config->mounts = each_mount;
    return call_for_id(call, CRI("CreateContainer"), request, &container->id, err);
}

static int create(struct call *call, struct error *err)
{
    const struct container_spec *spec = &call->container->spec;
    Cri__CreateContainer request = CRI__CREATE_CONTAINER__INIT;
    Cri__ContainerConfig config = CRI__CONTAINER_CONFIG__INIT;
    Cri__ContainerLinux linux_config = CRI__CONTAINER_LINUX__INIT;
    Cri__Resources resources = resources_of(&spec->limits);
    __attribute__((cleanup(security_clear))) struct security security;
    Cri__Named name = CRI__NAMED__INIT;
    Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
    AUTO_FREE char *log = fifo_path(call->container, 1);
    AUTO_STRINGS struct strings command = {0};
    Cri__Pair uid = CRI__PAIR__INIT, kubelet_name = CRI__PAIR__INIT;
    struct pod pod;
    Cri__Pair *labels[] = {&pod.label, &uid, &kubelet_name};

    pod_describe(&pod, call->container);
    uid.key = POD_UID_LABEL;
    uid.value = pod.metadata.uid;
    /* The name must be unique, since the kubelet removes dead containers that share one. */
    kubelet_name.key = "io.kubernetes.container.name";
    kubelet_name.value = pod.metadata.name;
    describe_security(&security, call->container);
    security.message.namespaces = &pod.namespaces;
    linux_config.resources = &resources;
    linux_config.security = &security.message;

    json_get_texts(call->container->process, "args", &command);
    name.name = "main";
    /* CRI-O checks its signature policy against the second name. */
    image.name = image.user_specified_name = call->engine->image;
    config.metadata = &name;
    config.image = &image;
    config.n_command = command.count;
    config.command = command.items;
    config.working_dir = grpc_text(json_get_text(call->container->process, "cwd"));
    config.n_labels = borrowed_uid() ? ARRAY_SIZE(labels) : 1;
    config.labels = labels;
    config.log_path = basename(log);
    config.has_stdin = config.stdin_once = true;
    config.linux_config = &linux_config;
    /* CRI-O sends the stop signal first, even if the timeout is 0. */
    config.stop_signal = cri_is_crio(call->engine) ? CRI_SIGKILL : 0;

    request.pod_id = call->container->pod_id;
    request.config = &config;
    request.pod_config = &pod.config;
    return send_create(call, &request, err);
}

static int start(struct call *call, struct error *err)
{
    if (call_with_id(call, CRI("StartContainer"), call->container->id, err) < 0)
        return error_code(err);
    return relay_start(&call->container->relay, cri_feed_input, call->container, err);
}

static int exec(struct call *call, struct error *err)
{
    Cri__Exec request = CRI__EXEC__INIT;
    AUTO_REPLY Cri__ExecResult *result = NULL;
    AUTO_STRINGS struct strings command = {0};

    strings_add_all(&command, call->argv);
    request.id = call->container->id;
    request.n_command = command.count;
    request.command = command.items;
    if (call_grpc(call, CRI("ExecSync"), &request, &cri__exec_result__descriptor, &result, err) < 0)
        return error_code(err);
    call_emit(call, true, (const char *)result->output.data, result->output.len);
    call_emit(call, false, (const char *)result->errors.data, result->errors.len);
    call->exit_code = result->exit_code;
    return 0;
}

static int update(struct call *call, struct error *err)
{
    Cri__Update request = CRI__UPDATE__INIT;
    Cri__Resources resources = resources_of(call->limits);

    if (check_limits(call->limits, err) < 0)
        return error_code(err);
    request.id = call->container->id;
    request.resources = &resources;
    return call_grpc(call, CRI("UpdateContainerResources"), &request, NULL, NULL, err);
}

/*
 * With a timeout of 0 the daemon sends SIGKILL at once, and answers when the container has stopped.
 */
static int stop(struct call *call, struct error *err)
{
    return call_with_id(call, CRI("StopContainer"), call->container->id, err);
}

static int remove_container(struct call *call, struct error *err)
{
    return call_with_id(call, CRI("RemoveContainer"), call->container->id, err);
}

/*
 * Before it removes a container that runs, CRI-O waits 10 s for it to obey the stop signal, which
 * older versions do not let us choose. So stop it first, as `crictl rm --force` does.
 */
static int force_delete(struct call *call, struct error *err)
{
    if (cri_is_crio(call->engine) && stop(call, err) < 0)
        return error_code(err);
    return remove_container(call, err);
}

/* CRI-O gives the containers of a pod the same 10 s. */
static int remove_pod_at_once(struct call *call, struct error *err)
{
    const struct engine_container *container = call->container;

    if (cri_is_crio(call->engine) && container->exists && container->id &&
        stop(call, err) == -ETIMEDOUT)
        return -ETIMEDOUT;
    return delete_pod(call, err);
}

static int read_status(struct call *call, bool verbose, struct container_status *status,
                       struct error *err)
{
    static const enum container_state states[] = {CONTAINER_CREATED, CONTAINER_RUNNING,
                                                  CONTAINER_STOPPED};
    Cri__Id request = CRI__ID__INIT;
    AUTO_REPLY Cri__ContainerStatus *reply = NULL;

    request.id = call->container->id;
    request.verbose = verbose;
    if (call_grpc(call, CRI("ContainerStatus"), &request, &cri__container_status__descriptor,
                  &reply, err) < 0)
        return error_code(err);
    if (!reply->status)
        return error_set(err, EPROTO, "the daemon gave no status");

    AUTO_JSON json_object *info = cri_info(reply->info, reply->n_info, "info");
    size_t state = (size_t)reply->status->state;
    status->state = state < ARRAY_SIZE(states) ? states[state] : CONTAINER_UNKNOWN;
    status->pid = json_object_get_int(json_get(info, "pid", json_type_int));
    status->has_exit_code = status->state == CONTAINER_STOPPED;
    if (status->has_exit_code)
        call->exit_code = status->exit_code = reply->status->exit_code;
    return 0;
}

/* CRI has no wait call, so poll: slowly while the log is open, and quickly once it has ended. */
static int await_exit(struct call *call, struct error *err)
{
    int ended_fd = call->container->relay.ended_fd;
    struct container_status status = {0};

    while (status.state != CONTAINER_STOPPED) {
        bool ended = poll(&(struct pollfd){ended_fd, POLLIN}, 1, 0) > 0;

        if (endpoint_sleep(&call->deadline, ended ? -1 : ended_fd, ended ? 1 : IDLE_POLL_MS, err) <
                0 ||
            read_status(call, false, &status, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int inspect(struct call *call, struct container_status *status, struct error *err)
{
    Cri__Id request = CRI__ID__INIT;
    AUTO_REPLY Cri__PodStatus *pod = NULL;

    request.id = call->container->pod_id;
    request.verbose = cri_is_crio(call->engine);
    if (read_status(call, true, status, err) < 0 ||
        call_grpc(call, CRI("PodSandboxStatus"), &request, &cri__pod_status__descriptor, &pod,
                  err) < 0)
        return error_code(err);

    AUTO_JSON json_object *info = cri_info(pod->info, pod->n_info, "info");
    snprintf(status->runtime, sizeof(status->runtime), "%s",
             pod->status && *pod->status->handler ? pod->status->handler : crio_pod_handler(info));
    return 0;
}

static bool is_ours(const Cri__Pod *pod, const char *owner)
{
    for (size_t i = 0; i < pod->n_labels; i++)
        if (strcmp(pod->labels[i]->key, IMAGE_LABEL) == 0)
            return strcmp(pod->labels[i]->value, owner) == 0;
    return false;
}

static int sweep(struct call *call, struct error *err)
{
    AUTO_REPLY Cri__Pods *pods = NULL;

    if (call_grpc(call, CRI("ListPodSandbox"), NULL, &cri__pods__descriptor, &pods, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < pods->n_items; i++)
        if (is_ours(pods->items[i], call->engine->owner) &&
            unless_missing(remove_pod_named(call, pods->items[i]->id, err)) < 0)
            return error_code(err);
    return cri_remove_image(call, err);
}

/* The two drivers differ only in where they connect, and in the private daemon that they start. */
/* clang-format off */
#define CRI_CALLS \
    .connect = cri_connect, \
    .handshake = cri_handshake, \
    .list_runtimes = cri_list_handlers, \
    .resolve_runtime = cri_resolve_runtime, \
    .get_image = cri_get_image, \
    .config_rows = config_rows, \
    .prepare = prepare, \
    .steps = { \
        [OP_SANDBOX_CREATE] = create_pod, \
        [OP_CREATE] = create, \
        [OP_START] = start, \
        [OP_EXEC] = exec, \
        [OP_UPDATE] = update, \
        [OP_KILL] = stop, \
        [OP_WAIT] = await_exit, \
        [OP_DELETE] = remove_container, \
        [OP_FORCE_DELETE] = force_delete, \
        [OP_SANDBOX_DELETE] = delete_pod, \
    }, \
    .cannot_pause = "CRI has no pause", \
    .inspect = inspect, \
    .remove = remove_pod_at_once, \
    .sweep = sweep
/* clang-format on */

const struct engine_api cri_api = {
    .name = "cri",
    .variable = "CONTAINER_RUNTIME_ENDPOINT",
    .default_sockets = (const char *const[]){"containerd/containerd.sock", "crio/crio.sock",
                                             "k3s/containerd/containerd.sock", NULL},
    .how_to_start = "start containerd or CRI-O, give --cri-endpoint",
    .daemon_kind = DAEMON_CRI,
    CRI_CALLS,
};

const struct engine_api crio_api = {
    .name = "crio",
    .variable = "CONTAINER_LISTEN",
    .default_sockets = (const char *const[]){"crio/crio.sock", NULL},
    .how_to_start = "start CRI-O",
    .daemon_kind = DAEMON_CRIO,
    CRI_CALLS,
};

ENGINE_DRIVER(cri, "containerd or CRI-O at --cri-endpoint, with a runtime handler");
ENGINE_DRIVER(crio, "CRI-O at CONTAINER_LISTEN, with a runtime handler");
