#include <stdio.h>

#include "cmd/command.h"
#include "report/document.h"
#include "suite/suite.h"
#include "util/json.h"
#include "util/text.h"

struct list_options {
    bool json;
};

static const struct option_def options[] = {
    {"json", OPTION_FLAG, offsetof(struct list_options, json), NULL, "Print JSON, alone on stdout"},
    {0},
};

static const char *direction(const struct metric *metric)
{
    return metric->better == BETTER_LOWER ? "lower" : "higher";
}

static void add_to_json(json_object *list, const struct suite *suite)
{
    json_object *entry = json_push(list, json_object_new_object());

    json_set_text(entry, "name", suite->name);
    json_set_text(entry, "summary", suite->summary);
    for (const struct metric *metric = suite->metrics; metric->name; metric++) {
        json_object *row = json_push(json_ensure_array(entry, "metrics"), json_object_new_object());

        json_set_text(row, "name", metric->name);
        json_set_text(row, "unit", metric->unit);
        json_set_text(row, "better", direction(metric));
        json_set_text(row, "summary", metric->summary);
    }
}

static void print_suite(struct document *document, const struct suite *suite)
{
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "metric", ALIGN_LEFT);
    grid_column(&grid, "unit", ALIGN_LEFT);
    grid_column(&grid, "better", ALIGN_LEFT);
    grid_column(&grid, "meaning", ALIGN_LEFT);
    for (const struct metric *metric = suite->metrics; metric->name; metric++) {
        grid_row(&grid);
        grid_cell(&grid, "%s", metric->name);
        grid_cell(&grid, "%s", metric->unit);
        grid_cell(&grid, "%s", direction(metric));
        grid_cell(&grid, "%s", metric->summary);
    }
    document_heading(document, 2, "%s: %s", suite->name, suite->summary);
    document_grid(document, &grid);
}

static enum exit_code run(struct invocation *invocation)
{
    const struct list_options *settings = invocation->options;
    const struct strings *named = &invocation->operands;
    AUTO_STRINGS struct strings all = {0};
    AUTO_JSON json_object *answer = command_new_answer(invocation->command);
    struct document document = {&document_terminal, stdout};
    struct error err;

    for (const struct suite *const *suite = suites; *suite; suite++)
        strings_add(&all, (*suite)->name);
    for (size_t i = 0; i < named->count; i++)
        if (!strings_contain(&all, named->items[i]) &&
            text_unknown("suite", named->items[i], &all, &err) < 0)
            return command_fail(EXIT_USAGE, &err);

    for (const struct suite *const *suite = suites; *suite; suite++) {
        if (named->count && !strings_contain(named, (*suite)->name))
            continue;
        if (settings->json)
            add_to_json(json_ensure_array(answer, "suites"), *suite);
        else
            print_suite(&document, *suite);
    }
    if (settings->json)
        puts(json_compact(answer));
    return EXIT_CLEAN;
}

const struct command list_command = {
    .name = "list",
    .summary = "List the suites and their metrics",
    .operands = "[SUITE]...",
    .examples = "rtprobe list\nrtprobe list lifecycle --json\n",
    .options = options,
    .options_size = sizeof(struct list_options),
    .run = run,
};
