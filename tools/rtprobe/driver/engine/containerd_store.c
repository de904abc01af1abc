#include "driver/engine/containerd_store.h"

#include <string.h>
#include <unistd.h>

#include "ctrd.pb-c.h"
#include "driver/engine/image_pack.h"
#include "util/message.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/text.h"

#define DOCKER_HUB "docker.io/"

/*
 * Without this, ctr obeys $CONTAINERD_SNAPSHOTTER, and we would neither find nor remove the
 * snapshots that it makes.
 */
static const char snapshotter_flag[] = "--snapshotter=" SNAPSHOTTER;

/*
 * containerd leaves unpacking and pulling to its clients, so we run ctr, untimed. A killed ctr
 * leaves its lease behind, so Ctrl-C kills ctr only if it is working in our own containerd
 * namespace, which we remove anyway.
 */
static int run_ctr(const struct engine *engine, const char *namespace, const char *const *words,
                   struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_FREE char *path = NULL;

    if (program_require("ctr", "containerd", &path, err) < 0)
        return error_code(err);
    strings_add(&argv, path);
    strings_addf(&argv, "--address=%s", endpoint_path(engine->endpoint));
    strings_addf(&argv, "--namespace=%s", namespace);
    strings_add_all(&argv, words);
    const struct program ctr = {strings_argv(&argv), .timeout_ns = 600 * NS_PER_S,
                                .stoppable = strcmp(namespace, engine->owner) == 0};
    return program_run(&ctr, NULL, err);
}

int store_import(const struct engine *engine, const char *namespace, const char *archive,
                 struct error *err)
{
    const char *flag = strcmp(namespace, engine->owner) == 0 ? snapshotter_flag : "--";
    const char *const words[] = {"images", "import", flag, archive, NULL};

    return run_ctr(engine, namespace, words, err);
}

/* containerd takes only full names: "alpine" is "docker.io/library/alpine:latest". */
static char *full_name(const char *name)
{
    if (text_starts_with(name, DOCKER_HUB))
        name += strlen(DOCKER_HUB);
    const char *slash = strchr(name, '/'), *last = slash ? strrchr(name, '/') : name;
    size_t first_length = slash ? (size_t)(slash - name) : 0;
    bool has_host = strcspn(name, ".:") < first_length || strncmp(name, "localhost/", 10) == 0;

    return xasprintf("%s%s%s%s", has_host ? "" : DOCKER_HUB, slash ? "" : "library/", name,
                     strchr(last, ':') ? "" : ":latest");
}

/* containerd namespaces do not share images, so our namespace needs its own copy. */
static int get_named_image(const struct engine *engine, struct error *err)
{
    static const char *const namespaces[] = {"default", "k8s.io"};
    AUTO_FREE char *name = full_name(engine->image);
    AUTO_FREE char *archive = xasprintf("%s/%s.tar", engine->workspace->work_dir, engine->owner);

    for (size_t i = 0; i < ARRAY_SIZE(namespaces); i++) {
        const char *const words[] = {"images", "export", "--", archive, name, NULL};
        if (run_ctr(engine, namespaces[i], words, err) == 0)
            return store_import(engine, engine->owner, archive, err);
    }
    message("%s: pulling %s", engine->spec->label, name);
    const char *const pull[] = {"images", "pull", snapshotter_flag, "--", name, NULL};
    return run_ctr(engine, engine->owner, pull, err);
}

/* Finds a snapshot that has no children. -ENOENT if there is none. */
static int find_top_snapshot(struct call *call, char **name, struct error *err)
{
    Ctrd__Named request = CTRD__NAMED__INIT;
    AUTO_REPLY Ctrd__Snapshots *list = NULL;

    request.name = SNAPSHOTTER;
    if (call_grpc(call, CTRD("snapshots.v1.Snapshots/List"), &request, &ctrd__snapshots__descriptor,
                  &list, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < list->n_items; i++) {
        bool is_parent = false;

        for (size_t j = 0; j < list->n_items; j++)
            is_parent |= strcmp(list->items[j]->parent, list->items[i]->name) == 0;
        if (!is_parent) {
            *name = xstrdup(list->items[i]->name);
            return 0;
        }
    }
    return error_set(err, ENOENT, "containerd did not unpack it for " SNAPSHOTTER);
}

int store_get_image(struct call *call, const char *archive, struct error *err)
{
    struct engine *engine = call->engine;
    Ctrd__CreateNamespace request = CTRD__CREATE_NAMESPACE__INIT;
    Ctrd__Namespace space = CTRD__NAMESPACE__INIT;
    Ctrd__Pair label = CTRD__PAIR__INIT, *labels = &label;

    label.key = IMAGE_LABEL;
    label.value = space.name = engine->owner;
    space.n_labels = 1;
    space.labels = &labels;
    request.space = &space;
    int r = call_grpc(call, CTRD("namespaces.v1.Namespaces/Create"), &request, NULL, NULL, err);
    if (r < 0 && r != -EEXIST)
        return r;

    r = archive ? store_import(engine, engine->owner, archive, err) : get_named_image(engine, err);
    return r < 0 ? r : find_top_snapshot(call, &engine->snapshot, err);
}

static int remove_all(struct call *call, const char *list_method, const char *delete_method,
                      struct error *err)
{
    AUTO_REPLY Ctrd__Names *list = NULL;
    Ctrd__Delete request = CTRD__DELETE__INIT;

    if (call_grpc(call, list_method, NULL, &ctrd__names__descriptor, &list, err) < 0)
        return error_code(err);
    request.sync = true; /* collect garbage now, since only an empty namespace can be deleted */
    for (size_t i = 0; i < list->n_items; i++) {
        request.name = list->items[i]->name;
        if (unless_missing(call_grpc(call, delete_method, &request, NULL, NULL, err)) < 0)
            return error_code(err);
    }
    return 0;
}

static int remove_snapshots(struct call *call, struct error *err)
{
    Ctrd__SnapshotRequest request = CTRD__SNAPSHOT_REQUEST__INIT;
    int r;

    request.snapshotter = SNAPSHOTTER;
    while ((r = find_top_snapshot(call, &request.key, err)) == 0) {
        r = call_grpc(call, CTRD("snapshots.v1.Snapshots/Remove"), &request, NULL, NULL, err);
        free(request.key);
        if (unless_missing(r) < 0)
            return r;
    }
    return unless_missing(r);
}

/*
 * Aborts unfinished downloads (ingests). The daemon keeps writing an ingest for a moment after its
 * client is killed. If the ingest is garbage-collected in that time, its file stays on disk for
 * good. So open each ingest first: that fails while it has a writer, and the caller then retries.
 */
static int abort_ingests(struct call *call, struct error *err)
{
    AUTO_REPLY Ctrd__Ingests *list = NULL;
    Ctrd__Write opening = CTRD__WRITE__INIT;
    Ctrd__Named named = CTRD__NAMED__INIT;

    if (call_grpc(call, CTRD("content.v1.Content/ListStatuses"), NULL, &ctrd__ingests__descriptor,
                  &list, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < list->n_items; i++) {
        opening.ref = named.name = list->items[i]->ref;
        if (call_grpc(call, CTRD("content.v1.Content/Write"), &opening, NULL, NULL, err) < 0 ||
            unless_missing(
                call_grpc(call, CTRD("content.v1.Content/Abort"), &named, NULL, NULL, err)) < 0)
            return error_code(err);
    }
    return 0;
}

int store_sweep(struct call *call, struct error *err)
{
    Ctrd__Named request = CTRD__NAMED__INIT;

    request.name = call->engine->owner;
    if (abort_ingests(call, err) < 0 || remove_snapshots(call, err) < 0 ||
        remove_all(call, CTRD("leases.v1.Leases/List"), CTRD("leases.v1.Leases/Delete"), err) < 0 ||
        remove_all(call, CTRD("images.v1.Images/List"), CTRD("images.v1.Images/Delete"), err) < 0)
        return error_code(err);
    return unless_missing(
        call_grpc(call, CTRD("namespaces.v1.Namespaces/Delete"), &request, NULL, NULL, err));
}
