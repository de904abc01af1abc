/* Reads a container's name, image and engine from the engine's own files. */
#include <string.h>

#include "check/discovery.h"
#include "util/text.h"

static void keep(char **field, const char *text)
{
    if (!*field && text && *text)
        *field = xstrdup(text);
}

/*
 * Returns a member of the container's OCI config. Uses the copy in the state file (`excerpt`) if
 * there is one, because parsing config.json is slow.
 */
static json_object *configured(struct found_container *container, const char *key, json_type type)
{
    return json_get(container->excerpt ? container->excerpt : found_config(container), key, type);
}

/*
 * Finds Docker's directory for the container, from which Docker binds files such as /etc/hostname.
 * This works with any data root. The caller frees the result.
 */
static char *docker_dir(struct found_container *container)
{
    json_object *mounts = configured(container, "mounts", json_type_array);
    AUTO_FREE char *ending = xasprintf("/containers/%s/", container->id);

    json_array_foreach (mounts, mount) {
        const char *source = json_get_text(mount, "source");
        const char *at = source ? strstr(source, ending) : NULL;

        if (at)
            return xstrndup(source, (size_t)(at - source) + strlen(ending));
    }
    /* A container that shares another's network mounts the other container's files. */
    json_array_foreach (mounts, mount) {
        const char *source = json_get_text(mount, "source");
        const char *at = source ? strstr(source, "/containers/") : NULL;

        if (at && text_ends_with(source, "/hostname"))
            return xasprintf("%.*s%s", (int)(at - source), source, ending);
    }
    return xasprintf("/var/lib/docker%s", ending);
}

static void name_from_docker(struct found_container *container)
{
    AUTO_FREE char *dir = docker_dir(container);
    AUTO_FREE char *path = xasprintf("%sconfig.v2.json", dir);
    AUTO_JSON json_object *stored = NULL;
    struct error ignored;

    if (state_read_json(path, &stored, &ignored) < 0)
        return;
    const char *name = json_get_text(stored, "Name");
    container->engine = "docker";
    container->ports = json_object_get(
        json_get(json_get(stored, "NetworkSettings", json_type_object), "Ports", json_type_object));
    keep(&container->name, name ? name + (*name == '/') : NULL);
    keep(&container->image, json_get_text(json_get(stored, "Config", json_type_object), "Image"));
}

static json_object *read_store(struct discovery *discovery, const char *path)
{
    json_object *list = NULL;
    struct error ignored;

    if (!discovery->stores)
        discovery->stores = json_object_new_object();
    if (json_object_object_get_ex(discovery->stores, path, &list))
        return list;
    state_read_json(path, &list, &ignored);
    return json_set(discovery->stores, path, list);
}

static void name_from_entry(struct found_container *container, json_object *entry)
{
    json_object *names = json_get(entry, "names", json_type_array);
    const char *text = json_get_text(entry, "metadata");
    AUTO_JSON json_object *metadata = NULL;
    struct error ignored;

    if (!container->engine)
        container->engine = "podman";
    if (json_length(names))
        keep(&container->name, json_object_get_string(json_object_array_get_idx(names, 0)));
    if (text && json_parse(text, strlen(text), &metadata, &ignored) == 0)
        keep(&container->image, json_get_text(metadata, "image-name"));
}

char *found_store(const struct found_container *container)
{
    AUTO_FREE char *ending = xasprintf("/%s/userdata", container->id);

    if (!container->bundle || !text_ends_with(container->bundle, ending))
        return NULL;
    return xstrndup(container->bundle, strlen(container->bundle) - strlen(ending));
}

static void name_from_storage(struct discovery *discovery, struct found_container *container)
{
    static const char *const files[] = {"containers.json", "volatile-containers.json"};
    AUTO_FREE char *store = found_store(container);

    for (size_t i = 0; store && i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", store, files[i]);
        json_object *list = read_store(discovery, path);

        json_array_foreach (list, entry) {
            const char *id = json_get_text(entry, "id");

            if (id && strcmp(id, container->id) == 0)
                name_from_entry(container, entry);
        }
    }
}

/* A Kubernetes container is named POD/CONTAINER, and the pod's sandbox is named POD. */
static void name_from_annotations(struct found_container *container)
{
    static const struct {
        const char *engine, *pod, *name, *image;
    } keys[] = {
        {"containerd", "io.kubernetes.cri.sandbox-name", "io.kubernetes.cri.container-name",
         "io.kubernetes.cri.image-name"},
        {"cri-o", "io.kubernetes.pod.name", "io.kubernetes.container.name",
         "io.kubernetes.cri-o.ImageName"},
        {"containerd", "", "nerdctl/name", ""},
    };
    json_object *annotations = configured(container, "annotations", json_type_object);

    for (size_t i = 0; i < ARRAY_SIZE(keys) && !container->name; i++) {
        const char *pod = json_get_text(annotations, keys[i].pod);
        const char *name = json_get_text(annotations, keys[i].name);

        if (!pod && !name)
            continue;
        container->engine = keys[i].engine;
        container->name = pod && name && strcmp(name, "POD") != 0 ? xasprintf("%s/%s", pod, name)
                                                                  : xstrdup(pod ? pod : name);
        keep(&container->image, json_get_text(annotations, keys[i].image));
    }
}

void discovery_name(struct discovery *discovery, struct found_container *container)
{
    if (container->named)
        return;
    container->named = true;
    name_from_annotations(container);
    name_from_storage(discovery, container);
    if (!container->engine && strlen(container->id) == 64)
        name_from_docker(container);
    if (!container->engine && container->bundle && strstr(container->bundle, "/io.containerd."))
        container->engine = "containerd";
    if (!container->engine && container->cgroup_engine != NSI_ENGINE_UNKNOWN)
        container->engine = nsi_engine_name(container->cgroup_engine);
}

/*
 * Runs in parallel. The cache of Podman's and CRI-O's containers.json is not thread-safe. So for a
 * container of those engines this only parses the config, and the caller names the container
 * afterwards.
 */
static int name_or_prepare(size_t index, void *discovery)
{
    struct found_container *container = ((struct discovery *)discovery)->items[index];
    AUTO_FREE char *store = found_store(container);

    if (!container->running || !container->listed)
        return 0;
    if (store)
        configured(container, "annotations", json_type_object);
    else
        discovery_name(discovery, container);
    return 0;
}

void discovery_name_all(struct discovery *discovery)
{
    if (discovery->named)
        return;
    discovery->named = true;
    for_each_container(discovery->count, name_or_prepare, discovery);
    for (size_t i = 0; i < discovery->count; i++)
        if (discovery->items[i]->running && discovery->items[i]->listed)
            discovery_name(discovery, discovery->items[i]);
}
