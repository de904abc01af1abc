/* The untimed work on an engine's container: before its first operation and after its last. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "driver/bundle.h"
#include "driver/engine/engine.h"
#include "driver/runtime_leftovers.h"
#include "host/restrictions.h"
#include "host/rootfs.h"
#include "util/message.h"

#define SHORTEST_RELEASE_NS (5 * NS_PER_S)

char *fifo_path(const struct engine_container *container, int stream)
{
    return xasprintf("%s/fifo%d", container->base->dir, stream);
}

int fifo_open(struct engine_container *container, int stream, struct error *err)
{
    AUTO_FREE char *path = fifo_path(container, stream);
    /* A FIFO that only execs write to must not reach end of file after the first of them. */
    bool is_for_execs =
        stream == 1 && container->relay.logs_stdout && container->engine->api == &containerd_api;
    /* Opening stdin's FIFO with O_WRONLY would fail, since it has no reader yet. */
    int mode = stream == 0 || is_for_execs ? O_RDWR : O_RDONLY;

    if (mkfifo(path, 0600) < 0 ||
        (container->stream_fds[stream] = open(path, mode | O_NONBLOCK | O_CLOEXEC)) < 0)
        return error_errno(err, "cannot make %s", path);
    return 0;
}

/*
 * An engine could relabel a bind mount for SELinux, but would do it inside the timed create. Only
 * directories that this run made are labelled. A failure is not fatal, since the engine may have
 * SELinux turned off.
 */
static void label_bind_sources(const struct engine_container *container)
{
    struct engine *engine = container->engine;
    struct error err;

    for (size_t i = 0; i < container->spec.mount_count && !engine->labelling_failed; i++) {
        const char *source = container->mounts[i].source;

        if (source && strstr(source, engine->workspace->name) &&
            selinux_share_with_containers(source, &err) < 0) {
            message("%s: %s", engine->spec->label, err.message);
            engine->labelling_failed = true;
        }
    }
}

int engine_prepare(struct target *target, struct container *base, struct error *err)
{
    struct engine *engine = target->data;
    const struct config_row *rows = engine->api->config_rows;
    struct engine_container *container = base->data = xcalloc(1, sizeof(*container));

    *container = (struct engine_container){base, engine, .spec = base->spec, .name = base->id,
                                           .stream_fds = {-1, -1, -1}};
    container->process = bundle_process(&base->spec, base->spec.argv);
    if (relay_open(&container->relay, base, engine->known, err) < 0 ||
        (rows && config_map_check(rows, base->spec.edits, err) < 0) ||
        engine_make_ready(engine, err) < 0)
        return error_code(err);

    base->engine_cgroup = engine->meter.container_cgroup;
    base->earlier_oom_kills = cgroup_counter(base->layout, base->engine_cgroup, COUNTER_OOM_KILLS);

    size_t count = 0;
    if (engine->programs_dir)
        *ARRAY_APPEND(container->mounts, count) =
            (struct mount_spec){engine->programs_dir, ROOTFS_BIN, .read_only = true};
    if (rows && config_map_add_mounts(base->spec.edits, &container->mounts, &count, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < base->spec.mount_count; i++)
        *ARRAY_APPEND(container->mounts, count) = base->spec.mounts[i];
    container->spec.mounts = container->mounts;
    container->spec.mount_count = count;
    label_bind_sources(container);
    if (engine->api->prepare(container, err) < 0)
        return error_code(err);
    return rows ? config_map_apply(rows, base, container->request, err) : 0;
}

/* If this fails, closing the journal removes the container later, by its label. */
static int remove_from_engine(struct engine_container *container, struct error *err)
{
    struct engine *engine = container->engine;
    uint64_t timeout_ns = engine->settings.timeout_ns;

    if ((!container->exists && !container->pod_id && !container->image_exists) || engine->hung)
        return 0;

    AUTO_CALL struct call call = call_new(
        engine, timeout_ns > SHORTEST_RELEASE_NS ? timeout_ns : SHORTEST_RELEASE_NS, false);
    call.container = container;
    int r = call_connect(&call, err);
    if (r == 0 && (container->exists || container->pod_id))
        r = unless_missing(engine->api->remove(&call, err));
    if (r == 0 && container->image_exists)
        r = unless_missing(engine->api->steps[OP_IMAGE_REMOVE](&call, err));
    engine->hung = r == -ETIMEDOUT;
    return r;
}

int engine_release(struct container *base, struct error *err)
{
    struct engine_container *container = base->data;

    if (!container)
        return 0;
    /* Close the streams first, or the engine would wait for us to read the remaining output. */
    relay_close(&container->relay);
    for (size_t i = 0; i < ARRAY_SIZE(container->stream_fds); i++)
        fd_close(&container->stream_fds[i]);
    int r = remove_from_engine(container, err);
    if (r == 0 && !container->engine->hung)
        r = runtime_leftovers_remove(container->engine->known, container->id, err);
    if (container->has_had_exec && container->engine->api->end_exec_monitors)
        container->engine->api->end_exec_monitors(container->name);

    free(container->mounts);
    json_object_put(container->process);
    json_object_put(container->request);
    free(container->id);
    free(container->pod_id);
    free(container);
    base->data = NULL;
    return r;
}
