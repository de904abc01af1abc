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

    if (!shim && kind == DAEMON_CRI && runtime_check_for_runc_shim(runtime, err) < 0)
        return error_code(err);
    return program_find(shim ? shim : runtime, path, err);
}

int engine_runtime_flags(const struct engine *engine, struct strings *flags, struct error *err)
{
    const struct target_spec *spec = engine->spec;
    enum daemon_kind kind = engine->api->daemon_kind;
    bool takes_flags =
        (kind == DAEMON_DOCKER || kind == DAEMON_PODMAN) && !runtime_is_shim(spec->runtime);
    bool names_network = false;

    if (spec->flags.count && !takes_flags)
        return error_set(err, EINVAL, "containerd passes no flags to a runtime or a shim");
    for (size_t i = 0; i < spec->flags.count; i++)
        names_network |= strstr(spec->flags.items[i], "-network") != NULL;

    /* The container has no network, and gVisor would still set up a stack for it. */
    if (takes_flags && strstr(basename(spec->runtime), "runsc") && !names_network)
        strings_add(flags, "--network=none");
    strings_add_all(flags, strings_argv(&spec->flags));
    json_set(engine->info, "flags", json_texts(strings_argv(flags)));
    return 0;
}

int engine_start_daemon(struct engine *engine, struct error *err)
{
    bool is_shim = runtime_is_shim(engine->spec->runtime);
    AUTO_FREE char *image = engine_image_name(engine);
    AUTO_STRINGS struct strings flags = {0};
    AUTO_FREE char *path = NULL;

    if (find_program(engine, &path, err) < 0 || engine_runtime_flags(engine, &flags, err) < 0)
        return error_code(err);
    engine->runtime = name_to_register(engine->api->daemon_kind, engine->spec->runtime);

    const struct daemon_spec spec = {
        .kind = engine->api->daemon_kind,
        .name = engine->owner,
        .runtime_name = engine->runtime,
        .runtime_path = is_shim ? NULL : path,
        .shim = is_shim ? engine->spec->runtime : NULL,
        .flags = &flags,
        .pod_image = image,
        .cpus = engine->settings.cpus,
    };
    if (daemon_start(&engine->daemon, engine->workspace, &spec, err) < 0)
        return error_code(err);
    engine->endpoint = xasprintf("unix://%s", engine->daemon.socket);
    return 0;
}
