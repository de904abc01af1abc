#include "run/session.h"

#include <string.h>

#include "driver/image_command.h"
#include "driver/known_runtimes.h"
#include "host/describe.h"
#include "host/rootfs.h"
#include "host/slices.h"
#include "image/image.h"
#include "plan/config_edit.h"
#include "run/plan_check.h"
#include "suite/own_program.h"
#include "util/message.h"
#include "util/stop.h"

static void close_target(struct target *target)
{
    if (target->driver && target->driver->close)
        target->driver->close(target);
    json_object_put(target->info);
    target_spec_clear(&target->spec);
    *target = (struct target){0};
}

static struct driver_settings settings_for_drivers(const struct plan *plan)
{
    return (struct driver_settings){
        .timeout_ns = plan->timeout_ns,
        .cpus = plan->cpus,
        .image_name = plan_names_image(plan) ? plan->image : NULL,
        .cri_endpoint = plan->cri_endpoint,
        .cri_network = plan->cri_network,
        .private_daemon = plan->private_daemon,
        .edits = plan->edits,
    };
}

static int open_target(struct session *session, const struct plan *plan, struct target *target,
                       const char *text, size_t index, struct error *err)
{
    *target = (struct target){.settings = settings_for_drivers(plan),
                              .workspace = &session->workspace,
                              .index = index,
                              .named = true,
                              .known = known_runtime_named(""),
                              .info = json_object_new_object()};
    target->settings.image_edits = session->image_edits;
    if (target_spec_parse(text, &target->spec, err) < 0 ||
        driver_for(&target->spec, &target->driver, err) < 0)
        return error_code(err);

    json_set_text(target->info, "label", target->spec.label);
    json_set_text(target->info, "version", "unknown");
    json_set_text(target->info, "host", session->recorder.host);
    json_set_text(target->info, "driver", target->driver->name);
    json_set_text(target->info, "runtime", target->spec.runtime);
    json_set(target->info, "flags", json_texts(strings_argv(&target->spec.flags)));
    return target->driver->open(target, err);
}

void session_list_targets(const struct plan *plan, struct strings *texts)
{
    const struct driver *bare;
    struct error ignored;

    strings_add_all(texts, strings_argv(&plan->runtimes));
    if (!texts->count &&
        driver_for(&(struct target_spec){.runtime = "builtin"}, &bare, &ignored) == 0)
        bare->discover(texts);
}

static void open_targets(struct session *session, const struct plan *plan)
{
    AUTO_STRINGS struct strings texts = {0};

    session_list_targets(plan, &texts);
    session->targets = xcalloc(texts.count, sizeof(*session->targets));
    for (size_t i = 0; i < texts.count && !stop_requested(); i++) {
        struct target *target = &session->targets[session->target_count];
        struct error err;

        int r = open_target(session, plan, target, texts.items[i], i, &err);
        target->named = plan->runtimes.count > 0;
        session_put_entry(session, "targets", json_object_get(target->info));
        if (r == 0) {
            session->target_count++;
            continue;
        }
        if (r != -ECANCELED)
            recorder_report(&session->recorder, target, NULL, &err);
        close_target(target);
    }
}

/*
 * Entering the slices may give a run without root its cgroup. Do it before any target is opened, so
 * that all get the same conditions. The target that needs the slices reports a failure.
 */
static void enter_slices_if_needed(struct session *session, const struct plan *plan)
{
    for (size_t i = 0; i < plan->runtimes.count; i++) {
        struct target_spec spec = {0};
        struct error ignored;

        if (target_spec_parse(plan->runtimes.items[i], &spec, &ignored) == 0 && !spec.engine &&
            flags_select_systemd(&spec.flags))
            slices_enter(&session->workspace, &ignored);
        target_spec_clear(&spec);
    }
}

static bool wants_image_command(const struct plan *plan)
{
    for (size_t i = 0; i < plan->cell_count; i++) {
        const struct program_options *options = program_options_of(&plan->cells[i]);

        if (options && options->image_command)
            return true;
    }
    return false;
}

static int read_image_command(struct session *session, const struct plan *plan,
                              json_object *image_config, struct error *err)
{
    if (plan_names_image(plan)) {
        image_command_leave_to_engine(session->image_edits);
        return 0;
    }
    if (image_command_edits(json_get(image_config, "config", json_type_object),
                            session->workspace.rootfs, session->image_edits, err) < 0)
        return error_wrap(err, "image %s", plan->image);
    if (!config_edits_touch(session->image_edits, "process.args") &&
        !config_edits_touch(plan->edits, "process.args"))
        return error_set(
            err, EBADMSG,
            "image %s has no command; give one, as in --set 'process.args=[\"nginx\"]'",
            plan->image);
    return 0;
}

static int fill_rootfs(struct session *session, const struct plan *plan, struct error *err)
{
    bool runs_command = wants_image_command(plan);
    AUTO_JSON json_object *image_config = NULL;

    if (plan->image && image_is_file(plan->image) &&
        image_unpack_with_config(plan->image, session->workspace.rootfs,
                                 runs_command ? &image_config : NULL, err) < 0)
        return error_code(err);
    if (rootfs_populate(session->workspace.rootfs, err) < 0 ||
        (runs_command && read_image_command(session, plan, image_config, err) < 0))
        return error_code(err);
    for (size_t i = 0; i < plan->cell_count; i++) {
        const struct cell *cell = session->cell = &plan->cells[i];

        if (cell->suite->prepare && cell->suite->prepare(session, cell->options, err) < 0)
            return error_code(err);
    }
    return 0;
}

static bool needs_targets(const struct plan *plan)
{
    for (size_t i = 0; i < plan->cell_count; i++)
        if (!plan->cells[i].suite->needs_no_target)
            return true;
    return plan->cell_count == 0;
}

int session_open(struct session *session, const struct plan *plan, struct result *result,
                 struct error *err)
{
    *session = (struct session){.cells = plan->cells,
                                .cell_count = plan->cell_count,
                                .image_edits = json_object_new_array(),
                                .schedule = {.random = {plan->seed}, .now_ns = nsi_clock_now_ns},
                                .recorder = {result, .filters = &plan->filters}};
    stop_catch_signals();
    if (workspace_open(&session->workspace, err) < 0)
        return error_code(err);
    enter_slices_if_needed(session, plan);
    if (plan_run_settings(plan, &session->settings, err) < 0)
        return error_code(err);

    json_object *host = host_describe(&session->workspace);
    session_put_entry(session, "hosts", host);
    session->recorder.host = json_get_text(host, "name");

    if (open_target(session, plan, &session->machine, "host", SIZE_MAX, err) < 0 ||
        fill_rootfs(session, plan, err) < 0)
        return error_code(err);
    if (needs_targets(plan))
        open_targets(session, plan);
    return 0;
}

static void record_options(json_object *settings, const struct option_def *defs, const void *values)
{
    for (; defs && defs->name; defs++) {
        AUTO_STRINGS struct strings texts = {0};

        option_format(defs, values, &texts);
        AUTO_FREE char *joined = strings_join(&texts, ",");
        bool is_omitted =
            !texts.count || (defs->omits_default && strcmp(joined, defs->fallback) == 0);
        json_set_text(settings, defs->name, is_omitted ? NULL : joined);
    }
}

int session_run_cell(struct session *session, const struct plan *plan, const struct cell *cell)
{
    const struct suite *suite = cell->suite;
    uint64_t warmup = cell->warmup != PLAN_AUTOMATIC ? cell->warmup : plan->warmup;
    json_object *settings = json_ensure_object(
        json_ensure_object(session->recorder.result->document, "settings"), suite->name);
    struct error err;

    session->cell = cell;
    session->schedule.runs = cell->runs ? cell->runs : plan->runs;
    session->schedule.warmup = warmup == PLAN_AUTOMATIC ? WARMUP_AUTOMATIC : warmup;
    record_options(settings, suite->options, cell->options);
    json_set_text(settings, "cpus", plan->cpus);
    json_set_text(settings, "image", plan->image);
    /* A patch is recorded by its content, since a file of the same name may change. */
    AUTO_FREE char *edits = config_edits_format(plan->edits);
    json_set_text(settings, "set", *edits && !suite->needs_no_target ? edits : NULL);
    if (suite->needs_no_target)
        session_control(session);
    else if (!session->target_count && !stop_requested())
        session->recorder.incomplete = true;

    bool runnable = !stop_requested() && (suite->needs_no_target || session->target_count);
    int r = runnable ? suite->run(session, cell->options, &err) : 0;
    progress_clear();
    if (stop_requested()) {
        json_set_bool(session->recorder.result->document, "interrupted", true);
        session->recorder.incomplete = true;
        return -ECANCELED;
    }
    if (r < 0)
        recorder_report(&session->recorder, NULL, NULL, &err);
    return 0;
}

void session_close(struct session *session)
{
    struct error err;

    while (session->target_count)
        close_target(&session->targets[--session->target_count]);
    close_target(&session->machine);
    json_object_put(session->image_edits);
    session->image_edits = NULL;
    free(session->targets);
    session->targets = NULL;
    if (workspace_close(&session->workspace, &err) < 0)
        recorder_report(&session->recorder, NULL, NULL, &err);
}
