/*
 * Exports medians for github-action-benchmark. That action tracks a series by its name, so names
 * and units must stay the same from run to run.
 */
#include <string.h>

#include "report/report.h"
#include "util/quantity.h"

static json_object *describe(const struct series *series, bool with_host)
{
    const struct summary *summary = &series->summary;
    json_object *entry = json_object_new_object();
    AUTO_FREE char *params = params_text(series->key.params);
    AUTO_FREE char *name =
        xasprintf("%s %s%s%s%s%s", series->key.metric, series->key.target, *params ? " " : "",
                  params, with_host ? " on " : "", with_host ? series->key.host : "");
    AUTO_FREE char *range =
        xasprintf("± %s", format_digits((summary->ci_high - summary->ci_low) / 2).text);
    AUTO_FREE char *extra =
        xasprintf("median of %zu samples; p95 %s; %zu failures", series->count,
                  format_quantity(summary->p95, series->unit).text, series->failures);

    json_set_text(entry, "name", name);
    json_set_text(entry, "unit", series->unit);
    json_set_number(entry, "value", summary->median);
    json_set_text(entry, "range", range);
    json_set_text(entry, "extra", extra);
    return entry;
}

void history_write(const struct view *view, enum better better, FILE *out)
{
    const struct result *result = view->pooled ? view->pooled : view->result;
    AUTO_JSON json_object *entries = json_object_new_array();
    bool with_host = false;

    for (size_t i = 1; i < result->series_count; i++)
        with_host |= strcmp(result->series[i]->key.host, result->series[0]->key.host) != 0;
    for (size_t i = 0; i < result->series_count; i++)
        if (result->series[i]->count && result->series[i]->better == better)
            json_push(entries, describe(result->series[i], with_host));
    fprintf(out, "%s\n", json_compact(entries));
}
