/* --private-daemon: from a target to a running engine that has its runtime. */
#include <ctype.h>
#include <string.h>

#include "driver/engine/engine.h"
#include "util/program.h"
#include "util/text.h"

/* One word that every engine's configuration takes. dockerd keeps "runc" for itself. */
static char *name_to_register(enum daemon_kind kind, const char *runtime)
{
    bool is_shim = runtime_is_shim(runtime);

    if (kind == DAEMON_CONTAINERD || (kind != DAEMON_CRI && is_shim))
        return xstrdup(runtime);
    char *name = xasprintf("%s%s", kind == DAEMON_DOCKER ? "rtprobe-" : "", basename(runtime));
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '-';
    return name;
}

static int find_program(const struct engine *engine, char **path, struct error *err)
{
    const char *runtime = engine->spec->runtime;
    enum daemon_kind kind = engine->api->daemon_kind;
    AUTO_FREE char *shim = runtime_shim_program(runtime);

    if (!shim && kind == DAEMON_CRI && runtime_check_generic_shim(runtime, err) < 0)
        return error_code(err);
    return program_find(shim ? shim : runtime, path, err);
}

int engine_choose_flags(struct engine *engine, struct error *err)
{
    const struct target_spec *spec = engine->spec;
    enum daemon_kind kind = engine->api->daemon_kind;
    bool takes_flags =
        (kind == DAEMON_DOCKER || kind == DAEMON_PODMAN) && !runtime_is_shim(spec->runtime);
    const char *no_network = known_runtime_named(spec->runtime)->no_network_flag;

    if (spec->flags.count && !takes_flags)
        return error_set(err, EINVAL, "containerd passes no flags to a runtime or a shim");

    /* The container has no network, but the runtime would still set up its own stack. */
    if (takes_flags && no_network && !flags_mention(&spec->flags, no_network))
        strings_add(&engine->flags, no_network);
    strings_add_all(&engine->flags, strings_argv(&spec->flags));
    return 0;
}

int engine_start_daemon(struct engine *engine, struct error *err)
{
    bool is_shim = runtime_is_shim(engine->spec->runtime);
    AUTO_FREE char *image = engine_image_name(engine);
    AUTO_FREE char *path = NULL;

    if (find_program(engine, &path, err) < 0 || engine_choose_flags(engine, err) < 0)
        return error_code(err);
    engine->runtime = name_to_register(engine->api->daemon_kind, engine->spec->runtime);

    const struct daemon_spec spec = {
        .kind = engine->api->daemon_kind,
        .name = engine->owner,
        .runtime_name = engine->runtime,
        .runtime_path = is_shim ? NULL : path,
        .shim = is_shim ? engine->spec->runtime : NULL,
        .flags = &engine->flags,
        .pod_image = image,
        .cpus = engine->settings.cpus,
    };
    if (daemon_start(&engine->daemon, engine->workspace, &spec, err) < 0)
        return error_code(err);
    engine->endpoint = xasprintf("unix://%s", engine->daemon.socket);
    return 0;
}
