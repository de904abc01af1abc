/* Tries the settings on each target, a batch at a time, and records the checks. */
#include "conform/conform.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "conform/example.h"
#include "conform/reproduce.h"
#include "conform/witness.h"
#include "driver/bundle.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"
#include "util/message.h"
#include "util/stop.h"
#include "util/text.h"

#define MAX_CONFIG_BYTES (16 << 20)

/* The state for trying one target. */
struct attempt {
    const struct example_host *host;
    struct target *target;
    const struct conform_request *request;
    json_object *answer;
    bool works[STAGE_COUNT]; /* with no setting changed */
    size_t done, total;      /* settings, for the progress bar */
};

/* The settings that share a container. */
struct batch {
    const struct oci_setting **settings;
    size_t count;
    json_object *checks;
    json_object *update; /* linux.resources for `update`, or NULL */
};

bool conform_selects(const struct strings *patterns, const struct oci_setting *setting)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], setting->name, 0) == 0 ||
            config_path_within(setting->name, patterns->items[i]))
            return true;
    return !patterns->count;
}

json_object *conform_list_settings(const struct strings *patterns)
{
    static const char *const scopes[] = {"init", "init, exec", "exec"};
    json_object *list = json_object_new_array();

    for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
        if (!conform_selects(patterns, setting))
            continue;
        json_object *row = json_push(list, json_object_new_object());
        json_set_text(row, "setting", setting->name);
        json_set_text(row, "processes", scopes[setting->scope]);
        json_set_text(row, "rule", setting->rule ? rules[setting->rule].id : "");
    }
    return list;
}

int conform_shield_host(struct error *err)
{
    if (geteuid() == 0 && unshare(CLONE_NEWUTS | CLONE_NEWIPC) < 0)
        return error_errno(err, "cannot make UTS and IPC namespaces (it needs CAP_SYS_ADMIN)");
    return 0;
}

static json_object *new_entry(const struct attempt *attempt, const struct oci_setting *setting,
                              json_object *list)
{
    json_object *entry = json_push(list, json_object_new_object());

    json_set_text(entry, "setting", setting ? setting->name : NULL);
    json_set_text(entry, "target", attempt->target->spec.label);
    return entry;
}

/* `setting` is NULL if the reason applies to several. */
static void skip(const struct attempt *attempt, const struct oci_setting *setting,
                 const char *reason)
{
    json_set_text(new_entry(attempt, setting, json_ensure_array(attempt->answer, "skipped")),
                  "reason", reason);
}

static bool applies(const struct oci_setting *setting, enum stage stage)
{
    if (stage == STAGE_UPDATED)
        return setting->file.controller;
    return setting->scope != (stage == STAGE_INIT ? FOR_EXEC : FOR_INIT);
}

static json_object *add_check(const struct attempt *attempt, struct batch *batch,
                              const struct oci_setting *setting, enum stage stage,
                              const struct grant *grant)
{
    json_object *check = new_entry(attempt, setting, batch->checks);
    bool is_exec = stage == STAGE_PLAIN_EXEC || stage == STAGE_EXEC;

    json_set_text(check, "process", is_exec ? "exec" : "init");
    json_set_text(check, "exec",
                  !is_exec                                  ? NULL
                  : stage == STAGE_PLAIN_EXEC               ? "command"
                  : target_can(attempt->target, CAN_BUNDLE) ? "process-file"
                                                            : "engine");
    json_set_text(check, "after", stage == STAGE_UPDATED ? "update" : NULL);
    json_set(check, "asked", json_object_get(grant->asked));
    json_set(check, "got", json_object_get(grant->got));
    json_set_text(check, "verdict", grant_verdict_name(grant->verdict));
    if (grant->verdict == GRANT_UNKNOWN && grant->error) {
        AUTO_FREE char *reason = xasprintf("it cannot be read: %s", strerror(-grant->error));
        json_set_text(check, "reason", reason);
    }
    if (check_differs(check) || attempt->request->scripts_for_all)
        reproduce_add(check, &(struct reproduction){attempt->host, attempt->target, setting, stage,
                                                    batch->update});
    return check;
}

/* What the setting's example asks for by that stage. The caller frees it. */
static json_object *asked_by(const struct attempt *attempt, const struct oci_setting *setting,
                             enum stage stage)
{
    AUTO_JSON json_object *edits = json_object_new_array();

    example_add_edits(attempt->host, setting, edits);
    if (stage == STAGE_UPDATED)
        example_add_update(attempt->host, setting, edits);
    return example_config(edits);
}

/* For a setting that has no example, since the driver sets it. The caller frees the result. */
static json_object *drivers_config(const struct attempt *attempt, const struct container *container)
{
    AUTO_FREE char *path = xasprintf("%s/config.json", container->dir);
    json_object *config = NULL;
    struct error ignored;

    if (!target_can(attempt->target, CAN_BUNDLE))
        return bundle_config(&container->spec, container->workspace, &container->spec.limits);
    json_read_file(path, MAX_CONFIG_BYTES, &config, &ignored);
    return config;
}

static bool was_honoured(const struct batch *batch, const struct oci_setting *setting)
{
    json_array_foreach (batch->checks, check)
        if (strcmp(json_get_text(check, "setting"), setting->name) == 0)
            return !check_differs(check);
    return false;
}

static void compare_batch(const struct attempt *attempt, struct batch *batch, enum stage stage,
                          const struct container *container, const struct observed *seen)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct oci_setting *setting = batch->settings[i];

        /* `update` must leave the other limits as they were, if they were right. */
        if (!applies(setting, stage) ||
            (stage == STAGE_UPDATED && !setting->update[0] && !was_honoured(batch, setting)))
            continue;
        AUTO_JSON json_object *config = setting->example[0] ? asked_by(attempt, setting, stage)
                                                            : drivers_config(attempt, container);
        const struct asked asked = asked_from(config);
        AUTO_GRANT struct grant grant = setting_compare(setting, &asked, seen);
        if (grant.verdict != GRANT_NOT_ASKED)
            add_check(attempt, batch, setting, stage, &grant);
    }
}

/* It is no refusal if the runtime hangs, crashes or claims success, or if we cannot see the result.
 */
static bool is_refusal(const struct error *err)
{
    return err->code != ETIMEDOUT && err->code != EPROTO &&
           !strstr(err->message, "it exited with 0") && !strstr(err->message, "it was killed by");
}

static void record_failure(const struct attempt *attempt, struct batch *batch, enum stage stage,
                           const struct error *err)
{
    const struct oci_setting *setting = batch->settings[0];
    AUTO_JSON json_object *config = asked_by(attempt, setting, stage);
    const struct grant grant = {is_refusal(err) ? GRANT_REFUSED : GRANT_UNKNOWN,
                                config_at(config, setting_path(setting))};

    json_set_text(add_check(attempt, batch, setting, stage, &grant), "reason", err->message);
}

static json_object *batch_edits(const struct attempt *attempt, const struct batch *batch)
{
    json_object *edits = json_object_new_array();

    for (size_t i = 0; i < batch->count; i++)
        example_add_edits(attempt->host, batch->settings[i], edits);
    /* The standard profile would deny calls that the witness makes, and takes time to compile. */
    if (json_length(edits) && !config_edits_touch(edits, "linux.seccomp"))
        config_edits_add(edits, "linux.seccomp", false, NULL);
    example_complete_namespaces(
        edits, (const char *const[]){"mount", "pid", "network", "ipc", "uts", "cgroup", NULL});
    return edits;
}

static int update_limits(const struct attempt *attempt, struct batch *batch,
                         struct witnessed *witnessed, struct error *err)
{
    AUTO_JSON json_object *edits = json_object_new_array();
    struct limits limits = {0};
    struct operation operation = {OP_UPDATE, witnessed->container, .limits = &limits};

    for (size_t i = 0; i < batch->count; i++)
        example_add_update(attempt->host, batch->settings[i], edits);
    if (!json_length(edits))
        return 0;
    bundle_read_limits(edits, &limits);
    batch->update = json_object_new_object();
    bundle_set_limits(batch->update, &limits);
    if (operation_run(&operation, NULL, err) < 0)
        return error_code(err);

    struct observed now = witnessed->init.seen;
    now.report = NULL; /* it describes the container before the update */
    compare_batch(attempt, batch, STAGE_UPDATED, witnessed->container, &now);
    return 0;
}

static int run_stage(const struct attempt *attempt, struct batch *batch, enum stage stage,
                     struct witnessed *witnessed, struct error *err)
{
    AUTO_WITNESS struct witness exec = {0};
    bool wanted = !batch->count;

    if (stage == STAGE_UPDATED)
        return update_limits(attempt, batch, witnessed, err);
    for (size_t i = 0; i < batch->count; i++)
        wanted |= applies(batch->settings[i], stage);
    if (stage != STAGE_INIT && !wanted)
        return 0;
    if ((stage == STAGE_INIT
             ? witnessed_start(witnessed, err)
             : witnessed_exec(witnessed, stage == STAGE_PLAIN_EXEC, &exec, err)) < 0)
        return error_code(err);
    compare_batch(attempt, batch, stage, witnessed->container,
                  stage == STAGE_INIT ? &witnessed->init.seen : &exec.seen);
    return 0;
}

/* Returns false if something failed, and the batch must be split to find the setting at fault. */
static bool run_batch(const struct attempt *attempt, struct batch *batch)
{
    AUTO_JSON json_object *edits = batch_edits(attempt, batch);
    AUTO_WITNESSED struct witnessed witnessed = {0};
    struct error err;
    int r = witnessed_prepare(&witnessed, attempt->target, edits, &err);

    if (r < 0 && batch->count == 1)
        skip(attempt, batch->settings[0], err.message);
    if (r < 0)
        return batch->count == 1;
    for (enum stage stage = STAGE_INIT; stage < STAGE_COUNT && !stop_requested(); stage++) {
        if (!attempt->works[stage] || run_stage(attempt, batch, stage, &witnessed, &err) == 0)
            continue;
        if (batch->count > 1 || stop_requested())
            return false;
        record_failure(attempt, batch, stage, &err);
        if (stage == STAGE_INIT)
            break;
    }
    return true;
}

static void try_settings(struct attempt *attempt, const struct oci_setting **settings, size_t count)
{
    struct batch batch = {settings, count, json_object_new_array()};

    progress_show(attempt->target->spec.label, attempt->done, attempt->total);
    if (count && !stop_requested() && run_batch(attempt, &batch)) {
        json_array_foreach (batch.checks, check)
            json_push(json_ensure_array(attempt->answer, "checks"), json_object_get(check));
        attempt->done += count;
    } else if (count > 1 && !stop_requested()) {
        try_settings(attempt, settings, count / 2);
        try_settings(attempt, settings + count / 2, count - count / 2);
    }
    json_object_put(batch.checks);
    json_object_put(batch.update);
}

/*
 * A failure counts as a refusal of a setting only if the same call works without it. Otherwise a
 * runtime that starts no container at all would pass.
 */
static int find_what_works(struct attempt *attempt, struct error *err)
{
    struct target *target = attempt->target;
    AUTO_WITNESSED struct witnessed witnessed = {0};
    const char *no_update = target_cannot(target, OP_UPDATE);
    struct batch none = {0};

    if (!target_can(target, CAN_CHANGE_ROOT))
        return error_set(err, EINVAL, "this target makes no containers");
    if (target->known->no_conform_why)
        return error_set(err, EOPNOTSUPP, "%s", target->known->no_conform_why);
    if (witnessed_prepare(&witnessed, target, NULL, err) < 0 ||
        witnessed_start(&witnessed, err) < 0 ||
        run_stage(attempt, &none, STAGE_EXEC, &witnessed, err) < 0)
        return error_code(err);
    attempt->works[STAGE_INIT] = attempt->works[STAGE_EXEC] = true;
    attempt->works[STAGE_UPDATED] = !no_update;
    if (no_update) {
        AUTO_FREE char *reason = xasprintf("update was not tried: %s", no_update);
        skip(attempt, NULL, reason);
    }
    if (!target_can(target, CAN_BUNDLE))
        return 0;
    /* The specification has no exec, and engines use only --process. */
    attempt->works[STAGE_PLAIN_EXEC] =
        run_stage(attempt, &none, STAGE_PLAIN_EXEC, &witnessed, err) == 0;
    if (!attempt->works[STAGE_PLAIN_EXEC]) {
        AUTO_FREE char *reason = xasprintf("`exec ID COMMAND` was not tried: %s", err->message);
        skip(attempt, NULL, reason);
    }
    return 0;
}

/* An engine's API may lack the setting. Finding that out here starts no container. */
static char *why_skipped(const struct attempt *attempt, const struct oci_setting *setting)
{
    char *reason = example_why_skipped(attempt->host, attempt->target, setting);
    AUTO_WITNESSED struct witnessed witnessed = {0};
    struct error err;

    if (reason || target_can(attempt->target, CAN_BUNDLE))
        return reason;
    AUTO_JSON json_object *edits = batch_edits(attempt, &(struct batch){&setting, 1});
    return witnessed_prepare(&witnessed, attempt->target, edits, &err) == -EOPNOTSUPP
               ? xstrdup(err.message)
               : NULL;
}

static void try_target(struct attempt *attempt)
{
    struct batch batches[BATCH_ALONE + 1] = {0};
    struct error err;

    if (find_what_works(attempt, &err) < 0) {
        message("%s: %s", attempt->target->spec.label, err.message);
        json_set_text(new_entry(attempt, NULL, json_ensure_array(attempt->answer, "errors")),
                      "message", err.message);
        return;
    }
    for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
        if (!conform_selects(attempt->request->patterns, setting))
            continue;
        AUTO_FREE char *reason = why_skipped(attempt, setting);
        struct batch *batch = &batches[setting->batch];
        if (reason)
            skip(attempt, setting, reason);
        else
            *ARRAY_APPEND(batch->settings, batch->count) = setting;
        attempt->total += !reason;
    }
    for (size_t i = 0; i < BATCH_ALONE; i++)
        try_settings(attempt, batches[i].settings, batches[i].count);
    for (size_t i = 0; i < batches[BATCH_ALONE].count; i++)
        try_settings(attempt, &batches[BATCH_ALONE].settings[i], 1);
    for (size_t i = 0; i < ARRAY_SIZE(batches); i++)
        free(batches[i].settings);
    progress_clear();
}

int conform_run(struct workspace *workspace, struct target *targets, size_t target_count,
                const struct conform_request *request, json_object *answer, struct error *err)
{
    struct example_host host = {0};
    int r = rootfs_add_helper(workspace->rootfs, WITNESS_NAME, err);

    json_ensure_array(answer, "checks");
    json_ensure_array(answer, "skipped");
    json_ensure_array(answer, "errors");
    if (r == 0)
        r = example_host_prepare(&host, workspace, err);
    for (size_t i = 0; r == 0 && i < target_count && !stop_requested(); i++)
        try_target(&(struct attempt){&host, &targets[i], request, answer});
    example_host_clear(&host);
    json_set_bool(answer, "interrupted", stop_requested());
    return r;
}

bool check_differs(json_object *check)
{
    return text_is_among(json_get_text(check, "verdict"),
                         (const char *const[]){"weaker", "different", NULL});
}

const char *check_process_name(json_object *check)
{
    const char *way = json_get_text(check, "exec");

    if (!way)
        return json_get_text(check, "after") ? "after update" : "init";
    return strcmp(way, "command") == 0        ? "exec ID COMMAND"
           : strcmp(way, "process-file") == 0 ? "exec --process"
                                              : "exec";
}

enum exit_code conform_exit_code(json_object *answer)
{
    json_object *checks = json_get(answer, "checks", json_type_array);
    bool unknown = !json_length(checks) || json_get_bool(answer, "interrupted") ||
                   json_length(json_get(answer, "errors", json_type_array));

    json_array_foreach (checks, check) {
        if (json_get_text(check, "known"))
            continue;
        if (check_differs(check))
            return EXIT_FINDING;
        unknown |= strcmp(json_get_text(check, "verdict"), "unknown") == 0;
    }
    return unknown ? EXIT_UNKNOWN : EXIT_CLEAN;
}
