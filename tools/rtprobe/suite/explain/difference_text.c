/* Writes a stored difference: the gap between two records, and the costs that make it up. */
#include <math.h>
#include <string.h>

#include "suite/explain/keys.h"
#include "suite/explain/record.h"
#include "suite/explain/waterfall.h"
#include "util/quantity.h"

#define MOST_UNPROVEN 3
#define LEAST_OTHER_WORK_SHARE 0.01

struct estimate {
    double value_ns, low_ns, high_ns;
    bool has_interval, is_proven;
};

static struct estimate estimate_of(json_object *entry)
{
    json_object *interval = json_get(entry, EXPLAIN_INTERVAL, json_type_array);
    struct estimate estimate = {stored_number(entry, EXPLAIN_DIFFERENCE_NS)};

    if (json_length(interval) != 2)
        return estimate;
    estimate.low_ns = json_object_get_double(json_object_array_get_idx(interval, 0));
    estimate.high_ns = json_object_get_double(json_object_array_get_idx(interval, 1));
    estimate.has_interval = true;
    estimate.is_proven = estimate.low_ns > 0 || estimate.high_ns < 0;
    return estimate;
}

static struct quantity_text time_text(json_object *entry, const char *key)
{
    return format_quantity(stored_number(entry, key), "ns");
}

/* A record under load is compared with its own target. */
static char *baseline_name(json_object *record)
{
    const char *label = json_text_or_empty(record, RECORD_BASELINE);
    bool is_own = strcmp(label, json_text_or_empty(record, RECORD_TARGET)) == 0;

    return xasprintf("%s%s", label, is_own ? " alone" : "");
}

static char *describe_gap(const struct result *result, json_object *record)
{
    json_object *difference = record_difference(record);
    struct estimate gap = estimate_of(difference);
    AUTO_FREE char *name = record_name(result, record);
    AUTO_FREE char *baseline = baseline_name(record);

    if (!gap.is_proven)
        return xasprintf("In total, %s and %s cannot be told apart", name, baseline);
    return xasprintf("%s takes %s %s than %s", name, format_quantity(fabs(gap.value_ns), "ns").text,
                     gap.value_ns > 0 ? "longer" : "less", baseline);
}

char *difference_summary(const struct result *result, json_object *record)
{
    json_object *difference = record_difference(record);
    json_object *costs = json_get(difference, EXPLAIN_COSTS, json_type_array);
    json_object *first = json_length(costs) ? json_object_array_get_idx(costs, 0) : NULL;
    AUTO_FREE char *gap = describe_gap(result, record);
    struct estimate largest = estimate_of(first);

    if (!largest.is_proven)
        return xasprintf("%s. No single cost is proven to differ.", gap);
    return xasprintf("%s. The largest difference is %+.2f ms, mostly in %s: %s.", gap,
                     largest.value_ns / NS_PER_MS, json_text_or_empty(first, EXPLAIN_PHASE),
                     json_text_or_empty(first, EXPLAIN_TEXT));
}

static void write_gap(const struct result *result, json_object *record, struct document *document)
{
    json_object *difference = record_difference(record);
    struct estimate gap = estimate_of(difference);
    AUTO_FREE char *headline = describe_gap(result, record);
    AUTO_FREE char *interval = gap.has_interval
                                   ? xasprintf("; the difference is %+.2f to %+.2f ms",
                                               gap.low_ns / NS_PER_MS, gap.high_ns / NS_PER_MS)
                                   : xstrdup("");
    AUTO_STRINGS struct strings phases = {0};

    json_get_texts(difference, EXPLAIN_PHASES, &phases);
    AUTO_FREE char *sum = strings_join(&phases, " + ");
    double rounds = stored_number(difference, EXPLAIN_ROUNDS);
    document_paragraph(document, "%s: %s against %s for %s (the mean of %.0f round%s%s).", headline,
                       time_text(difference, EXPLAIN_TOTAL_NS).text,
                       time_text(difference, EXPLAIN_BASELINE_NS).text, sum, rounds,
                       rounds == 1 ? "" : "s", interval);
}

static void add_cost_row(struct grid *grid, json_object *cost)
{
    struct estimate estimate = estimate_of(cost);
    double count = stored_number(cost, EXPLAIN_COUNT);
    double baseline_count = stored_number(cost, EXPLAIN_BASELINE_COUNT);

    grid_row(grid);
    grid_cell(grid, "%+.2f", estimate.value_ns / NS_PER_MS);
    grid_cell(grid, estimate.has_interval ? "%+.2f to %+.2f" : "", estimate.low_ns / NS_PER_MS,
              estimate.high_ns / NS_PER_MS);
    grid_cell(grid, count != baseline_count ? "%+.0f" : "", count - baseline_count);
    grid_cell(grid, "%s", json_text_or_empty(cost, EXPLAIN_PHASE));
    grid_cell(grid, "%s%s", estimate.is_proven ? "" : "(not proven) ",
              json_text_or_empty(cost, EXPLAIN_TEXT));
}

static void write_other_work(json_object *difference, struct document *document)
{
    double own_ns = stored_number(difference, EXPLAIN_OTHER_WORK_NS);
    double baseline_ns = stored_number(difference, EXPLAIN_BASELINE_OTHER_WORK_NS);

    if (fmax(own_ns, baseline_ns) <
        LEAST_OTHER_WORK_SHARE * stored_number(difference, EXPLAIN_TOTAL_NS))
        return;
    document->started = false;
    document_paragraph(document,
                       "These figures leave out time lost to unrelated processes: %s against %s.",
                       format_quantity(own_ns, "ns").text, format_quantity(baseline_ns, "ns").text);
}

void difference_write(const struct result *result, json_object *record, size_t most_costs,
                      struct document *document)
{
    json_object *difference = record_difference(record);
    struct estimate gap = estimate_of(difference);
    AUTO_GRID struct grid grid = {0};
    size_t unproven = 0;
    double listed_ns = 0;

    grid_column(&grid, "ms", ALIGN_RIGHT);
    grid_column(&grid, "95% interval", ALIGN_RIGHT);
    grid_column(&grid, "count", ALIGN_RIGHT);
    grid_column(&grid, "mostly in", ALIGN_LEFT);
    grid_column(&grid, "cost", ALIGN_LEFT);
    json_array_foreach (json_get(difference, EXPLAIN_COSTS, json_type_array), cost) {
        struct estimate estimate = estimate_of(cost);

        unproven += estimate.has_interval && !estimate.is_proven;
        if (grid.row_count == most_costs || unproven > MOST_UNPROVEN)
            break;
        add_cost_row(&grid, cost);
        listed_ns += estimate.value_ns;
    }

    write_gap(result, record, document);
    document_grid(document, &grid);
    if (gap.is_proven && gap.value_ns != 0 && grid.row_count) {
        document->started = false;
        document_paragraph(document, "These costs add up to %+.2f ms, which is %.0f%% of the gap.",
                           listed_ns / NS_PER_MS, 100 * listed_ns / gap.value_ns);
    }
    write_other_work(difference, document);
}
