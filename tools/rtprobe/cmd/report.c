/* rtprobe report: prints stored results, or writes them as a web page. */
#include "report/report.h"
#include "cmd/measure.h"
#include "report/writers.h"
#include "result/load.h"
#include "util/stop.h"

struct report_options {
    char *output;
    bool json, markdown, verbose;
};

static const struct option_def options[] = {
    {"output", OPTION_TEXT, offsetof(struct report_options, output), "DIR",
     "Write the page, Markdown, charts and github-action-benchmark files in this directory",
     .is_path = true},
    {"verbose", OPTION_FLAG, offsetof(struct report_options, verbose), NULL,
     "Print every table, and the whole summary"},
    {"json", OPTION_FLAG, offsetof(struct report_options, json), NULL,
     "Print only JSON on stdout, one result a line"},
    {"markdown", OPTION_FLAG, offsetof(struct report_options, markdown), NULL,
     "Print Markdown, for a pull request, in place of the table; --json overrides this"},
    {0},
};

static void print(const struct report_options *chosen, const struct named_result *results,
                  size_t count, FILE *out)
{
    struct document markdown = {.format = &document_markdown, .out = out};

    for (size_t i = 0; i < count; i++) {
        if (chosen->json) {
            result_print_json(results[i].result, out);
        } else if (chosen->markdown) {
            AUTO_VIEW struct view view = view_of(results[i].result);
            report_write(&view, NULL, &markdown);
        } else if (!chosen->output) {
            struct document terminal = {&document_terminal, out, .started = i > 0};
            if (count > 1)
                document_heading(&terminal, 1, "%s", results[i].name);
            result_print_table(results[i].result, chosen->verbose, out);
        }
    }
}

/* Saves before printing, so that the page is written even if stdout is a closed pipe. */
static enum exit_code publish(const struct report_options *chosen,
                              const struct named_result *results, size_t count)
{
    AUTO_DRAFT struct draft text = {0};
    enum exit_code code = EXIT_CLEAN;
    struct error err;

    if (chosen->output) {
        stop_catch_signals(); /* Ctrl-C must not leave the half-written files behind */
        if (report_save(results, count, chosen->output, &err) < 0)
            code = command_fail(EXIT_USAGE, &err);
    }
    print(chosen, results, count, draft_open(&text));
    return !measure_print(&text) && code == EXIT_CLEAN ? EXIT_UNKNOWN : code;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct strings *paths = &invocation->operands;
    AUTO_FREE struct named_result *results = xcalloc(paths->count, sizeof(*results));
    size_t loaded = 0;
    struct error err;

    for (; loaded < paths->count; loaded++) {
        results[loaded].name = paths->items[loaded];
        if (result_load(paths->items[loaded], &results[loaded].result, &err) < 0)
            break;
        result_analyse(results[loaded].result);
    }

    enum exit_code code = loaded < paths->count ? command_fail(EXIT_USAGE, &err)
                                                : publish(invocation->options, results, loaded);
    for (size_t i = 0; i < loaded; i++)
        result_free(results[i].result);
    return code;
}

const struct command report_command = {
    .name = "report",
    .summary = "Make a page with findings, charts and tables from stored results",
    .operands = "RESULT...",
    .min_operands = 1,
    .needs = "a result: a JSON file, or the directory of an earlier --output",
    .examples = "rtprobe report results --output page\n"
                "rtprobe report monday tuesday --output page\n"
                "rtprobe report results --markdown > comment.md\n"
                "rtprobe report results/result.json\n",
    .options = options,
    .options_size = sizeof(struct report_options),
    .run = run,
};
