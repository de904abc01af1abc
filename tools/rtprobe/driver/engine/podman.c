/* The driver for Podman's service. It uses the libpod API where the Docker API lacks something. */
#include <string.h>

#include "driver/bundle.h"
#include "driver/engine/image_pack.h"
#include "driver/engine/rest.h"
#include "util/program.h"

static long major_version(const struct engine *engine)
{
    return strtol(engine->version + strlen("Podman "), NULL, 10);
}

static int handshake(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;

    engine->prefix[0] = '\0';
    if (rest_handshake(call, err) < 0)
        return error_code(err);
    if (major_version(engine) < 4)
        return error_set(err, EPROTO, "this is %s; we need Podman 4 or later", engine->version);
    strcpy(engine->prefix, "/v4.0.0"); /* valid for both the Docker and the libpod calls */
    return 0;
}

/*
 * Podman also lists runtimes that are not installed. Before version 6 only its default runtime
 * works.
 */
static int list_runtimes(struct call *call, struct strings *names, struct error *err)
{
    AUTO_STRINGS struct strings known = {0};

    if (rest_list_runtimes(call, major_version(call->engine) < 6, &known, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < known.count; i++)
        if (program_exists(known.items[i]))
            strings_add(names, known.items[i]);
    return 0;
}

static int resolve_runtime(struct call *call, struct error *err)
{
    const struct engine *engine = call->engine;
    bool registered;

    if (rest_resolve_runtime(call, &registered, err) < 0)
        return error_code(err);
    if (registered || engine->service.pid)
        return 0;

    AUTO_FREE char *path = runtime_likely_path(engine->runtime);
    AUTO_FREE char *how = xasprintf("add %s = [\"%s\"] under [engine.runtimes] in "
                                    "/etc/containers/containers.conf and restart the service",
                                    basename(engine->runtime), path);
    return engine_lacks_runtime(call, how, err);
}

static json_object *describe_mount(const struct mount_spec *mount)
{
    json_object *entry = json_object_new_object();
    AUTO_STRINGS struct strings options = {0};

    strings_add(&options, mount->source ? "rbind" : "exec");
    strings_add(&options, mount->read_only ? "ro" : "rw");
    if (!mount->source && mount->size_bytes)
        strings_addf(&options, "size=%llu", (unsigned long long)mount->size_bytes);
    json_set_text(entry, "type", mount->source ? "bind" : "tmpfs");
    json_set_text(entry, "source", mount->source ? mount->source : "tmpfs");
    json_set_text(entry, "destination", mount->destination);
    json_set(entry, "options", json_texts(strings_argv(&options)));
    return entry;
}

static void set_environment(json_object *environment, const struct engine_container *container)
{
    AUTO_STRINGS struct strings variables = {0};

    json_get_texts(container->process, "env", &variables);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *name = strsep(&value, "=");
        json_set_text(environment, name, value);
    }
}

static bool as_rlimits(json_object *config, json_object *rlimits, json_object **converted)
{
    (void)config;
    json_object_deep_copy(rlimits, converted, NULL);
    json_array_foreach (*converted, rlimit) {
        AUTO_FREE char *name = config_rlimit_name(rlimit);
        json_set_text(rlimit, "type", name);
    }
    return true;
}

/* Podman takes a profile only as a file in its own format, so a filter can only be removed. */
static bool as_profile_path(json_object *config, json_object *value, json_object **converted)
{
    (void)config;
    *converted = value ? NULL : json_text("unconfined");
    return !value;
}

static const struct config_row config_rows[] = {
    {"hostname", "hostname"},
    {"annotations", "annotations"},
    {"root.readonly", "read_only_filesystem"},
    {"process.user.additionalGids", "groups", config_as_texts},
    {"process.rlimits", "r_limits", as_rlimits},
    {"process.oomScoreAdj", "oom_score_adj"},
    {"process.noNewPrivileges", "no_new_privileges"},
    CAPABILITY_ROWS("cap_add", "cap_drop"),
    {"linux.seccomp", "seccomp_profile_path", as_profile_path},
    {"linux.sysctl", "sysctl"},
    {"linux.maskedPaths", "mask", .only_appends = true},
    {"linux.resources.cpu.shares", "resource_limits.cpu.shares"},
    {"linux.resources.cpu.mems", "resource_limits.cpu.mems"},
    {"linux.resources.memory.reservation", "resource_limits.memory.reservation"},
    {0},
};

static int prepare(struct engine_container *container, struct error *err)
{
    const struct container_spec *spec = &container->spec;
    const struct engine *engine = container->engine;
    json_object *request = container->request = json_object_new_object();

    (void)err;
    json_set_text(request, "name", container->name);
    json_set_text(request, "image", engine->image);
    json_set_text(request, "oci_runtime", engine->runtime);
    json_set(request, "entrypoint",
             json_object_get(json_get(container->process, "args", json_type_array)));
    set_environment(json_ensure_object(request, "env"), container);
    json_set_text(request, "work_dir", json_get_text(container->process, "cwd"));
    config_map_set_user(request, "user", container->process);
    json_set_bool(request, "stdin", true);
    /* Otherwise a forced delete waits 10 s after SIGTERM. */
    json_set_int(request, "stop_timeout", 0);
    json_set_text(json_ensure_object(request, "labels"), IMAGE_LABEL, engine->owner);
    json_set_text(request, "cgroup_parent", engine->cgroup_parent);
    bundle_set_limits(json_ensure_object(request, "resource_limits"), &spec->limits);
    if (spec->capabilities)
        json_set(request, "cap_add", json_texts(spec->capabilities));

    json_object *network = json_ensure_object(request, "netns");
    json_set_text(network, "nsmode", spec->netns_path ? "path" : "none");
    json_set_text(network, "value", spec->netns_path);
    for (size_t i = 0; i < container->spec.mount_count; i++)
        json_push(json_ensure_array(request, "mounts"), describe_mount(&container->mounts[i]));
    return 0;
}

static int create(struct call *call, struct error *err)
{
    return rest_create(call, "/libpod/containers/create", err);
}

static int update(struct call *call, struct error *err)
{
    AUTO_JSON json_object *request = json_object_new_object();

    bundle_set_limits(request, call->limits);
    return rest_call(call, "POST", request, NULL, err, "/libpod/containers/%s/update",
                     call->container->name);
}

/* The service polls for the exit, by default only every 250 ms. */
static int await_exit(struct call *call, struct error *err)
{
    AUTO_JSON json_object *reply = NULL;

    if (rest_call(call, "POST", NULL, &reply, err, "/libpod/containers/%s/wait?interval=2ms",
                  call->container->name) < 0)
        return error_code(err);
    if (!json_object_is_type(reply, json_type_int))
        return error_set(err, EPROTO, "the daemon gave no exit code");
    call->exit_code = json_object_get_int(reply);
    return 0;
}

static int kill_container(struct call *call, struct error *err)
{
    int r = rest_call(call, "POST", NULL, NULL, err, "/libpod/containers/%s/kill?signal=SIGKILL",
                      call->container->name);

    return r < 0 && r != -EBUSY ? r : await_exit(call, err);
}

static int inspect(struct call *call, struct container_status *status, struct error *err)
{
    AUTO_JSON json_object *reply = NULL;

    if (rest_call(call, "GET", NULL, &reply, err, "/libpod/containers/%s/json",
                  call->container->name) < 0)
        return error_code(err);
    const char *runtime = json_get_text(reply, "OCIRuntime");
    rest_read_status(reply, runtime, status);
    return 0;
}

const struct engine_api podman_api = {
    .name = "podman",
    .variable = "CONTAINER_HOST",
    .default_sockets = (const char *const[]){"podman/podman.sock", NULL},
    .how_to_start = "run systemctl start podman.socket",
    .daemon_kind = DAEMON_PODMAN,
    .abilities = CAN_JOIN_NETNS,
    .connect = rest_connect,
    .handshake = handshake,
    .list_runtimes = list_runtimes,
    .resolve_runtime = resolve_runtime,
    .get_image = rest_get_image,
    .config_rows = config_rows,
    .prepare = prepare,
    .steps =
        {
            [OP_CREATE] = create,
            [OP_START] = rest_start,
            [OP_EXEC] = rest_exec,
            [OP_PAUSE] = rest_pause,
            [OP_RESUME] = rest_resume,
            [OP_UPDATE] = update,
            [OP_KILL] = kill_container,
            [OP_WAIT] = await_exit,
            [OP_DELETE] = rest_delete,
            [OP_FORCE_DELETE] = rest_force_delete,
            [OP_BUILD] = rest_build,
            [OP_IMAGE_REMOVE] = rest_remove_image,
        },
    .wrong_runtime_advice =
        ": its service obeys only its own --runtime. Unset CONTAINER_HOST, and rtprobe starts one",
    .builder = "buildah",
    .inspect = inspect,
    .remove = rest_force_delete,
    .end_exec_monitors = podman_end_exec_monitors,
    .sweep = rest_sweep,
};

ENGINE_DRIVER(podman, "Podman, through its service at CONTAINER_HOST");
