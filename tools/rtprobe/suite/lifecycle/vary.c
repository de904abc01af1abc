#include "suite/lifecycle/vary.h"

#include <inttypes.h>
#include <string.h>

#include "driver/bundle.h"
#include "host/mounts.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"
#include "suite/lifecycle/keys.h"
#include "suite/lifecycle/metrics.h"
#include "suite/lifecycle/sweep.h"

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
        strings_addf(&variant->destinations, ROOTFS_MOUNTS "/%" PRIu64, i);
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

static unsigned basic_ops(void)
{
    unsigned ops = 0;

    for (enum op op = 0; op < OP_COUNT; op++)
        ops |= op_table[op].scenario == SCENARIO_BASIC ? OP_BIT(op) : 0;
    return ops;
}

/* Whether --set or --patch has made the two configurations equal. */
static bool is_without_effect(const struct target *target, struct container_spec changed)
{
    const struct container_spec plain = {.edits = target->settings.edits};

    changed.edits = plain.edits;
    AUTO_JSON json_object *one = bundle_config(&plain, target->workspace, &plain.limits);
    AUTO_JSON json_object *other = bundle_config(&changed, target->workspace, &plain.limits);
    return json_object_equal(one, other);
}

static void switch_feature(struct variant *variant, const struct target *target,
                           const char *feature, bool on, uint64_t mount_count)
{
    struct container_spec changed = {.user_namespace = strcmp(feature, "user") == 0};

    *variant = (struct variant){.ops = basic_ops(), .impossible = why_impossible(target, feature)};
    for (size_t i = 0; i < ARRAY_SIZE(removable); i++)
        if (strcmp(feature, vary_features[i]) == 0)
            changed.without = removable[i];
    if (!variant->impossible && (changed.without || changed.user_namespace) &&
        is_without_effect(target, changed))
        variant->impossible = "--set or --patch makes the container the same with and without it";
    if (!on) {
        variant->spec.without = changed.without;
        return;
    }

    variant->spec.user_namespace = changed.user_namespace;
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

static size_t variants_of(const char *item)
{
    AUTO_SWEEP struct sweep sweep = {0};
    struct error ignored;

    return is_sweep(item) && sweep_parse(item, &sweep, &ignored) == 0 ? json_length(sweep.values)
                                                                      : 2;
}

size_t variant_count(const struct strings *vary)
{
    size_t count = 0;

    for (size_t i = 0; i < vary->count; i++)
        count += variants_of(vary->items[i]);
    return count ?: 1;
}

size_t vary_containers(const struct strings *vary)
{
    size_t count = 0;

    for (size_t i = 0; i < vary->count; i++)
        count += variants_of(vary->items[i]) * (is_sweep(vary->items[i]) ? 2 : 1);
    return count;
}

json_object *variant_init(struct variant *variant, const struct target *target,
                          const struct strings *vary, size_t index, uint64_t mount_count)
{
    const char *const *item = strings_argv(vary);
    AUTO_SWEEP struct sweep sweep = {0};
    struct error ignored;

    if (!vary->count) {
        *variant = (struct variant){.ops = ~0U};
        return NULL;
    }
    for (; index >= variants_of(*item); item++)
        index -= variants_of(*item);
    if (!is_sweep(*item)) {
        switch_feature(variant, target, *item, index == 0, mount_count);
        return vary_params(*item, index == 0);
    }
    sweep_parse(*item, &sweep, &ignored);
    *variant = (struct variant){.spec.edits = json_object_new_array(),
                                .ops = basic_ops() | OP_BIT(OP_EXEC),
                                .host_mounts = sweep_host_mounts(&sweep, index),
                                .impossible = sweep_why_impossible(&sweep, target)};
    sweep_add_edits(&sweep, index, variant->spec.edits);
    return sweep_params(&sweep, index);
}

static int check_sweep(const char *text, const struct program_options *program,
                       const struct run_settings *run, struct error *err)
{
    AUTO_SWEEP struct sweep sweep = {0};

    if (sweep_parse(text, &sweep, err) < 0)
        return error_code(err);
    for (size_t i = 0; !sweep.kind && i < json_length(sweep.values); i++) {
        AUTO_JSON json_object *edits = json_object_new_array();

        config_edits_extend(edits, run->edits);
        sweep_add_edits(&sweep, i, edits);
        if (program_options_check(program, run, edits, err) < 0)
            return error_code(err);
    }
    return 0;
}

int vary_check(const struct strings *vary, const struct program_options *program,
               const struct run_settings *run, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    for (size_t i = 0; i < vary->count; i++) {
        const char *item = vary->items[i];
        AUTO_FREE char *name = xstrndup(item, strcspn(item, "="));

        if (strings_contain(&names, name))
            return error_set(err, EINVAL, "--vary has %.100s twice", name);
        strings_add(&names, name);
        if (is_sweep(item) && check_sweep(item, program, run, err) < 0)
            return error_wrap(err, "--vary %.100s", item);
        if (!is_sweep(item) && program->bundles.count)
            return error_set(err, EINVAL,
                             "--vary %s changes rtprobe's own bundle, so it cannot be used with "
                             "--bundle; a sweep such as env=0,100 can",
                             item);
    }
    return 0;
}

int vary_prepare(const struct strings *vary, const char *rootfs, struct error *err)
{
    for (size_t i = 0; i < vary->count; i++) {
        AUTO_SWEEP struct sweep sweep = {0};

        if (is_sweep(vary->items[i]) && (sweep_parse(vary->items[i], &sweep, err) < 0 ||
                                         sweep_prepare(&sweep, rootfs, err) < 0))
            return error_code(err);
    }
    return 0;
}

bool vary_covers_exec(const struct strings *vary)
{
    for (size_t i = 0; i < vary->count; i++)
        if (is_sweep(vary->items[i]))
            return true;
    return false;
}

bool vary_is_wanted(const struct strings *vary, const struct recorder *recorder)
{
    return lifecycle_wanted_ops(recorder, SCENARIO_BASIC) ||
           (vary_covers_exec(vary) &&
            lifecycle_wanted_ops(recorder, SCENARIO_RUNNING) & OP_BIT(OP_EXEC));
}

void variant_clear(struct variant *variant)
{
    json_object_put(variant->spec.edits);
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
    json_set_text(params, LIFECYCLE_PARAM_SETTING, on ? "on" : "off");
    return params;
}
