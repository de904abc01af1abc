#include "suite/lifecycle/vary.h"

#include <inttypes.h>
#include <string.h>

#include "host/mounts.h"
#include "suite/lifecycle/keys.h"
#include "suite/lifecycle/metrics.h"

const char *const vary_features[] = {"seccomp", "pid",    "net",    "ipc",         "uts", "cgroup",
                                     "user",    "limits", "mounts", "host-mounts", NULL};

/* removable[i] is what turning off vary_features[i] removes from the container. */
static const enum feature removable[] = {FEATURE_SECCOMP, FEATURE_NS_PID, FEATURE_NS_NET,
                                         FEATURE_NS_IPC,  FEATURE_NS_UTS, FEATURE_NS_CGROUP};

static void add_mounts(struct variant *variant, uint64_t count)
{
    variant->spec.mounts = variant->mounts = xcalloc(count, sizeof(*variant->mounts));
    variant->spec.mount_count = count;
    for (uint64_t i = 0; i < count; i++) {
        strings_addf(&variant->destinations, "/mnt/%" PRIu64, i);
        variant->mounts[i].destination = variant->destinations.items[i];
    }
}

static const char *why_impossible(const struct target *target, const char *feature)
{
    bool is_namespace = strstr("pid net ipc uts cgroup user", feature) != NULL;

    if (!(target->abilities & CAN_BUNDLE) && strcmp(feature, "limits") != 0)
        return "this target does not accept an OCI bundle";
    if (target->guest_kernel && (is_namespace || strcmp(feature, "seccomp") == 0))
        return "this runtime has its own kernel, which ignores this setting of the bundle";
    if (target->workspace->rootless && strstr("pid ipc user", feature))
        return "a rootless container needs this namespace";
    if (!(target->abilities & CAN_LIMIT) && strcmp(feature, "limits") == 0)
        return target->workspace->cgroup ? "this target cannot set limits"
                                         : target->workspace->no_cgroup_why;
    return NULL;
}

void variant_init(struct variant *variant, const struct target *target, const char *feature,
                  bool on, uint64_t mount_count)
{
    *variant = (struct variant){.impossible = why_impossible(target, feature)};
    for (size_t i = 0; i < ARRAY_SIZE(removable); i++)
        if (!on && strcmp(feature, vary_features[i]) == 0)
            variant->spec.without = removable[i];
    if (!on)
        return;

    variant->spec.user_namespace = strcmp(feature, "user") == 0;
    variant->host_mounts = strcmp(feature, "host-mounts") == 0 ? mount_count : 0;
    if (strcmp(feature, "mounts") == 0)
        add_mounts(variant, mount_count);
    /* The limits are too high to be reached, so only the cost of setting them is measured. */
    if (strcmp(feature, "limits") == 0)
        variant->spec.limits = (struct limits){.cpu_quota_us = 6400000,
                                               .cpu_period_us = 100000,
                                               .memory_bytes = INT64_C(1) << 30,
                                               .pids = 4096};
}

void variant_clear(struct variant *variant)
{
    free(variant->mounts);
    strings_clear(&variant->destinations);
}

static char *host_mounts_dir(const struct workspace *workspace)
{
    return xasprintf("%s/host-mounts", workspace->work_dir);
}

int variant_enter(const struct variant *variant, struct workspace *workspace, struct error *err)
{
    AUTO_FREE char *dir = host_mounts_dir(workspace);

    for (uint64_t i = 0; i < variant->host_mounts; i++) {
        /* The later mounts are inside the first, so detaching the first removes them all. */
        AUTO_FREE char *path = i ? xasprintf("%s/%" PRIu64, dir, i) : xstrdup(dir);

        if (workspace_own_mounts(workspace, err) < 0 || mount_tmpfs(path, 0, err) < 0)
            return error_code(err);
    }
    return 0;
}

void variant_leave(const struct variant *variant, const struct workspace *workspace)
{
    AUTO_FREE char *dir = host_mounts_dir(workspace);

    if (variant->host_mounts && workspace->private_mounts)
        mounts_detach_below(dir);
}

json_object *vary_params(const char *feature, bool on)
{
    json_object *params = json_object_new_object();

    json_set_text(params, LIFECYCLE_PARAM_VARY, feature);
    json_set_text(params, "setting", on ? "on" : "off");
    return params;
}

static void subtract_rounds(const struct series *on, const struct series *off, struct series *price)
{
    for (size_t i = 0, j = 0; i < on->count; i++) {
        while (j < off->count && off->rounds[j] < on->rounds[i])
            j++;
        if (j < off->count && off->rounds[j] == on->rounds[i])
            series_add(price, on->rounds[i], on->samples[i] - off->samples[j]);
    }
}

void vary_add_prices(struct session *session, const struct target *target, const char *feature)
{
    AUTO_JSON json_object *on_params = vary_params(feature, true);
    AUTO_JSON json_object *off_params = vary_params(feature, false);
    AUTO_JSON json_object *params = json_object_new_object();

    json_set_text(params, LIFECYCLE_PARAM_VARY, feature);
    for (const struct metric *metric = lifecycle_metrics; metric->name; metric++) {
        struct series_key key = {metric->name, target->spec.label, session->recorder.host,
                                 on_params};
        const struct series *on = result_find(session->recorder.result, &key);
        key.params = off_params;
        const struct series *off = result_find(session->recorder.result, &key);

        if (!on || !off || !on->count || !off->count || !lifecycle_has_price(metric))
            continue;
        AUTO_FREE char *name = xasprintf("%s.price", metric->name);
        key = (struct series_key){name, target->spec.label, session->recorder.host, params};
        struct series *price = result_series(session->recorder.result, &key, "ns", BETTER_LOWER);
        subtract_rounds(on, off, price);
        if (on->engine && !price->engine)
            price->engine = xstrdup(on->engine);
    }
}
