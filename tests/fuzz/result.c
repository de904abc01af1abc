/* Fuzzes the loading of a stored result, and then reports, compares and merges it in memory. */
#include "fuzz.h"
#include "report/change.h"
#include "report/report.h"
#include "report/writers.h"
#include "result/load.h"
#include "result/merge.h"

static void report(const struct result *result, FILE *out)
{
    AUTO_VIEW struct view view = view_of(result);

    result_print_json(result, out);
    result_print_table(result, false, out);
    result_print_table(result, true, out);
    report_write(&view, NULL, &(struct document){.format = &document_markdown, .out = out});
    report_write(&view, NULL, &(struct document){.format = &document_html, .out = out});
    history_write(&view, BETTER_LOWER, out);
}

static void compare_with_itself(const struct result *result, FILE *out)
{
    const struct change_rules rules = {.threshold = 0.05};
    AUTO_CHANGES struct changes changes = {0};
    struct error err;

    if (accepted(changes_find(result, result, &rules, &changes, &err), &err)) {
        EXPECT(changes.regressions == 0);
        changes_print_table(&changes, CHANGES_BRIEF, out);
    }
}

static void merge(const struct result *result)
{
    AUTO_MERGER struct merger merger = {0};
    struct error err;

    if (accepted(merger_add(&merger, result, "source", &err), &err))
        result_free(merger_finish(&merger));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_text(bytes, length);
    AUTO_JSON json_object *json = NULL;
    struct result *result;
    struct error err;

    if (!accepted(json_parse(text, strlen(text), &json, &err), &err) ||
        !accepted(result_from_json(json, &result, &err), &err))
        return 0;

    FILE *out = fopen("/dev/null", "we");
    EXPECT(out);
    result_analyse(result);
    report(result, out);
    compare_with_itself(result, out);
    merge(result);
    fclose(out);
    result_free(result);
    return 0;
}
