/* Writes JUnit XML: a suite for each container, with a case for each finding or clean verdict. */
#include "check/audit/write.h"
#include "check/junit.h"

static enum junit_outcome outcome_of(const struct finding *finding, enum severity fail_on)
{
    return finding->allowed               ? JUNIT_SKIPPED
           : finding->rule->unknown       ? JUNIT_ERRED
           : finding->severity >= fail_on ? JUNIT_FAILED
                                          : JUNIT_PASSED;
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
    size_t counts[JUNIT_OUTCOMES] = {0};
    bool clean = inspected_verdict(inspected, fail_on) == CONFINEMENT_CLEAN;

    counts[JUNIT_PASSED] = clean;
    for (size_t i = 0; i < inspected->finding_count; i++)
        counts[outcome_of(&inspected->findings[i], fail_on)]++;
    junit_open_suite(suite, counts, out);
    if (clean)
        junit_write_case(suite, "verdict", JUNIT_PASSED, NULL, "clean", out);
    for (size_t i = 0; i < inspected->finding_count; i++) {
        const struct finding *finding = &inspected->findings[i];
        AUTO_FREE char *name = unique(seen, finding->rule->id);
        AUTO_FREE char *body = xasprintf("%s: %s. %s Fix: %s", severity_name(finding->severity),
                                         finding->message, json_get_text(finding->details, "why"),
                                         json_get_text(finding->details, "fix"));

        junit_write_case(suite, name, outcome_of(finding, fail_on),
                         finding->allowed ? finding->allowed : finding->message, body, out);
    }
    junit_close_suite(out);
}

void inspection_write_junit(const struct inspection *inspection, FILE *out)
{
    AUTO_JSON json_object *seen = json_object_new_object();

    junit_begin("rtprobe audit", out);
    for (size_t i = 0; i < inspection->count; i++) {
        AUTO_FREE char *label = found_label(inspection->items[i].container);
        AUTO_FREE char *suite = unique(seen, label);

        write_container(&inspection->items[i], suite, inspection->fail_on, out);
    }
    if (inspection->incomplete) {
        AUTO_FREE char *causes = strings_join(&inspection->discovery.unreadable, "; ");
        AUTO_FREE char *suite = unique(seen, "host");

        junit_open_suite(suite, (const size_t[JUNIT_OUTCOMES]){[JUNIT_ERRED] = 1}, out);
        junit_write_case(suite, "discovery", JUNIT_ERRED, "there may be more containers", causes,
                         out);
        junit_close_suite(out);
    }
    junit_end(out);
}
