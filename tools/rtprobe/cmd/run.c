/* rtprobe run: runs a plan file, lists its cells, or prints the schema of plans. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/measure.h"
#include "report/document.h"
#include "report/writers.h"
#include "result/conditions.h"
#include "result/rescue.h"
#include "run/plan_check.h"
#include "run/plan_outline.h"
#include "run/plan_schema.h"
#include "run/runner.h"
#include "util/message.h"
#include "util/quantity.h"

struct run_options {
    double scale;
    bool dry_run, resume, schema;
};

#define FIELD(name) offsetof(struct run_options, name)

static const struct option_def options[] = {
    {"scale", OPTION_NUMBER, FIELD(scale), "FACTOR",
     "Multiply the plan's rounds and amounts of work by this; 0.01 gives a quick trial",
     .min = 1e-6, .max = 1000},
    {"dry-run", OPTION_FLAG, FIELD(dry_run), NULL,
     "List the cells (each a suite with one set of settings) and estimate the time"},
    {"resume", OPTION_FLAG, FIELD(resume), NULL,
     "Continue an interrupted run after its last finished cell"},
    {"schema", OPTION_FLAG, FIELD(schema), NULL, "Print the JSON Schema of a plan"},
    {0},
};

/* Formats "estimate_ns" coarsely, as it is only a guess. The caller frees it. */
static char *rough_time(json_object *entry)
{
    double seconds =
        json_object_get_double(json_object_object_get(entry, "estimate_ns")) / NS_PER_S;

    if (seconds < 100)
        return xasprintf("%.0f s", ceil(seconds));
    return seconds < 6000 ? xasprintf("%.0f min", seconds / 60)
                          : xasprintf("%.1f h", seconds / 3600);
}

static void add_row(struct grid *grid, size_t number, json_object *cell)
{
    json_object *runs = json_get(cell, "runs", json_type_int);
    AUTO_FREE char *title = cell_title(cell);
    AUTO_FREE char *time = rough_time(cell);

    grid_row(grid);
    grid_cell(grid, "%zu", number);
    grid_cell(grid, "%s", runs ? json_compact(runs) : "auto");
    grid_cell(grid, "%s", time);
    grid_cell(grid, "%s", title);
}

static void print_outline(json_object *outline)
{
    json_object *cells = json_get(outline, "cells", json_type_array);
    json_object *targets = json_get(outline, "targets", json_type_array);
    struct document document = {.format = &document_terminal, .out = stdout};
    AUTO_STRINGS struct strings names = {0};
    AUTO_GRID struct grid grid = {0};

    if (json_get_text(outline, "description"))
        document_prose(&document, "", json_get_text(outline, "description"));
    grid_column(&grid, "cell", ALIGN_RIGHT);
    grid_column(&grid, "runs", ALIGN_RIGHT);
    grid_column(&grid, "time", ALIGN_RIGHT);
    grid_column(&grid, "suite and settings", ALIGN_LEFT);
    for (size_t i = 0; i < json_length(cells); i++)
        add_row(&grid, i + 1, json_object_array_get_idx(cells, i));
    document_grid(&document, &grid);

    json_array_foreach (targets, target)
        strings_add(&names, json_object_get_string(target));
    AUTO_FREE char *joined = strings_join(&names, ", ");
    AUTO_FREE char *time = rough_time(outline);
    document_paragraph(&document, "%zu cell%s on %s. Estimated time: %s.", json_length(cells),
                       json_length(cells) == 1 ? "" : "s", joined, time);
}

static enum exit_code show(const struct plan_file *file)
{
    AUTO_JSON json_object *outline = plan_outline(file);

    plan_outline_estimate(file->plan, outline);
    if (file->plan->json)
        puts(json_compact(outline));
    else
        print_outline(outline);
    return EXIT_CLEAN;
}

static enum exit_code publish(struct runner *runner, struct result *result, bool save)
{
    struct plan plan = *runner->file->plan;
    bool whole =
        runner->done == plan.cell_count && !runner->incomplete && result_has_samples(result);
    bool is_stored = runner->already_finished || (plan.output && !save);

    plan.output = save ? plan.output : NULL;
    struct delivery delivery = {.is_stored = is_stored};
    enum exit_code code = measure_publish(&plan, result,
                                          !whole            ? EXIT_UNKNOWN
                                          : runner->finding ? EXIT_FINDING
                                                            : EXIT_CLEAN,
                                          &delivery);
    runner->delivered = delivery.succeeded;
    return code == EXIT_CLEAN && runner->checkpoint.has_failed ? EXIT_UNKNOWN : code;
}

/*
 * --resume runs a half-finished cell again, so its samples cannot go in the checkpoint, and
 * result.json would mark the run as finished. They get a file of their own.
 */
static void save_interrupted(struct result *result, const char *dir)
{
    AUTO_FREE char *path = xasprintf("%s/interrupted.json", dir);
    AUTO_DRAFT struct draft text = {0};
    struct error err;

    for (unsigned number = 2; access(path, F_OK) == 0; number++) {
        free(path);
        path = xasprintf("%s/interrupted-%u.json", dir, number);
    }
    result_analyse(result);
    result_print_json(result, draft_open(&text));
    if (directory_make(dir, 0777, &err) == 0 && draft_save(&text, path, &err) == 0) {
        message("all samples so far are saved in %s", path);
        return;
    }
    message("%s", err.message);
    result_rescue(result);
}

static enum exit_code measure(const struct invocation *invocation, struct runner *runner)
{
    AUTO_RESULT struct result *result = measure_new_result(invocation);
    struct error err;
    int r = runner_run(runner, result, &err);

    if (r < 0 && r != -ECANCELED)
        return command_fail(r == -ESTALE || r == -EBADMSG ? EXIT_USAGE : EXIT_UNKNOWN, &err);

    const char *output = runner->file->plan->output;
    if (r < 0 && output && runner->has_unsaved_samples)
        save_interrupted(result, output);

    enum exit_code code = publish(runner, result, r == 0);
    if (r < 0 && runner->checkpoint.holds_cells)
        message("%zu of %zu cells are saved in %s; add --resume to continue", runner->saved,
                runner->file->plan->cell_count, runner->checkpoint.path);
    return code;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct run_options *chosen = invocation->options;
    AUTO_PLAN_FILE struct plan_file file = {&invocation->plan, &invocation->arguments,
                                            chosen->scale};
    struct error err;

    if (chosen->schema) {
        AUTO_JSON json_object *schema = plan_schema();

        command_print_indented(schema);
        return EXIT_CLEAN;
    }
    if (!invocation->operands.count) {
        error_format(&err, EINVAL, "run needs a plan file");
        return command_usage_error(invocation->command, &err);
    }
    if (plan_file_read(&file, invocation->operands.items[0], &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    AUTO_RUNNER struct runner runner = {&file, chosen->resume, file.plan->seed != PLAN_AUTOMATIC};
    int r = plan_file_finish(&file, &err);
    /* The plan may be meant for a larger host. */
    if (chosen->dry_run && (r == -ENOMEM || r == -ENOSPC))
        message("too large for this machine without --scale: %s", err.message);
    else if (r < 0)
        return command_fail(EXIT_USAGE, &err);
    if (plan_check_gate(file.plan, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (chosen->dry_run)
        return show(&file);
    if (runner_open(&runner, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (!runner.already_finished)
        return measure(invocation, &runner);
    message("%s holds the finished run; nothing is left to measure", file.plan->output);
    return publish(&runner, runner.earlier, false);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a matrix of measurements from a YAML plan",
    .operands = "PLAN.yaml",
    .max_operands = 1,
    .examples = "rtprobe run plan.yaml --dry-run\n"
                "rtprobe run plan.yaml --scale 0.01 --runtime crun\n"
                "rtprobe run plan.yaml --output results --resume\n",
    .options = options,
    .options_size = sizeof(struct run_options),
    .takes_plan_options = true,
    .run = run,
};
