/* Writes JUnit XML: a suite for each container, with a case for each finding or clean verdict. */
#include <string.h>

#include "check/audit/write.h"
#include "util/text.h"

enum outcome {
    PASSED,
    FAILED,
    ERRED,
    SKIPPED,
    OUTCOME_COUNT
};

static void write_escaped(const char *raw, FILE *out)
{
    AUTO_FREE char *text = text_printable(raw);

    for (const char *at = text; *at; at++) {
        /* U+FFFE and U+FFFF are valid UTF-8, but XML does not allow them. */
        if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            fputs("&#xFFFD;", out);
            at += 2;
        } else {
            fprintf(out, strchr("<>&\"", *at) ? "&#%d;" : "%c", *at);
        }
    }
}

static void write_attribute(const char *name, const char *value, FILE *out)
{
    fprintf(out, " %s=\"", name);
    write_escaped(value, out);
    fputc('"', out);
}

static void write_case(const char *suite, const char *name, enum outcome outcome,
                       const char *message, const char *body, FILE *out)
{
    static const char *const elements[] = {"system-out", "failure", "error", "skipped"};

    fputs("    <testcase", out);
    write_attribute("classname", suite, out);
    write_attribute("name", name, out);
    fprintf(out, "><%s", elements[outcome]);
    if (outcome != PASSED)
        write_attribute("message", message, out);
    fputc('>', out);
    write_escaped(body, out);
    fprintf(out, "</%s></testcase>\n", elements[outcome]);
}

static void open_suite(const char *name, const size_t counts[OUTCOME_COUNT], FILE *out)
{
    fputs("  <testsuite", out);
    write_attribute("name", name, out);
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n",
            counts[PASSED] + counts[FAILED] + counts[ERRED] + counts[SKIPPED], counts[FAILED],
            counts[ERRED], counts[SKIPPED]);
}

static enum outcome outcome_of(const struct finding *finding, enum severity fail_on)
{
    return finding->allowed               ? SKIPPED
           : finding->rule->unknown       ? ERRED
           : finding->severity >= fail_on ? FAILED
                                          : PASSED;
}

/*
 * Appends a number to a name that is in `seen`, because GitLab drops test cases with duplicate
 * names. The caller frees the result.
 */
static char *unique(json_object *seen, const char *name)
{
    int64_t count = json_get_int(seen, name) + 1;

    json_set_int(seen, name, count);
    return count == 1 ? xstrdup(name) : xasprintf("%s #%d", name, (int)count);
}

static void write_container(const struct inspected *inspected, const char *suite,
                            enum severity fail_on, FILE *out)
{
    AUTO_JSON json_object *seen = json_object_new_object();
    size_t counts[OUTCOME_COUNT] = {0};
    bool clean = inspected_verdict(inspected, fail_on) == CONFINEMENT_CLEAN;

    counts[PASSED] = clean;
    for (size_t i = 0; i < inspected->finding_count; i++)
        counts[outcome_of(&inspected->findings[i], fail_on)]++;
    open_suite(suite, counts, out);
    if (clean)
        write_case(suite, "verdict", PASSED, NULL, "clean", out);
    for (size_t i = 0; i < inspected->finding_count; i++) {
        const struct finding *finding = &inspected->findings[i];
        AUTO_FREE char *name = unique(seen, finding->rule->id);
        AUTO_FREE char *body = xasprintf("%s: %s. %s Fix: %s", severity_name(finding->severity),
                                         finding->message, json_get_text(finding->details, "why"),
                                         json_get_text(finding->details, "fix"));

        write_case(suite, name, outcome_of(finding, fail_on),
                   finding->allowed ? finding->allowed : finding->message, body, out);
    }
    fputs("  </testsuite>\n", out);
}

void inspection_write_junit(const struct inspection *inspection, FILE *out)
{
    AUTO_JSON json_object *seen = json_object_new_object();

    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"rtprobe audit\">\n", out);
    for (size_t i = 0; i < inspection->count; i++) {
        AUTO_FREE char *label = found_label(inspection->items[i].container);
        AUTO_FREE char *suite = unique(seen, label);

        write_container(&inspection->items[i], suite, inspection->fail_on, out);
    }
    if (inspection->incomplete) {
        AUTO_FREE char *causes = strings_join(&inspection->discovery.unreadable, "; ");
        AUTO_FREE char *suite = unique(seen, "host");

        open_suite(suite, (const size_t[OUTCOME_COUNT]){[ERRED] = 1}, out);
        write_case(suite, "discovery", ERRED, "there may be more containers", causes, out);
        fputs("  </testsuite>\n", out);
    }
    fputs("</testsuites>\n", out);
}
