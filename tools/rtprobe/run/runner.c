#include "run/runner.h"

#include <string.h>
#include <unistd.h>

#include "report/writers.h"
#include "result/conditions.h"
#include "result/copy.h"
#include "result/gate.h"
#include "result/load.h"
#include "run/plan_outline.h"
#include "run/session.h"
#include "suite/suite.h"
#include "util/message.h"
#include "util/stop.h"

/*
 * Each cell records into a result of its own. Suites read these keys, so the cell's result shares
 * their values with the result of the whole run.
 */
static const char *const shared_keys[] = {"hosts", "targets", "seed"};

static int check_same_plan(const struct runner *runner, json_object *earlier, struct error *err)
{
    json_object *cells = json_get(runner->outline, "cells", json_type_array);
    json_object *earlier_cells = json_get(earlier, "cells", json_type_array);
    const char *scale = json_compact(json_object_object_get(earlier, "scale"));
    json_object *done = json_get(earlier, "done", json_type_int);

    if (!done || json_object_get_uint64(done) > json_length(earlier_cells))
        return error_set(err, EINVAL, "it was not made by rtprobe run");
    AUTO_FREE char *difference =
        conditions_difference(json_get(earlier, "settings", json_type_object),
                              json_get(runner->outline, "settings", json_type_object));
    if (*difference)
        return error_set(err, EINVAL, "the plan has changed (%s)", difference);

    if (strcmp(scale, json_compact(json_object_object_get(runner->outline, "scale"))) != 0)
        return error_set(err, EINVAL, "its scale was %s", scale);

    /* The user may edit cells that have not run yet, to fix a mistake before resuming. */
    size_t fixed = runner->already_finished ? json_length(cells) : 0;
    for (size_t i = 0; i < fixed || i < json_object_get_uint64(done); i++) {
        if (i >= json_length(cells) || i >= json_length(earlier_cells))
            return error_set(err, EINVAL, "the plan had %zu cells, and now has %zu",
                             json_length(earlier_cells), json_length(cells));
        AUTO_FREE char *change = conditions_difference(json_object_array_get_idx(earlier_cells, i),
                                                       json_object_array_get_idx(cells, i));
        if (*change)
            return error_set(err, EINVAL, "cell %zu has changed (%s)", i + 1, change);
    }
    return 0;
}

static int read_earlier(struct runner *runner, const char *path, struct error *err)
{
    struct plan *plan = runner->file->plan;

    if (result_load(path, &runner->earlier, err) < 0)
        return error_code(err);

    json_object *outline = json_get(runner->earlier->document, "plan", json_type_object);
    uint64_t seed =
        json_object_get_uint64(json_get(runner->earlier->document, "seed", json_type_int));
    if (check_same_plan(runner, outline, err) < 0)
        return error_wrap(err, "cannot resume %s", path);
    if (runner->seed_chosen && plan->seed != seed)
        return error_set(err, EINVAL, "cannot resume %s: the seed has changed", path);
    plan->seed = seed;
    runner->done = json_object_get_uint64(json_get(outline, "done", json_type_int));
    runner->saved = runner->done;
    runner->incomplete = json_get_bool(outline, "incomplete");
    runner->finding = json_get_bool(outline, "finding");
    return 0;
}

/*
 * The checkpoint goes in the output directory, or else in the current one. Unless it is resuming,
 * a run with no output directory goes without a checkpoint if its plan has only one step or the
 * current directory is not writable.
 */
static int open_checkpoint(struct runner *runner, struct error *err)
{
    const char *output = runner->file->plan->output;
    AUTO_FREE char *path =
        output ? xasprintf("%s/" RESULT_UNFINISHED_FILE, output)
               : xasprintf("%s." RESULT_UNFINISHED_FILE, basename(runner->file->tree.file));

    if (output && result_check_dir(output, err) < 0)
        return error_code(err);
    if (!output && !runner->resume && runner->file->plan->cell_count == 1)
        return 0;
    if (checkpoint_open(&runner->checkpoint, path, err) == 0)
        return 0;
    if (output || runner->resume)
        return error_code(err);
    message("%s; this run cannot be resumed", err->message);
    return 0;
}

int runner_open(struct runner *runner, struct error *err)
{
    const char *output = runner->file->plan->output;
    AUTO_FREE char *finished = output ? xasprintf("%s/" RESULT_FILE, output) : NULL;

    runner->outline = plan_outline(runner->file);
    runner->already_finished = runner->resume && finished && access(finished, F_OK) == 0;
    if (runner->already_finished)
        return read_earlier(runner, finished, err);
    if (open_checkpoint(runner, err) < 0)
        return error_code(err);
    if (!runner->checkpoint.holds_cells) {
        if (runner->resume)
            message("no cell was finished before; starting with the first");
        return 0;
    }
    if (!runner->resume)
        return error_set(err, EEXIST,
                         "%s holds an unfinished run; add --resume to continue it, or remove it",
                         runner->checkpoint.path);
    return read_earlier(runner, runner->checkpoint.path, err);
}

/* Returns the series' own params followed by the cell's. The caller frees it. */
static json_object *with_params(json_object *own, json_object *cell_params)
{
    return json_add_missing(json_add_missing(json_object_new_object(), own), cell_params);
}

/*
 * Whether an earlier cell has a series with the same metric and params, for any target. Such series
 * would be compared round by round, which is valid only within one cell.
 */
static bool collides(const struct result *whole, const struct result *part,
                     json_object *cell_params)
{
    json_object *targets = json_get(whole->document, "targets", json_type_array);

    for (size_t i = 0; i < part->series_count; i++) {
        struct series_key key = part->series[i]->key;
        AUTO_JSON json_object *params = key.params = with_params(key.params, cell_params);

        for (size_t j = 0; !result_find(whole, &key) && j < json_length(targets); j++)
            key.target = json_get_text(json_object_array_get_idx(targets, j), "label");
        if (result_find(whole, &key))
            return true;
    }
    return false;
}

/*
 * Notes, errors and a suite's own JSON entries refer to a series by its params, so they need the
 * cell's params too.
 */
static void add_cell_params(json_object *entry, void *cell_params)
{
    json_object *own = json_get(entry, "params", json_type_object);

    if (own || (cell_params && json_object_object_length(cell_params)))
        json_set(entry, "params", with_params(own, cell_params));
}

static void merge_samples(struct result *whole, const struct result *part, json_object *cell_params)
{
    for (size_t i = 0; i < part->series_count; i++) {
        struct series_key key = part->series[i]->key;
        AUTO_JSON json_object *params = key.params = with_params(key.params, cell_params);

        result_copy_series(whole, &key, part->series[i], 0);
    }
    result_copy_entries(whole, part, add_cell_params, cell_params);
    gate_copy(whole, part, add_cell_params, cell_params);
}

/*
 * If a suite has several cells, keeps only the settings that are equal in all of them. The other
 * settings are in the plan's outline.
 */
static void merge_settings(struct result *whole, const struct result *part, const char *suite)
{
    json_object *all = json_ensure_object(whole->document, "settings");
    json_object *own = json_ensure_object(json_ensure_object(part->document, "settings"), suite);
    json_object *known = json_get(all, suite, json_type_object);
    json_object *common = json_object_new_object();

    json_member_foreach (own, setting)
        if (!known || json_object_equal(setting.val, json_object_object_get(known, setting.key)))
            json_set(common, setting.key, json_object_get(setting.val));
    json_set(all, suite, common);
}

static int run_cell(struct runner *runner, struct session *session)
{
    const struct plan *plan = runner->file->plan;
    json_object *cells = json_get(runner->outline, "cells", json_type_array);
    AUTO_FREE char *title = cell_title(json_object_array_get_idx(cells, runner->done));
    AUTO_JSON json_object *params = with_params(runner->file->origins[runner->done].params, NULL);
    AUTO_RESULT struct result *part = result_new();
    struct result *whole = session->recorder.result;

    if (plan->cell_count > 1)
        message("cell %zu of %zu: %s", runner->done + 1, plan->cell_count, title);
    for (size_t i = 0; i < ARRAY_SIZE(shared_keys); i++)
        json_set(part->document, shared_keys[i],
                 json_object_get(json_object_object_get(whole->document, shared_keys[i])));

    /* Seed each cell separately, so that resuming does not change its order of targets. */
    session->schedule.random = (struct random){plan->seed + runner->done};
    session->recorder.result = part;
    int r = session_run_cell(session, plan, &plan->cells[runner->done]);
    session->recorder.result = whole;

    if (collides(whole, part, params))
        json_set_int(params, "cell", (int64_t)runner->done + 1);
    runner->has_unsaved_samples |= result_has_samples(part);
    merge_samples(whole, part, params);
    merge_settings(whole, part, plan->cells[runner->done].suite->name);
    json_add_missing(whole->document, part->document);
    return r;
}

static int check_same(const struct result *earlier, const struct result *now, const char *list,
                      const char *key, json_object *(*conditions_of)(json_object *entry),
                      struct error *err)
{
    json_object *entries = json_get(earlier->document, list, json_type_array);

    json_array_foreach (entries, entry) {
        const char *name = json_get_text(entry, key);
        json_object *present = result_entry(now, list, key, name);
        AUTO_JSON json_object *old = conditions_of(entry);
        AUTO_JSON json_object *new = conditions_of(present);
        AUTO_FREE char *difference = conditions_difference(old, new);

        if (!present && strcmp(list, "hosts") == 0)
            return error_set(err, ESTALE, "cannot resume: the run began on the host \"%s\"", name);
        if (!present) /* such as the `host` target, which a suite adds as it runs */
            json_push(json_ensure_array(now->document, list), json_object_get(entry));
        else if (*difference)
            return error_set(err, ESTALE, "cannot resume: \"%s\" has changed (%s)", name,
                             difference);
    }
    return 0;
}

static int resume_earlier(struct runner *runner, struct result *result, struct error *err)
{
    json_object *document = runner->earlier->document;

    if (check_same(runner->earlier, result, "hosts", "name", conditions_of_host, err) < 0 ||
        check_same(runner->earlier, result, "targets", "label", conditions_of_target, err) < 0)
        return error_code(err);
    message("%zu of %zu cells are done; resuming", runner->done, runner->file->plan->cell_count);
    merge_samples(result, runner->earlier, NULL);
    json_object_object_del(document, "interrupted");
    json_object_object_del(result->document, "started");
    json_object_object_del(result->document, "command");
    json_add_missing(result->document, document);
    return 0;
}

static void record_progress(struct runner *runner, const struct session *session)
{
    runner->incomplete |= session->recorder.incomplete;
    runner->finding |= session->finding;
    json_set_int(runner->outline, "done", (int64_t)runner->done);
    json_set_bool(runner->outline, "incomplete", runner->incomplete);
    json_set_bool(runner->outline, "finding", runner->finding);
}

static int run_cells(struct runner *runner, struct session *session, struct error *err)
{
    record_progress(runner, session);
    while (runner->done < runner->file->plan->cell_count) {
        if (stop_requested() || run_cell(runner, session) < 0)
            return error_set(err, ECANCELED, "interrupted");
        runner->done++;
        record_progress(runner, session);
        /* The samples are still in memory, so continue even if the disk is full. */
        if (runner->checkpoint.path &&
            checkpoint_save(&runner->checkpoint, session->recorder.result, err) < 0) {
            message("%s", err->message);
            continue;
        }
        runner->saved = runner->done;
        runner->has_unsaved_samples = false;
    }
    return 0;
}

int runner_run(struct runner *runner, struct result *result, struct error *err)
{
    struct session session;
    int r = session_open(&session, runner->file->plan, result, err);

    json_set(result->document, "plan", json_object_get(runner->outline));
    if (r == 0 && runner->earlier)
        r = resume_earlier(runner, result, err);
    if (r == 0)
        r = run_cells(runner, &session, err);
    session_close(&session);
    record_progress(runner, &session);
    runner->ran_to_end = r == 0;
    if (r == -ECANCELED)
        json_set_bool(result->document, "interrupted", true);
    return r;
}

void runner_close(struct runner *runner)
{
    checkpoint_close(&runner->checkpoint, !(runner->ran_to_end && runner->delivered));
    result_free(runner->earlier);
    json_object_put(runner->outline);
}
