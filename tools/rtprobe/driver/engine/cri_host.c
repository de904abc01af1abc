/* The CRI calls that concern no single container: the daemon, its handlers and its images. */
#include <string.h>

#include "driver/engine/containerd_store.h"
#include "driver/engine/cri.h"
#include "util/message.h"
#include "util/text.h"

#define IMPORT_POLLS 3000
#define IMPORT_POLL_MS 10
#define CRI_PLUGIN "io.containerd.cri.v1.runtime"
#define OLD_CRI_PLUGIN "io.containerd.grpc.v1.cri"

int cri_connect(struct call *call, struct error *err)
{
    if (grpc_open(call->engine->endpoint, NULL, &call->client.grpc, err) < 0)
        return error_code(err);

    int r = call_grpc(call, CRI("Version"), NULL, NULL, NULL, err);
    if (r == -EOPNOTSUPP)
        return error_set(err, EPROTO,
                         "it does not serve CRI v1; is \"cri\" among containerd's "
                         "disabled_plugins?");
    return r;
}

int cri_handshake(struct call *call, struct error *err)
{
    AUTO_REPLY Cri__Version *version = NULL;

    if (call_grpc(call, CRI("Version"), NULL, &cri__version__descriptor, &version, err) < 0)
        return error_code(err);
    call->engine->version = xasprintf("%s %s", version->runtime_name, version->runtime_version);
    return 0;
}

static bool is_containerd(const struct engine *engine)
{
    return text_starts_with(engine->version, "containerd ");
}

json_object *cri_info(Cri__Pair *const *info, size_t count, const char *key)
{
    json_object *value = NULL;
    struct error ignored;

    for (size_t i = 0; i < count && !value; i++)
        if (strcmp(info[i]->key, key) == 0)
            json_parse(info[i]->value, strlen(info[i]->value), &value, &ignored);
    return value;
}

static int get_status(struct call *call, Cri__Status **status, struct error *err)
{
    Cri__StatusRequest request = CRI__STATUS_REQUEST__INIT;

    request.verbose = true;
    return call_grpc(call, CRI("Status"), &request, &cri__status__descriptor, status, err);
}

static json_object *configured_handlers(json_object *config)
{
    return json_get(json_get(config, "containerd", json_type_object), "runtimes", json_type_object);
}

/* CRI lists handlers since Kubernetes 1.30. Before that, read containerd's configuration. */
static void name_handlers(const Cri__Status *status, struct strings *names)
{
    AUTO_JSON json_object *config = cri_info(status->info, status->n_info, "config");
    json_object *handlers = configured_handlers(config);

    for (size_t i = 0; i < status->n_handlers; i++)
        if (*status->handlers[i]->name)
            strings_add(names, status->handlers[i]->name);
    if (names->count || !handlers)
        return;
    json_object_object_foreach(handlers, name, handler)
    {
        (void)handler;
        strings_add(names, name);
    }
}

int cri_list_handlers(struct call *call, struct strings *names, struct error *err)
{
    AUTO_REPLY Cri__Status *status = NULL;

    if (get_status(call, &status, err) < 0)
        return error_code(err);
    name_handlers(status, names);
    return 0;
}

/* Every handler must use the same cgroup driver, so a new one follows the default handler. */
static bool default_handler_uses_systemd(json_object *config)
{
    const char *name =
        json_text_or_empty(json_get(config, "containerd", json_type_object), "defaultRuntimeName");
    json_object *handler = json_get(configured_handlers(config), name, json_type_object);

    return json_get_bool(json_get(handler, "options", json_type_object), "SystemdCgroup");
}

/* containerd 2 renamed the plugin, but still reads a file of version 2 by the old name. */
static char *containerd_handler_advice(const struct engine *engine, const Cri__Status *status)
{
    AUTO_JSON json_object *config = cri_info(status->info, status->n_info, "config");
    const char *name = engine->runtime, *handler = basename(name);
    const char *quote = strchr(handler, '.') ? "\"" : ""; /* a dot would split the TOML key */
    const char *shim = runtime_is_shim(name) ? name : known_runtime_named(name)->shim;
    const char *version = engine->version + strlen("containerd ");
    bool renamed = strtol(version + (*version == 'v'), NULL, 10) >= 2;
    AUTO_FREE char *path = runtime_likely_path(name);
    AUTO_FREE char *settings =
        shim ? xasprintf("runtime_type = \"%s\"", shim)
             : xasprintf(
                   "runtime_type = \"" GENERIC_SHIM "\" and options.BinaryName = \"%s\"%s", path,
                   default_handler_uses_systemd(config) ? " and options.SystemdCgroup = true" : "");

    return xasprintf(
        "add [plugins.\"%s\".containerd.runtimes.%s%s%s] with %s to "
        "/etc/containerd/config.toml%s and restart containerd",
        renamed ? CRI_PLUGIN : OLD_CRI_PLUGIN, quote, handler, quote, settings,
        renamed
            ? " (if that file has version = 2, write \"" OLD_CRI_PLUGIN "\" as the plugin)"
            : " (a list of runtimes there replaces the built-in one, so it must also have runc)");
}

static int lacks_handler(struct call *call, const Cri__Status *status, struct error *err)
{
    AUTO_FREE char *how = is_containerd(call->engine)
                              ? containerd_handler_advice(call->engine, status)
                              : crio_handler_advice(call->engine->runtime);

    return engine_lacks_runtime(call, how, err);
}

static int read_handler(struct engine *engine, const Cri__Status *status, struct error *err)
{
    AUTO_JSON json_object *config = cri_info(status->info, status->n_info, "config");
    json_object *handler = json_get(configured_handlers(config), engine->runtime, json_type_object);
    json_object *options = json_get(handler, "options", json_type_object);
    const char *shim = json_get_text(handler, "runtimeType");
    const char *program = json_get_text(options, "BinaryName");

    free(engine->shim); /* a private daemon has set it, and now reports it */
    engine->shim = shim ? xstrdup(shim) : NULL;
    if (cri_is_crio(engine))
        crio_read_handler(engine, config);
    if (!shim)
        return cri_is_crio(engine) ? crio_check_handler(engine, err) : 0;
    json_set_text(engine->info, "shim", shim);
    bool systemd = json_object_get_boolean(json_get(options, "SystemdCgroup", json_type_boolean));
    engine_choose_cgroup_parent(engine, systemd);
    if (systemd && !engine->cgroup_parent)
        engine->cgroup_parent = "system.slice";
    if (!shim_is_generic(shim))
        return 0;
    engine->runtime_path = xstrdup(program && *program ? program : GENERIC_SHIM_DEFAULT_RUNTIME);
    return runtime_check_generic_shim(engine->runtime_path, err);
}

int cri_resolve_runtime(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;
    AUTO_REPLY Cri__Status *status = NULL;
    AUTO_STRINGS struct strings names = {0};

    if (engine->api == &crio_api && !cri_is_crio(engine))
        return error_set(err, EPROTO, "%s is %s, and not CRI-O", engine->endpoint, engine->version);
    if (get_status(call, &status, err) < 0)
        return error_code(err);
    name_handlers(status, &names);
    if (names.count && !strings_contain(&names, engine->runtime))
        return lacks_handler(call, status, err);

    if (cri_choose_network(engine, status, err) < 0 ||
        cri_check_sandbox_image(call, status, err) < 0)
        return error_code(err);
    return read_handler(engine, status, err);
}

int cri_call_on_image(struct call *call, const char *method, const char *name, bool must_exist,
                      struct error *err)
{
    Cri__ImageRequest request = CRI__IMAGE_REQUEST__INIT;
    Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
    AUTO_REPLY Cri__ImageStatus *status = NULL;

    image.name = image.user_specified_name = grpc_text(name);
    request.image = &image;
    int r = call_grpc(call, method, &request, must_exist ? &cri__image_status__descriptor : NULL,
                      &status, err);
    return r == 0 && must_exist && !status->image
               ? error_set(err, ENOENT, "CRI does not list the image")
               : r;
}

int cri_get_image(struct call *call, const char *archive, struct error *err)
{
    const struct engine *engine = call->engine;

    if (cri_pull_sandbox_image(call, err) < 0)
        return error_code(err);
    if (!archive) {
        int r = cri_call_on_image(call, CRI_IMAGES("ImageStatus"), engine->image, true, err);
        if (r != -ENOENT)
            return r;
        message("%s: pulling %s, which will stay", engine->spec->label, engine->image);
        return cri_call_on_image(call, CRI_IMAGES("PullImage"), engine->image, false, err);
    }

    if (cri_is_crio(engine))
        return crio_import(call, archive, err);
    if (!is_containerd(engine))
        return error_set(err, EINVAL,
                         "CRI has no call that imports an image; give --image a name that %s has "
                         "or can pull",
                         engine->version);
    if (store_import(engine, "k8s.io", archive, err) < 0)
        return error_code(err);

    /* The CRI plugin learns of the image by an event, a little later. */
    int r = -ENOENT;
    for (int i = 0; r == -ENOENT && i < IMPORT_POLLS; i++)
        if ((r = endpoint_sleep(&call->deadline, -1, IMPORT_POLL_MS, err)) == 0)
            r = cri_call_on_image(call, CRI_IMAGES("ImageStatus"), engine->image, true, err);
    return r;
}

/*
 * This cannot remove a user's image: the image ID is a hash of a configuration that contains our
 * label.
 */
int cri_remove_image(struct call *call, struct error *err)
{
    AUTO_FREE char *name = engine_image_name(call->engine);

    return unless_missing(cri_call_on_image(call, CRI_IMAGES("RemoveImage"), name, false, err));
}
