/* What a pod's sandbox needs from the daemon: a network, and the sandbox (pause) image. */
#include <string.h>

#include "driver/container.h"
#include "driver/engine/cri.h"
#include "util/message.h"

static bool network_is_ready(const Cri__Status *status)
{
    for (size_t i = 0; status->status && i < status->status->n_conditions; i++)
        if (strcmp(status->status->conditions[i]->type, "NetworkReady") == 0)
            return status->status->conditions[i]->status;
    return false;
}

/* Only containerd reports its CNI plugins. */
static bool has_cni_plugin(const Cri__Status *status, const char *type)
{
    AUTO_JSON json_object *cni = cri_info(status->info, status->n_info, "cniconfig");
    json_object *networks = json_get(cni, "Networks", json_type_array);

    json_array_foreach (networks, network) {
        json_object *config = json_get(network, "Config", json_type_object);
        json_object *plugins = json_get(config, "Plugins", json_type_array);

        json_array_foreach (plugins, plugin) {
            json_object *settings = json_get(plugin, "Network", json_type_object);

            if (strcmp(json_text_or_empty(settings, "type"), type) == 0)
                return true;
        }
    }
    return false;
}

int cri_choose_network(struct engine *engine, const Cri__Status *status, struct error *err)
{
    const char *asked = engine->settings.cri_network;
    bool ready = network_is_ready(status);

    engine->pod_network = asked ? strcmp(asked, "pod") == 0 : ready;
    if (engine->pod_network && !ready)
        return error_set(err, ENETDOWN, "--cri-network pod: %s has no CNI network that is ready",
                         engine->version);
    if (!asked && ready && has_cni_plugin(status, "calico")) {
        engine->pod_network = false;
        target_add_difference(engine->info,
                              "its pods use the node's network, since Calico serves only pods that "
                              "Kubernetes knows");
    }
    json_set_text(engine->info, "network", engine->pod_network ? "pod" : "node");
    return 0;
}

/* containerd 2 does not report the sandbox image's name, but it pins that image. */
static int find_pinned_image(struct call *call, struct error *err)
{
    AUTO_REPLY Cri__Images *images = NULL;

    if (call_grpc(call, CRI_IMAGES("ListImages"), NULL, &cri__images__descriptor, &images, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < images->n_items; i++)
        if (images->items[i]->pinned)
            return 0;
    return error_set(err, ENOENT, "no image is pinned");
}

int cri_check_sandbox_image(struct call *call, const Cri__Status *status, struct error *err)
{
    struct engine *engine = call->engine;
    AUTO_JSON json_object *config = cri_info(status->info, status->n_info, "config");
    const char *name = json_text_or_empty(config, "sandboxImage");

    if (engine->daemon.subreaper.pid) /* a private daemon uses our own image */
        return 0;
    int r = *name ? cri_call_on_image(call, CRI_IMAGES("ImageStatus"), name, true, err)
                  : find_pinned_image(call, err);
    if (r != -ENOENT)
        return r;
    engine->sandbox_image = *name ? xstrdup(name) : NULL;
    engine->missing_image = xasprintf("the daemon's sandbox image %s",
                                      *name ? name : "(containerd config dump has its name)");
    return 0;
}

/* Pulls the sandbox image in advance, or the daemon would pull it in a timed sandbox_create. */
int cri_pull_sandbox_image(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;

    if (!engine->missing_image)
        return 0;
    if (!engine->sandbox_image) {
        message("%s: the first pod will pull %s, which will stay", engine->spec->label,
                engine->missing_image);
        return 0;
    }
    message("%s: pulling %s, which will stay", engine->spec->label, engine->missing_image);
    if (cri_call_on_image(call, CRI_IMAGES("PullImage"), engine->sandbox_image, false, err) < 0)
        return error_wrap(err, "cannot pull %s (--private-daemon needs no registry)",
                          engine->missing_image);
    return 0;
}
