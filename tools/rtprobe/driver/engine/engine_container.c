/* A container's life outside the clock: before its first operation and after its last. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "driver/engine/engine.h"
#include "host/rootfs.h"
#include "util/quantity.h"

#define SHORTEST_RELEASE_NS (5 * NS_PER_S)

char *box_fifo_path(const struct box *box, int stream)
{
    return xasprintf("%s/fifo%d", box->container->dir, stream);
}

int box_open_fifo(struct box *box, int stream, struct error *err)
{
    AUTO_FREE char *path = box_fifo_path(box, stream);
    int mode = stream == 0 ? O_RDWR : O_RDONLY; /* a lone writer could not open it yet */

    if (mkfifo(path, 0600) < 0 ||
        (box->stream_fds[stream] = open(path, mode | O_NONBLOCK | O_CLOEXEC)) < 0)
        return error_errno(err, "cannot make %s", path);
    return 0;
}

static void add_mount(struct box *box, const struct mount_spec *mount)
{
    struct mount_spec *added = ARRAY_APPEND(box->mounts, box->mount_count);

    *added = *mount;
    added->source = mount->source ? xstrdup(mount->source) : NULL;
}

int engine_prepare(struct target *target, struct container *container, struct error *err)
{
    struct engine *engine = target->data;
    struct box *box = container->data = xcalloc(1, sizeof(*box));

    *box = (struct box){container, engine, .stream_fds = {-1, -1, -1}};
    if (relay_open(&box->relay, container, err) < 0 || engine_make_ready(engine, err) < 0)
        return error_code(err);

    if (engine->settings.image_name) {
        AUTO_FREE char *programs = xasprintf("%s" ROOTFS_BIN, engine->workspace->rootfs);
        add_mount(box, &(struct mount_spec){programs, ROOTFS_BIN, .read_only = true});
    }
    for (size_t i = 0; i < container->spec.mount_count; i++)
        add_mount(box, &container->spec.mounts[i]);
    return engine->api->prepare(box, err);
}

/* What cannot be removed now is removed by its label when the journal closes. */
static int remove_from_engine(struct box *box, struct error *err)
{
    struct engine *engine = box->engine;
    uint64_t timeout_ns = engine->settings.timeout_ns;

    if ((!box->exists && !box->pod_id && !box->image_exists) || engine->hung)
        return 0;

    AUTO_CALL struct call call = call_new(
        engine, timeout_ns > SHORTEST_RELEASE_NS ? timeout_ns : SHORTEST_RELEASE_NS, false);
    call.box = box;
    int r = call_connect(&call, err);
    if (r == 0 && (box->exists || box->pod_id))
        r = unless_missing(engine->api->remove(&call, err));
    if (r == 0 && box->image_exists)
        r = unless_missing(engine->api->steps[OP_IMAGE_REMOVE](&call, err));
    engine->hung = r == -ETIMEDOUT;
    return r;
}

int engine_release(struct container *container, struct error *err)
{
    struct box *box = container->data;

    if (!box)
        return 0;
    /* First, or an engine would wait for us to take the last of the output. */
    relay_close(&box->relay);
    for (size_t i = 0; i < ARRAY_SIZE(box->stream_fds); i++)
        fd_close(&box->stream_fds[i]);
    int r = remove_from_engine(box, err);

    for (size_t i = 0; i < box->mount_count; i++)
        free((char *)box->mounts[i].source);
    free(box->mounts);
    json_object_put(box->request);
    free(box->id);
    free(box->pod_id);
    free(box);
    container->data = NULL;
    return r;
}
