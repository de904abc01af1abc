/* The driver for Docker's Engine API. rest.c has the calls that it shares with Podman. */
#include <string.h>

#include "driver/engine/image_pack.h"
#include "driver/engine/rest.h"
#include "util/program.h"

/* API 1.42 came with Docker 23, the first that accepts the name of an unregistered shim. */
static bool takes_shims(const struct engine *engine)
{
    return strtol(engine->prefix + strlen("/v1."), NULL, 10) >= 42;
}

static int list_runtimes(struct call *call, struct strings *names, struct error *err)
{
    return rest_list_runtimes(call, false, names, err);
}

static int resolve_runtime(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;
    bool registered;

    if (rest_resolve_runtime(call, &registered, err) < 0)
        return error_code(err);
    if (!registered && runtime_is_shim(engine->runtime))
        engine->shim = xstrdup(engine->runtime);
    if (registered || (runtime_is_shim(engine->runtime) && takes_shims(engine)))
        return 0;
    if (runtime_is_shim(engine->runtime))
        return error_set(err, ENOENT, "%s cannot use the shim %s; that needs Docker 23 or later",
                         engine->version, engine->runtime);

    AUTO_FREE char *path = runtime_likely_path(engine->runtime);
    const char *shim = program_exists(path) ? NULL : known_runtime_named(engine->runtime)->shim;
    AUTO_FREE char *how =
        xasprintf("add \"runtimes\": {\"%s\": {\"%s\": \"%s\"}} to "
                  "/etc/docker/daemon.json and reload dockerd",
                  basename(engine->runtime), shim ? "runtimeType" : "path", shim ? shim : path);
    return engine_lacks_runtime(call, how, err);
}

static void set_limits(json_object *host, const struct limits *limits)
{
    const struct {
        const char *key;
        int64_t value;
    } rows[] = {
        {"CpuQuota", limits->cpu_quota_us}, {"CpuPeriod", limits->cpu_period_us},
        {"Memory", limits->memory_bytes},   {"MemorySwap", limits->memory_and_swap_bytes},
        {"PidsLimit", limits->pids},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (rows[i].value)
            json_set_int(host, rows[i].key, rows[i].value);
    json_set_text(host, "CpusetCpus", limits->cpus);
}

static void add_mount(json_object *host, const struct mount_spec *mount)
{
    if (!mount->source) {
        AUTO_FREE char *size = xasprintf(",size=%llu", (unsigned long long)mount->size_bytes);
        AUTO_FREE char *options =
            xasprintf("exec,%s%s", mount->read_only ? "ro" : "rw", mount->size_bytes ? size : "");
        json_set_text(json_ensure_object(host, "Tmpfs"), mount->destination, options);
        return;
    }

    json_object *bind = json_push(json_ensure_array(host, "Mounts"), json_object_new_object());
    json_set_text(bind, "Type", "bind");
    json_set_text(bind, "Source", mount->source);
    json_set_text(bind, "Target", mount->destination);
    json_set_bool(bind, "ReadOnly", mount->read_only);
}

static bool as_ulimits(json_object *config, json_object *rlimits, json_object **converted)
{
    (void)config;
    *converted = json_object_new_array();
    json_array_foreach (rlimits, rlimit) {
        json_object *ulimit = json_push(*converted, json_object_new_object());
        AUTO_FREE char *name = config_rlimit_name(rlimit);

        json_set_text(ulimit, "Name", name);
        json_set_int(ulimit, "Soft", json_get_int(rlimit, "soft"));
        json_set_int(ulimit, "Hard", json_get_int(rlimit, "hard"));
    }
    return true;
}

static bool as_privileges_option(json_object *config, json_object *value, json_object **converted)
{
    (void)config;
    *converted = json_text(json_object_get_boolean(value) ? "no-new-privileges=true"
                                                          : "no-new-privileges=false");
    return true;
}

/* Docker's profiles have a format of their own, so a filter can only be removed. */
static bool as_seccomp_option(json_object *config, json_object *value, json_object **converted)
{
    (void)config;
    *converted = value ? NULL : json_text("seccomp=unconfined");
    return !value;
}

static const struct config_row config_rows[] = {
    {"hostname", "Hostname"},
    {"domainname", "Domainname"},
    {"root.readonly", "HostConfig.ReadonlyRootfs"},
    {"process.user.additionalGids", "HostConfig.GroupAdd", config_as_texts},
    {"process.rlimits", "HostConfig.Ulimits", as_ulimits},
    {"process.oomScoreAdj", "HostConfig.OomScoreAdj"},
    {"process.noNewPrivileges", "HostConfig.SecurityOpt", as_privileges_option,
     .adds_to_key = true},
    CAPABILITY_ROWS("HostConfig.CapAdd", "HostConfig.CapDrop"),
    {"linux.seccomp", "HostConfig.SecurityOpt", as_seccomp_option, .adds_to_key = true},
    {"linux.sysctl", "HostConfig.Sysctls"},
    {"linux.maskedPaths", "HostConfig.MaskedPaths", config_as_texts},
    {"linux.readonlyPaths", "HostConfig.ReadonlyPaths", config_as_texts},
    {"linux.resources.cpu.shares", "HostConfig.CpuShares"},
    {"linux.resources.cpu.mems", "HostConfig.CpusetMems"},
    {"linux.resources.memory.reservation", "HostConfig.MemoryReservation"},
    {0},
};

static int prepare(struct engine_container *container, struct error *err)
{
    const struct container_spec *spec = &container->spec;
    const struct engine *engine = container->engine;
    json_object *request = container->request = json_object_new_object();
    json_object *process = container->process;

    (void)err;
    json_set_text(request, "Image", engine->image);
    json_set(request, "Entrypoint", json_object_get(json_get(process, "args", json_type_array)));
    json_set(request, "Env", json_object_get(json_get(process, "env", json_type_array)));
    json_set_text(request, "WorkingDir", json_get_text(process, "cwd"));
    config_map_set_user(request, "User", process);
    json_set_bool(request, "OpenStdin", true);
    json_set_bool(request, "StdinOnce", true);
    json_set_text(json_ensure_object(request, "Labels"), IMAGE_LABEL, engine->owner);
    json_push(json_ensure_array(json_ensure_object(request, "Healthcheck"), "Test"),
              json_text("NONE"));

    json_object *host = json_ensure_object(request, "HostConfig");
    json_set_text(host, "Runtime", engine->runtime);
    json_set_text(host, "NetworkMode", "none");
    json_set_text(host, "CgroupParent", engine->cgroup_parent);
    if (engine->shim && engine->known->shim_needs_sandbox)
        json_set_text(json_ensure_object(host, "Annotations"), SANDBOX_ANNOTATION, "sandbox");
    if (spec->capabilities)
        json_set(host, "CapAdd", json_texts(spec->capabilities));
    set_limits(host, &spec->limits);
    for (size_t i = 0; i < container->spec.mount_count; i++)
        add_mount(host, &container->mounts[i]);
    return 0;
}

static int create(struct call *call, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/containers/create?name=%s", call->container->name);

    return rest_create(call, path, err);
}

static int update(struct call *call, struct error *err)
{
    AUTO_JSON json_object *request = json_object_new_object();

    set_limits(request, call->limits);
    return rest_call(call, "POST", request, NULL, err, "/containers/%s/update",
                     call->container->name);
}

static int await_exit(struct call *call, struct error *err)
{
    AUTO_JSON json_object *reply = NULL;

    if (rest_call(call, "POST", NULL, &reply, err, "/containers/%s/wait", call->container->name) <
        0)
        return error_code(err);

    const char *failure = json_get_text(json_get(reply, "Error", json_type_object), "Message");
    json_object *code = json_get(reply, "StatusCode", json_type_int);
    if (!code || (failure && *failure))
        return error_set(err, EREMOTEIO, "%s", failure ? failure : "the daemon gave no exit code");
    call->exit_code = json_object_get_int(code);
    return 0;
}

/*
 * For SIGKILL the daemon answers once the container has stopped. -EBUSY means that it had already
 * stopped.
 */
static int kill_container(struct call *call, struct error *err)
{
    int r = rest_call(call, "POST", NULL, NULL, err, "/containers/%s/kill?signal=SIGKILL",
                      call->container->name);

    return r == -EBUSY ? 0 : r;
}

static int inspect(struct call *call, struct container_status *status, struct error *err)
{
    AUTO_JSON json_object *reply = NULL;

    if (rest_call(call, "GET", NULL, &reply, err, "/containers/%s/json", call->container->name) < 0)
        return error_code(err);
    const char *runtime = json_get_text(json_get(reply, "HostConfig", json_type_object), "Runtime");
    rest_read_status(reply, runtime, status);
    return 0;
}

const struct engine_api docker_api = {
    .name = "docker",
    .variable = "DOCKER_HOST",
    .default_sockets = (const char *const[]){"docker.sock", NULL},
    .how_to_start = "start dockerd",
    .daemon_kind = DAEMON_DOCKER,
    .abilities = CAN_BE_PLUGGED_IN,
    .connect = rest_connect,
    .handshake = rest_handshake,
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
    /* BuildKit would leave a build cache, which has no labels to remove it by. */
    .builder = "classic",
    .build_caveat = "lifecycle.build times Docker's classic builder, and not BuildKit, which "
                    "docker build uses since Docker 23",
    .inspect = inspect,
    .remove = rest_force_delete,
    .sweep = rest_sweep,
};

ENGINE_DRIVER(docker, "Docker, through the Engine API at DOCKER_HOST");
