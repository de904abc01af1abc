#include "report/gate.h"

#include <inttypes.h>
#include <math.h>

#include "report/report.h"
#include "result/gate.h"
#include "util/quantity.h"

/* The table has the rest. */
#define MAX_REASONS 6

static json_object *gate_of(const struct result *result)
{
    return json_get(result->document, GATE_KEY, json_type_object);
}

static json_object *metrics_of(const struct result *result)
{
    return json_get(gate_of(result), "metrics", json_type_array);
}

/* The checkpoint of a plan has the metrics of its finished cells, but no verdict yet. */
bool result_has_gate(const struct result *result)
{
    return json_get_text(gate_of(result), "verdict");
}

/* The entry's ratio or an end of its interval, as "+3.2%", or as "2.63x" if the ratio is large. */
static struct quantity_text format_change(json_object *entry, double ratio)
{
    struct quantity_text change;

    if (json_get_number(entry, "ratio") >= 2)
        snprintf(change.text, sizeof(change.text), ratio < 1e6 ? "%.2fx" : "%.0ex", ratio);
    else
        snprintf(change.text, sizeof(change.text), "%+.1f%%", 100 * (ratio - 1));
    return change;
}

/* The caller frees it. */
static char *interval_text(json_object *entry)
{
    double low = gate_bound(entry, 0), high = gate_bound(entry, 1);

    if (low > 0 && isfinite(high))
        return xasprintf("%s to %s", format_change(entry, low).text,
                         format_change(entry, high).text);
    if (low > 0 || isfinite(high))
        return xasprintf("at %s %s", low > 0 ? "least" : "most",
                         format_change(entry, low > 0 ? low : high).text);
    return xstrdup("too few rounds for an interval");
}

static char *metric_title(json_object *entry)
{
    return title_with_params(json_text_or_empty(entry, "metric"),
                             json_get(entry, RECORD_PARAMS, json_type_object));
}

/* What the rounds could have found, and what would decide the question. The caller frees it. */
static char *outlook(json_object *gate, json_object *entry)
{
    double detect = json_get_number(gate, "detect");
    double detectable = json_get_number(entry, "detectable");
    double rounds = json_get_number(entry, "pairs");
    double needed = rounds * pow(log1p(detectable) / log1p(detect), 2);

    if (gate_verdict_of(gate) != GATE_UNDECIDED || gate_verdict_of(entry) != GATE_UNDECIDED ||
        !isfinite(needed))
        return xstrdup("");
    if (needed <= rounds)
        return xasprintf(" These rounds could have detected %.1f%%; a few more should decide it.",
                         100 * detectable);

    double step = pow(10, floor(log10(needed)) - 1);
    return xasprintf(" These rounds could have detected %.1f%%; %g%% needs about %.0f rounds.",
                     100 * detectable, 100 * detect, ceil(needed / step) * step);
}

/* Explains a verdict that is graver than the ratio and its interval suggest. */
static bool has_far_worse_rounds(json_object *gate, json_object *entry)
{
    double size = log1p(json_get_number(gate, "detect"));
    double mean = fabs(log(json_get_number(entry, "mean_ratio")));

    return gate_verdict_of(entry) != GATE_PASS && mean >= size &&
           fabs(log(json_get_number(entry, "ratio"))) < size / 2;
}

static void describe_metric(json_object *gate, json_object *entry, struct strings *sentences)
{
    AUTO_FREE char *title = metric_title(entry);
    AUTO_FREE char *interval = interval_text(entry);
    AUTO_FREE char *more =
        has_far_worse_rounds(gate, entry)
            ? xasprintf(" Some rounds differ by far more, so the mean is %+.1f%%.",
                        100 * (json_get_number(entry, "mean_ratio") - 1))
            : outlook(gate, entry);

    strings_addf(sentences, "%s of %s against %s: %s (%s), %s.%s", title,
                 json_text_or_empty(entry, RECORD_TARGET), json_text_or_empty(entry, "baseline"),
                 format_change(entry, json_get_number(entry, "ratio")).text, interval,
                 gate_verdict_name(gate_verdict_of(entry)), more);
}

static double size_of_change(json_object *entry)
{
    return fabs(log(json_get_number(entry, "ratio")));
}

static int gravest_first(const void *left, const void *right)
{
    json_object *a = *(json_object *const *)left, *b = *(json_object *const *)right;
    int order = (int)gate_verdict_of(b) - (int)gate_verdict_of(a);

    return order
               ? order
               : (size_of_change(a) < size_of_change(b)) - (size_of_change(a) > size_of_change(b));
}

/* The caller frees the array, but not its entries. */
static json_object **sorted_metrics(const struct result *result)
{
    size_t count = json_length(metrics_of(result));
    json_object **entries = xcalloc(count, sizeof(json_object *));

    for (size_t i = 0; i < count; i++)
        entries[i] = json_object_array_get_idx(metrics_of(result), i);
    if (count)
        qsort(entries, count, sizeof(json_object *), gravest_first);
    return entries;
}

/* The caller frees it. */
static char *headline(const struct result *result)
{
    json_object *gate = gate_of(result);
    double percent = 100 * json_get_number(gate, "detect");
    int64_t rounds = 0;

    json_array_foreach (metrics_of(result), entry)
        rounds = json_get_int(entry, "pairs") > rounds ? json_get_int(entry, "pairs") : rounds;
    AUTO_FREE char *after = xasprintf("after %" PRId64 " round%s", rounds, rounds == 1 ? "" : "s");

    if (gate_verdict_of(gate) == GATE_REGRESSION)
        return xasprintf("Gate: regression, found %s.", after);
    if (gate_verdict_of(gate) == GATE_PASS)
        return xasprintf("Gate: pass. A regression of %g%% is ruled out %s.%s", percent, after,
                         json_get_bool(gate, "other_finding")
                             ? " The exit code is 1 all the same, since a target failed a check."
                             : "");
    if (result_was_interrupted(result))
        return xstrdup("Gate: undecided, because the run was interrupted.");

    json_object *untested = json_get(gate, "untested", json_type_array);
    if (json_length(untested) && !json_length(result_list(result, "errors")))
        return xasprintf("Gate: undecided, because there is nothing to compare %s with: it has no "
                         "samples of a metric that another target has.",
                         json_object_get_string(json_object_array_get_idx(untested, 0)) ?: "");
    if (!json_get_bool(gate, "complete"))
        return xstrdup("Gate: undecided, because a measurement failed.");
    return xasprintf("Gate: undecided. A regression of %g%% is neither found nor ruled out %s; "
                     "allow more with --budget or --runs.",
                     percent, after);
}

void gate_describe(const struct result *result, struct strings *sentences)
{
    if (!result_has_gate(result))
        return;

    AUTO_FREE json_object **entries = sorted_metrics(result);
    AUTO_FREE char *verdict = headline(result);
    size_t count = json_length(metrics_of(result));

    strings_add(sentences, verdict);
    for (size_t i = 0; i < count && i < MAX_REASONS; i++)
        describe_metric(gate_of(result), entries[i], sentences);
    if (count > MAX_REASONS)
        strings_addf(sentences, "The gate tested %zu more, none with a graver verdict.",
                     count - MAX_REASONS);
}

static void add_median(struct grid *grid, const struct result *result, json_object *entry,
                       const char *target_key)
{
    struct series_key key = series_key_from_json(entry);

    key.target = json_text_or_empty(entry, target_key);
    const struct series *series = key.metric && key.host ? result_find(result, &key) : NULL;
    grid_cell(grid, "%s: %s", key.target,
              series ? format_quantity(series->summary.median, series->unit).text : "");
}

static void write_table(const struct result *result, struct document *document)
{
    AUTO_FREE json_object **entries = sorted_metrics(result);
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "metric", ALIGN_LEFT);
    grid_column(&grid, "baseline", ALIGN_RIGHT);
    grid_column(&grid, "target", ALIGN_RIGHT);
    grid_column(&grid, "change", ALIGN_RIGHT);
    grid_column(&grid, "95% interval", ALIGN_RIGHT);
    grid_column(&grid, "verdict", ALIGN_LEFT);
    for (size_t i = 0; i < json_length(metrics_of(result)); i++) {
        AUTO_FREE char *title = metric_title(entries[i]);
        AUTO_FREE char *interval = interval_text(entries[i]);

        grid_row(&grid);
        grid_cell(&grid, "%s", title);
        add_median(&grid, result, entries[i], "baseline");
        add_median(&grid, result, entries[i], RECORD_TARGET);
        grid_cell(&grid, "%s",
                  format_change(entries[i], json_get_number(entries[i], "ratio")).text);
        grid_cell(&grid, "%s", interval);
        grid_cell(&grid, "%s", gate_verdict_name(gate_verdict_of(entries[i])));
    }
    document_grid(document, &grid);
}

void gate_write_summary(const struct result *result, FILE *out)
{
    struct document document = {.format = &document_markdown, .out = out};
    AUTO_FREE char *verdict = headline(result);
    AUTO_STRINGS struct strings doubts = {0};
    AUTO_STRINGS struct strings command = {0};

    document_heading(&document, 2, "rtprobe: %s",
                     gate_verdict_name(gate_verdict_of(gate_of(result))));
    document_paragraph(&document, "%s", verdict);
    write_table(result, &document);
    json_array_foreach (metrics_of(result), entry)
        if (gate_verdict_of(entry) == GATE_UNDECIDED &&
            gate_verdict_of(gate_of(result)) == GATE_UNDECIDED)
            describe_metric(gate_of(result), entry, &doubts);
    json_array_foreach (result_list(result, "warnings"), warning)
        strings_addf(&doubts, "Warning: %s", json_text_or_empty(warning, "message"));
    document_list(&document, &doubts);
    remarks_write(result, &document);
    strings_add(&command, json_text_or_empty(result->document, "command"));
    document_code(&document, &command);
}
