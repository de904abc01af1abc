/* rtprobe list: prints the suites and their metrics. */
#include "cmd/command.h"
#include "run/plan_check.h"

static const struct json_column columns[] = {
    {"name", "metric"}, {"unit"}, {"better"}, {"summary", "meaning"}, {0}};

static json_object *suite_json(const struct suite *suite)
{
    json_object *entry = json_object_new_object();

    json_set_text(entry, "name", suite->name);
    json_set_text(entry, "summary", suite->summary);
    for (const struct metric *metric = suite->metrics; metric->name; metric++) {
        json_object *row = json_push(json_ensure_array(entry, "metrics"), json_object_new_object());

        json_set_text(row, "name", metric->name);
        json_set_text(row, "unit", metric->unit);
        json_set_text(row, "better", metric->better == BETTER_LOWER ? "lower" : "higher");
        json_set_text(row, "summary", metric->summary);
    }
    return entry;
}

static enum exit_code run(struct invocation *invocation)
{
    const bool *json = invocation->options;
    const struct strings *named = &invocation->operands;
    const struct suite *suite;
    AUTO_JSON json_object *answer = command_new_answer(invocation->command);
    struct document document = {&document_terminal, stdout};
    struct error err;

    for (size_t i = 0; i < named->count; i++)
        if (suite_lookup(named->items[i], &suite, &err) < 0)
            return command_fail(EXIT_USAGE, &err);

    for (size_t i = 0; (suite = suites[i]); i++) {
        if (named->count && !strings_contain(named, suite->name))
            continue;
        json_object *entry = json_push(json_ensure_array(answer, "suites"), suite_json(suite));
        if (*json)
            continue;
        document_heading(&document, 2, "%s: %s", suite->name, suite->summary);
        command_print_table(&document, json_ensure_array(entry, "metrics"), columns);
    }
    if (*json)
        puts(json_compact(answer));
    return EXIT_CLEAN;
}

const struct command list_command = {
    .name = "list",
    .summary = "List the suites and their metrics",
    .operands = "[SUITE]...",
    .examples = "rtprobe list\nrtprobe list lifecycle --json\n",
    .options = json_only_options,
    .options_size = sizeof(bool),
    .run = run,
};
