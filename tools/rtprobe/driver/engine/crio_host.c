/* What is special about CRI-O: how it describes its handlers, and how an image gets into it. */
#include <string.h>

#include "driver/engine/cri.h"
#include "util/program.h"
#include "util/text.h"

#define IMAGES_SUFFIX "-images"
#define IMPORT_NS (600 * NS_PER_S)

bool cri_is_crio(const struct engine *engine)
{
    return text_starts_with(engine->version, "cri-o ");
}

void crio_read_handler(struct engine *engine, json_object *config)
{
    json_object *settings = json_get(config, "crio", json_type_object);
    json_object *handler = json_get(json_get(settings, "Runtimes", json_type_object),
                                    engine->runtime, json_type_object);
    const char *path = json_text_or_empty(handler, "RuntimePath");
    const char *manager = json_get_text(settings, "CgroupManagerName");

    if (strcmp(json_text_or_empty(handler, "RuntimeType"), "vm") == 0)
        engine->shim = runtime_shim_of_program(basename(path));
    else if (*path)
        engine->runtime_path = xstrdup(path);
    json_set_text(engine->info, "shim", engine->shim);
    json_set_text(engine->info, "cgroup_driver", manager);
    /* An older CRI-O reports no configuration, and then chooses the pod's cgroup itself. */
    if (manager)
        engine_choose_cgroup_parent(engine, strcmp(manager, "systemd") == 0);
}

char *crio_handler_advice(const char *name)
{
    const struct known_runtime *known = known_runtime_named(name);
    AUTO_FREE char *shim = runtime_shim_program(known->shim ? known->shim : name);
    AUTO_FREE char *path = runtime_likely_path(shim ? shim : name);
    AUTO_FREE char *more =
        known->shim_crio_setting
            ? xasprintf(". That needs CRI-O %s or later. Also set runtime_config_path to a file "
                        "with the line %s, and with the flag %s in its table [%s]",
                        known->shim_first_crio, known->shim_crio_setting, known->shim_crio_flag,
                        known->shim_flags_table)
            : xstrdup("");

    return xasprintf("add [crio.runtime.runtimes.%s] with runtime_path = \"%s\"%s to a file in "
                     "/etc/crio/crio.conf.d and restart CRI-O%s",
                     basename(name), path, shim ? " and runtime_type = \"vm\"" : "", more);
}

int crio_check_handler(const struct engine *engine, struct error *err)
{
    const char *first = engine->shim ? known_runtime_named(engine->shim)->shim_first_crio : NULL;

    if (first && strverscmp(engine->version + strlen("cri-o "), first) < 0)
        return error_set(err, EINVAL, "%s cannot start %s; that needs CRI-O %s or later",
                         engine->version, engine->shim, first);
    return engine->runtime_path ? runtime_check_conmon(engine->runtime_path, err) : 0;
}

/* CRI-O's own status of a pod has no handler, but the pod's config.json has. */
const char *crio_pod_handler(json_object *info)
{
    json_object *spec = json_get(info, "runtimeSpec", json_type_object);

    return json_text_or_empty(json_get(spec, "annotations", json_type_object),
                              "io.kubernetes.cri-o.RuntimeHandler");
}

/* CRI-O reports its image store as ROOT/DRIVER-images. The caller frees `root` and `driver`. */
static int find_store(struct call *call, char **root, char **driver, struct error *err)
{
    AUTO_REPLY Cri__ImageFs *reply = NULL;

    if (call_grpc(call, CRI_IMAGES("ImageFsInfo"), NULL, &cri__image_fs__descriptor, &reply, err) <
        0)
        return error_code(err);
    const char *path = reply->n_items && reply->items[0]->id ? reply->items[0]->id->name : "";
    if (*path != '/' || !text_ends_with(path, IMAGES_SUFFIX))
        return error_set(err, EPROTO, "CRI-O does not say where it keeps images");
    const char *last = basename(path);
    *root = xstrndup(path, (size_t)(last - 1 - path));
    *driver = xstrndup(last, strlen(last) - strlen(IMAGES_SUFFIX));
    return 0;
}

int crio_import(struct call *call, const char *archive, struct error *err)
{
    const struct engine *engine = call->engine;
    AUTO_STRINGS struct strings argv = {0};
    AUTO_FREE char *skopeo = NULL;
    AUTO_FREE char *root = NULL;
    AUTO_FREE char *driver = NULL;

    if (program_require("skopeo", "skopeo", &skopeo, err) < 0)
        return error_wrap(err, "CRI has no call that imports an image, so either --image must name "
                               "one that CRI-O has, or skopeo must copy ours");
    if (find_store(call, &root, &driver, err) < 0)
        return error_code(err);

    /* The archive is our own, so it needs no signature. */
    strings_add_all(&argv, (const char *const[]){skopeo, "--insecure-policy", "--tmpdir",
                                                 engine->workspace->work_dir, "copy", NULL});
    strings_addf(&argv, "docker-archive:%s", archive);
    /* The store's locks are in its root, so the directory for run-time state can be ours. */
    strings_addf(&argv, "containers-storage:[%s@%s+%s/%s.storage%s]%s", driver, root,
                 engine->workspace->work_dir, engine->owner,
                 strcmp(driver, "overlay") == 0 ? ":overlay.skip_mount_home=true" : "",
                 engine->image);
    /* Not stoppable: a killed skopeo would leave an incomplete layer in the store. */
    return program_run(&(struct program){strings_argv(&argv), .timeout_ns = IMPORT_NS}, NULL, err);
}
