/* Finds an engine's daemon, connects to it, describes it in the result and loads the image. */
#include "driver/engine/engine.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/engine/image_pack.h"
#include "host/rootfs.h"
#include "util/cpus.h"
#include "util/message.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/stop.h"
#include "util/text.h"

#define STARTUP_NS (120 * NS_PER_S)
#define IMAGE_NS (1800 * NS_PER_S)

struct call call_new(struct engine *engine, uint64_t timeout_ns, bool heeds_stop)
{
    return (struct call){
        .engine = engine,
        .client = engine->idle_count ? engine->idle[--engine->idle_count] : (struct client){0},
        .deadline = {nsi_clock_now_ns() + timeout_ns, -1, heeds_stop},
    };
}

int call_connect(struct call *call, struct error *err)
{
    return call->client.http || call->client.grpc ? 0 : call->engine->api->connect(call, err);
}

void call_end(struct call *call)
{
    struct engine *engine = call->engine;

    if (!call->client.http && !call->client.grpc)
        return;
    engine->idle = xreallocarray(engine->idle, engine->idle_count + 1, sizeof(*engine->idle));
    engine->idle[engine->idle_count++] = call->client;
    call->client = (struct client){0};
}

void call_emit(void *context, bool is_stdout, const char *bytes, size_t length)
{
    struct call *call = context;

    relay_write(&call->container->relay, &call->deadline, is_stdout, bytes, length);
}

void engine_clear(struct engine *engine)
{
    for (size_t i = 0; i < engine->idle_count; i++) {
        http_close(engine->idle[i].http);
        grpc_close(engine->idle[i].grpc);
    }
    subreaper_stop(&engine->service);
    meter_clear(&engine->meter);
    free(engine->containerd_socket);
    free(engine->idle);
    free(engine->endpoint);
    free(engine->owner);
    free(engine->version);
    free(engine->runtime);
    free(engine->runtime_path);
    free(engine->shim);
    strings_clear(&engine->flags);
    free(engine->missing_image);
    free(engine->sandbox_image);
    free(engine->image);
    free(engine->snapshot);
    free(engine->programs_dir);
    free(engine->build_context);
}

static char *default_endpoint(const struct engine_api *api)
{
    const char *dirs[] = {geteuid() == 0 ? NULL : getenv("XDG_RUNTIME_DIR"), "/run"};

    for (size_t i = 0; i < ARRAY_SIZE(dirs); i++) {
        for (const char *const *name = api->default_sockets; dirs[i] && *name; name++) {
            AUTO_FREE char *path = xasprintf("%s/%s", dirs[i], *name);
            if (access(path, F_OK) == 0)
                return xasprintf("unix://%s", path);
        }
    }
    return xasprintf("unix:///run/%s", api->default_sockets[0]);
}

char *engine_find_endpoint(const struct engine_api *api, const char *cri_endpoint)
{
    const char *given = api == &cri_api && cri_endpoint ? cri_endpoint : getenv(api->variable);

    if (!given || !*given)
        return default_endpoint(api);

    if (!endpoint_path(given))
        return xstrdup(given);
    /* The path must be absolute, since clean-up may run from another working directory. */
    AUTO_FREE char *path = path_absolute(endpoint_path(given));
    return xasprintf("unix://%s", path);
}

int engine_connect(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;

    if (endpoint_path(engine->endpoint)) {
        AUTO_CLOSE int fd = endpoint_connect(engine->endpoint, err);
        if (fd < 0)
            return error_code(err);
        engine->pid = endpoint_peer(fd);
    }
    if (call_connect(call, err) < 0 || engine->api->handshake(call, err) < 0)
        return error_wrap(err, "%s", engine->endpoint);
    return 0;
}

void engine_discover(const struct engine_api *api, struct strings *found)
{
    AUTO_ENGINE struct engine engine = {api, .endpoint = engine_find_endpoint(api, NULL)};
    AUTO_CALL struct call call = call_new(&engine, ENGINE_HANDSHAKE_NS, true);
    AUTO_STRINGS struct strings names = {0};
    struct error err;

    /* Where cri: targets reach the same CRI-O, do not list its handlers twice. */
    AUTO_FREE char *cri_endpoint = engine_find_endpoint(&cri_api, NULL);
    if (api == &crio_api && strcmp(engine.endpoint, cri_endpoint) == 0)
        return;

    int r = engine_connect(&call, &err);
    /* Podman's targets work without its socket, through a service that we start. */
    bool denied = r == -EACCES && !(api == &podman_api && podman_needs_service());
    if (r == -ELIBACC || denied)
        message("%s is left out: %s", api->name, err.message);
    if (r < 0 || api->list_runtimes(&call, &names, &err) < 0)
        return;
    for (size_t i = 0; i < names.count; i++)
        strings_addf(found, "%s:%s", api->name, names.items[i]);
}

char *engine_version(const struct engine_api *api)
{
    AUTO_ENGINE struct engine engine = {api, .endpoint = engine_find_endpoint(api, NULL)};
    AUTO_CALL struct call call = call_new(&engine, ENGINE_HANDSHAKE_NS, true);
    struct error ignored;

    return engine_connect(&call, &ignored) == 0 ? xstrdup(engine.version) : NULL;
}

int engine_lacks_runtime(struct call *call, const char *how, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    call->engine->api->list_runtimes(call, &names, err);
    AUTO_FREE char *known = strings_join(&names, ", ");
    return error_set(err, ENOENT,
                     "%s has no runtime \"%s\" (it has: %s). Use --private-daemon, or %s",
                     call->engine->version, call->engine->runtime, known, how);
}

int engine_check_alive(const struct engine *engine, struct error *err)
{
    return subreaper_check(engine->service.pid ? &engine->service : &engine->daemon.subreaper, err);
}

char *engine_image_name(const struct engine *engine)
{
    return xasprintf("localhost/%s:latest", engine->owner);
}

int engine_connect_when_ready(struct call *call, struct error *err)
{
    struct error last;

    call->deadline.at_ns = nsi_clock_now_ns() + STARTUP_NS;
    while (engine_connect(call, &last) < 0) {
        if (last.code == ELIBACC)
            return error_set(err, ELIBACC, "%s", last.message);
        if (endpoint_sleep(&call->deadline, -1, 20, err) < 0 ||
            engine_check_alive(call->engine, err) < 0)
            return error_set(err, err->code, "%s (%s)", err->message, last.message);
    }
    return 0;
}

static int connect_private_daemon(struct call *call, struct error *err)
{
    if (daemon_start(call->engine, err) < 0 || engine_connect_when_ready(call, err) < 0)
        return error_wrap(err, "--private-daemon");
    return 0;
}

static int connect_podman_service(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;
    const char *runtime = engine->spec->runtime;

    /* Prefer the path, which works even if the runtime is not in Podman's configuration. */
    if (program_find(runtime, &engine->runtime, err) < 0)
        engine->runtime = xstrdup(runtime);
    if (engine_choose_flags(engine, err) < 0 || podman_start_service(engine, err) < 0)
        return error_code(err);
    return engine_connect_when_ready(call, err);
}

static int connect_user_daemon(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;

    if (engine->api == &podman_api && podman_needs_service())
        return connect_podman_service(call, err);
    if (engine->spec->flags.count && engine->api != &containerd_api)
        return error_set(err, EINVAL,
                         "an engine takes a runtime's flags only from its own configuration; "
                         "register a runtime that has them, or use --private-daemon");
    engine->endpoint = engine_find_endpoint(engine->api, engine->settings.cri_endpoint);
    engine->runtime = xstrdup(engine->spec->runtime);
    int r = engine_connect(call, err);
    if (r == -ECONNREFUSED)
        return error_set(err, ECONNREFUSED, "%s; %s, set %s, or use --private-daemon", err->message,
                         engine->api->how_to_start, engine->api->variable);
    return r;
}

/*
 * Records the CPUs that the daemon may use. With socket activation the socket's peer is systemd, so
 * the daemon's CPUs are unknown.
 */
static void record_pinning(const struct engine *engine, json_object *info)
{
    cpu_set_t set;

    if (!engine->pid || process_is_named(engine->pid, "systemd") ||
        sched_getaffinity(engine->pid, sizeof(set), &set) < 0) {
        json_set(info, "daemon_pinned", NULL);
        return;
    }
    AUTO_FREE char *cpus = cpus_format(&set);
    json_set_text(info, "daemon_cpus", cpus);
    json_set_bool(info, "daemon_pinned", CPU_COUNT(&set) < sysconf(_SC_NPROCESSORS_ONLN));
}

/* In a name such as "kata-runc", or with a shim, the runtime that has its own kernel matters. */
static const struct known_runtime *identify(const struct engine *engine)
{
    const char *names[] = {engine->shim, engine->runtime_path};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i] && known_runtime_named(names[i])->own_kernel)
            return known_runtime_named(names[i]);
    return known_runtime_named(engine->spec->runtime);
}

/* The program that knows the runtime's version, or NULL. A shim either calls a runtime or is one.
 */
static char *versioned_program(const struct engine *engine)
{
    struct error ignored;
    char *path;

    if (engine->runtime_path)
        return xstrdup(engine->runtime_path);
    if (!engine->shim || !engine->known->shim)
        return NULL;
    AUTO_FREE char *shim = runtime_shim_program(engine->shim);
    const char *name = engine->known->shim_flags_table ? engine->known->name : shim;
    return name && program_find(name, &path, &ignored) == 0 ? path : NULL;
}

/*
 * The daemon supplied the path, so run it only if the daemon belongs to us or to root. Without
 * --root, crun would create its default state root. A shim has no such flag.
 */
static char *runtime_version(const struct engine *engine)
{
    AUTO_FREE char *path = versioned_program(engine);
    const char *const as_runtime[] = {path, "--root", "/", "--version", NULL};
    const char *const as_shim[] = {path, "--version", NULL};
    const struct program program = {engine->runtime_path ? as_runtime : as_shim,
                                    .timeout_ns = ENGINE_HANDSHAKE_NS, .stoppable = true};
    AUTO_FREE char *process = xasprintf("/proc/%d", engine->pid);
    struct error ignored;
    struct stat status;
    char *output;

    if (!path || stat(process, &status) < 0 || (status.st_uid != 0 && status.st_uid != geteuid()) ||
        program_run(&program, &output, &ignored) < 0)
        return xstrdup(engine->runtime);
    output[strcspn(output, "\n")] = '\0';
    return output;
}

static void describe(const struct engine *engine, struct target *target)
{
    const struct engine_api *api = engine->api;
    AUTO_FREE char *runtime = runtime_version(engine);
    AUTO_FREE char *version = xasprintf("%s, %s", engine->version, runtime);

    for (enum op op = 0; op < OP_COUNT; op++)
        target->ops |= api->steps[op] || op == OP_RUN ? OP_BIT(op) : 0;
    target->missing_image = engine->missing_image;
    target->caveats[OP_BUILD] = api->build_caveat;
    json_set_text(target->info, "builder", api->builder);
    target->cannot[OP_PAUSE] = target->cannot[OP_RESUME] = api->cannot_pause;
    /* An engine calls a runtime's subcommands, but makes these two out of the others. */
    for (enum op op = 0; op < OP_COUNT; op++) {
        if (engine->runtime_path && op != OP_RUN && op != OP_FORCE_DELETE &&
            engine->known->broken_why[op]) {
            target->ops &= ~OP_BIT(op);
            target->cannot[op] = engine->known->broken_why[op];
        }
    }
    target->abilities = CAN_CHANGE_ROOT | CAN_LIMIT | CAN_MOUNT | api->abilities;
    target->uses_systemd = engine->uses_slice;
    target->guest_kernel = engine->known->own_kernel;
    target->known = engine->known;
    /*
     * Give up on container networking if a flag disables the runtime's network. Also give up if the
     * daemon is in another PID namespace, since we refer to a network namespace by a PID.
     */
    if (flags_disable_network(&engine->flags) || !process_shares_namespace(engine->pid, "pid"))
        target->abilities &= ~(unsigned)(CAN_JOIN_NETNS | CAN_BE_PLUGGED_IN);
    if (!endpoint_path(engine->endpoint))
        target->abilities &= ~(unsigned)CAN_MOUNT;

    json_set_text(target->info, "version", version);
    json_set(target->info, "flags", json_texts(strings_argv(&engine->flags)));
    json_set_bool(target->info, "own_kernel", target->guest_kernel);
    json_set_text(target->info, "engine", api->name);
    json_set_text(target->info, "engine_version", engine->version);
    json_set_text(target->info, "runtime_path", engine->runtime_path);
    json_set_bool(target->info, "private_daemon", engine->daemon.subreaper.pid != 0);
    if (!engine->daemon.subreaper.pid && !engine->service.pid)
        json_set_text(target->info, "endpoint", engine->endpoint);
    record_pinning(engine, target->info);
}

int engine_open(struct target *target, struct error *err)
{
    const struct engine_api *api = target->driver->engine_api;
    struct engine *engine = target->data = xcalloc(1, sizeof(*engine));
    bool is_private = target->settings.private_daemon;

    engine->api = api;
    engine->spec = &target->spec;
    engine->settings = target->settings;
    engine->workspace = target->workspace;
    engine->info = target->info;
    if (engine->settings.image_name)
        engine->programs_dir = xasprintf("%s" ROOTFS_BIN, engine->workspace->rootfs);
    engine->owner = xasprintf("%s-%zu", target->workspace->name, target->index);

    if (api == &podman_api && runtime_is_shim(target->spec.runtime))
        return error_set(err, EINVAL, "Podman cannot use a containerd shim; try containerd:%s",
                         target->spec.runtime);

    AUTO_CALL struct call call = call_new(engine, target->settings.timeout_ns, true);
    if ((is_private ? connect_private_daemon : connect_user_daemon)(&call, err) < 0 ||
        api->resolve_runtime(&call, err) < 0)
        return error_code(err);
    engine->known = identify(engine);
    engine_start_meter(engine);
    describe(engine, target);
    return 0;
}

void engine_close(struct target *target)
{
    struct engine *engine = target->data;

    if (!engine)
        return;
    engine_clear(engine);
    daemon_stop(&engine->daemon);
    free(engine);
    target->data = NULL;
}

static int get_image(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;
    const struct workspace *workspace = engine->workspace;

    if (engine->settings.image_name) {
        engine->image = xstrdup(engine->settings.image_name);
        return engine->api->get_image(call, NULL, err);
    }

    AUTO_FREE char *archive = xasprintf("%s/%s.tar", workspace->work_dir, engine->owner);
    engine->image = engine_image_name(engine);
    int r = image_pack(workspace->rootfs, engine->image, engine->owner, archive, err);
    if (r == 0)
        r = engine->api->get_image(call, archive, err);
    unlink(archive);
    return r;
}

int engine_make_ready(struct engine *engine, struct error *err)
{
    if (engine->image)
        return 0;
    if (!engine->daemon.subreaper.pid && !engine->journaled &&
        engine_add_to_journal(engine, err) < 0)
        return error_code(err);
    engine->journaled = true;

    AUTO_CALL struct call call = call_new(engine, IMAGE_NS, true);
    if (call_connect(&call, err) == 0 && get_image(&call, err) == 0)
        return 0;
    AUTO_FREE char *image = engine->image;
    engine->image = NULL;
    return error_wrap(err, "image %s", image ? image : "");
}
