/* The journal entry for a user's daemon. Undoing it removes every object with our label. */
#include <string.h>
#include <unistd.h>

#include "driver/engine/engine.h"
#include "driver/engine/image_pack.h"
#include "driver/runtime_leftovers.h"
#include "util/text.h"

#define SWEEP_NS (300 * NS_PER_S)
#define MAX_FAILED_SWEEPS 15
#define SWEEP_PAUSE_MS 100

/*
 * The daemon may still be working on a killed run's last call, which can make a sweep fail, or
 * create an object just after it. A sweep removes all objects with our label; repeat it until two
 * have succeeded.
 */
static int sweep_twice(struct call *call, struct error *err)
{
    call->deadline.at_ns = nsi_clock_now_ns() + SWEEP_NS;
    for (int successes = 0, failures = 0; successes < 2;) {
        int r = call->engine->api->sweep(call, err);

        if (r == 0)
            successes++;
        else if ((r != -EBUSY && r != -EREMOTEIO) || ++failures == MAX_FAILED_SWEEPS ||
                 endpoint_sleep(&call->deadline, -1, failures * SWEEP_PAUSE_MS, err) < 0)
            return error_code(err);
    }
    return 0;
}

/*
 * On a host with both cgroup v1 and v2, the daemon also creates our cgroup in the v2 hierarchy.
 * That hierarchy is hidden in our mount namespace, so reach it through the daemon's root directory.
 */
static void remove_unified_cgroup(const struct engine *engine, const char *cgroup)
{
    AUTO_FREE char *path =
        xasprintf("/proc/%d/root" CGROUP_ROOT "/unified%s", engine->pid, cgroup ? cgroup : "");

    /* The engine's cgroup, and then the run's, which stays while another engine has one in it. */
    for (int level = 0; level < 2 && text_starts_with(basename(path), "rtprobe-"); level++) {
        rmdir(path);
        *strrchr(path, '/') = '\0';
    }
}

/* The owner is RUN-INDEX, and the run's containers are named RUN-SERIAL. */
static int remove_what_containers_left(const struct engine *engine, struct error *err)
{
    const char *last_dash = strrchr(engine->owner, '-');
    AUTO_FREE char *prefix = xstrndup(engine->owner, (size_t)(last_dash - engine->owner) + 1);

    /* A damaged entry must not select the containers of every run. */
    if (strcmp(prefix, "rtprobe-") == 0)
        return 0;
    if (engine->api->end_exec_monitors)
        engine->api->end_exec_monitors(prefix);
    return runtime_leftovers_sweep(prefix, err);
}

/* An entry with no endpoint means that the run started its own Podman service, now gone. */
static int reconnect(struct call *call, json_object *entry, struct error *err)
{
    if (call->engine->endpoint)
        return engine_connect(call, err);
    if (podman_restart_service(call->engine, json_get(entry, "storage", json_type_array), err) < 0)
        return error_code(err);
    return engine_connect_when_ready(call, err);
}

static int undo(json_object *entry, struct error *err)
{
    const char *name = json_get_text(entry, "engine"), *owner = json_get_text(entry, "owner");
    const char *endpoint = json_get_text(entry, "endpoint");
    AUTO_ENGINE struct engine engine = {0};

    for (const struct driver *const *row = drivers; name && *row; row++)
        if (strcmp((*row)->name, name) == 0)
            engine.api = (*row)->engine_api;
    if (!engine.api || (!endpoint && engine.api != &podman_api) || !owner ||
        !text_starts_with(owner, "rtprobe-"))
        return error_set(err, EINVAL, "an engine's entry in the journal is damaged");
    engine.endpoint = endpoint ? xstrdup(endpoint) : NULL;
    engine.owner = xstrdup(owner);

    AUTO_CALL struct call call = call_new(&engine, ENGINE_HANDSHAKE_NS, false);
    if (reconnect(&call, entry, err) == 0 && sweep_twice(&call, err) == 0) {
        remove_unified_cgroup(&engine, json_get_text(entry, "cgroup"));
        return remove_what_containers_left(&engine, err);
    }
    return error_set(err, err->code,
                     "cannot remove objects labelled " IMAGE_LABEL "=%s from %s: %s; run rtprobe "
                     "clean once the daemon is back",
                     owner, name, err->message);
}

const struct journal_kind engine_journal_kind = {"engine", undo};

int engine_add_to_journal(struct engine *engine, struct error *err)
{
    json_object *entry = json_object_new_object();

    json_set_text(entry, "engine", engine->api->name);
    json_set_text(entry, "endpoint", engine->service.pid ? NULL : engine->endpoint);
    if (engine->service.pid)
        json_set(entry, "storage", podman_storage_environment());
    json_set_text(entry, "owner", engine->owner);
    json_set_text(entry, "cgroup", engine->cgroup_parent);
    return journal_add(&engine->workspace->journal, &engine_journal_kind, entry, err);
}
