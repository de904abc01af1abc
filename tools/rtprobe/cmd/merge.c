/* rtprobe merge: joins stored results into one. */
#include "result/merge.h"

#include "cmd/measure.h"
#include "report/writers.h"
#include "result/load.h"
#include "util/message.h"
#include "util/stop.h"

struct merge_options {
    bool json, verbose;
    char *output;
};

static const struct option_def options[] = {
    {"verbose", OPTION_FLAG, offsetof(struct merge_options, verbose), NULL,
     "Print every table, and the whole summary"},
    {"json", OPTION_FLAG, offsetof(struct merge_options, json), NULL,
     "Print only the merged JSON result on stdout"},
    {"output", OPTION_TEXT, offsetof(struct merge_options, output), "DIR",
     "Save JSON, CSV and charts in this directory", .is_path = true},
    {0},
};

static enum exit_code run(struct invocation *invocation)
{
    const struct merge_options *chosen = invocation->options;
    const struct strings *paths = &invocation->operands;
    AUTO_MERGER struct merger merger = {0};
    struct error err;

    for (size_t i = 0; i < paths->count; i++) {
        AUTO_RESULT struct result *source = NULL;

        if (result_load(paths->items[i], &source, &err) < 0 ||
            merger_add(&merger, source, paths->items[i], &err) < 0)
            return command_fail(EXIT_USAGE, &err);
    }
    if (chosen->output && result_check_dir(chosen->output, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    AUTO_RESULT struct result *merged = merger_finish(&merger);
    const struct plan plan = {.json = chosen->json,
                              .verbose = chosen->verbose,
                              .output = chosen->output,
                              .fail_if_worse = -1};
    if (chosen->output)
        stop_catch_signals(); /* Ctrl-C must not leave the half-written files behind */
    enum exit_code code =
        measure_publish(&plan, merged, EXIT_CLEAN, &(struct delivery){.is_stored = true});
    if (!chosen->output && !chosen->json)
        message("nothing was saved; add --output DIR or --json to keep the merged result");
    return code;
}

const struct command merge_command = {
    .name = "merge",
    .summary = "Join stored results into one, keeping each host apart",
    .operands = "RESULT...",
    .min_operands = 1,
    .needs = "the results to join",
    .examples = "rtprobe merge node1 node2 node3 --output merged\n"
                "rtprobe merge monday.json tuesday.json --json > both.json\n",
    .options = options,
    .options_size = sizeof(struct merge_options),
    .run = run,
};
