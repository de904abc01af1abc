/* Writes JUnit XML: a suite for each target, with a case for each check or skipped setting. */
#include <string.h>

#include "check/junit.h"
#include "conform/conform.h"

struct junit_case {
    char *name, *message;
    enum junit_outcome outcome;
};

static struct junit_case case_of_check(json_object *check)
{
    const char *verdict = json_get_text(check, "verdict"), *known = json_get_text(check, "known");
    const char *reason = known ? known : json_get_text(check, "reason");

    return (struct junit_case){
        xasprintf("%s (%s)", json_get_text(check, "setting"), check_process_name(check)),
        reason ? xasprintf("%s: %s", verdict, reason)
               : xasprintf("%s: asked %s, got %s", verdict,
                           json_compact(json_object_object_get(check, "asked")),
                           json_compact(json_object_object_get(check, "got"))),
        .outcome = known                             ? JUNIT_SKIPPED
                   : check_differs(check)            ? JUNIT_FAILED
                   : strcmp(verdict, "unknown") == 0 ? JUNIT_ERRED
                                                     : JUNIT_PASSED};
}

static bool is_of(json_object *entry, const char *label)
{
    return strcmp(json_text_or_empty(entry, "target"), label) == 0;
}

static void write_target(json_object *answer, const char *label, FILE *out)
{
    json_object *checks = json_get(answer, "checks", json_type_array);
    json_object *skipped = json_get(answer, "skipped", json_type_array);
    json_object *errors = json_get(answer, "errors", json_type_array);
    AUTO_FREE struct junit_case *cases = NULL;
    size_t count = 0, counts[JUNIT_OUTCOMES] = {0};

    json_array_foreach (checks, check)
        if (is_of(check, label))
            *ARRAY_APPEND(cases, count) = case_of_check(check);
    json_array_foreach (skipped, entry)
        if (is_of(entry, label) && json_get_text(entry, "setting"))
            *ARRAY_APPEND(cases, count) =
                (struct junit_case){xstrdup(json_get_text(entry, "setting")),
                                    xstrdup(json_get_text(entry, "reason")), JUNIT_SKIPPED};
    json_array_foreach (errors, error)
        if (is_of(error, label))
            *ARRAY_APPEND(cases, count) = (struct junit_case){
                xstrdup("start"), xstrdup(json_get_text(error, "message")), JUNIT_ERRED};
    if (json_get_bool(answer, "interrupted"))
        *ARRAY_APPEND(cases, count) =
            (struct junit_case){xstrdup("finish"), xstrdup("interrupted"), JUNIT_ERRED};

    for (size_t i = 0; i < count; i++)
        counts[cases[i].outcome]++;
    junit_open_suite(label, counts, out);
    for (size_t i = 0; i < count; i++) {
        junit_write_case(label, cases[i].name, cases[i].outcome, cases[i].message, cases[i].message,
                         out);
        free(cases[i].name);
        free(cases[i].message);
    }
    junit_close_suite(out);
}

void conform_write_junit(json_object *answer, FILE *out)
{
    json_object *targets = json_get(answer, "targets", json_type_array);

    junit_begin("rtprobe conform", out);
    json_array_foreach (targets, target)
        write_target(answer, json_get_text(target, "label"), out);
    junit_end(out);
}
