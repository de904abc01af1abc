#include "run/plan_outline.h"

#include <math.h>
#include <string.h>

#include "plan/setting.h"
#include "run/session.h"
#include "suite/suite.h"
#include "util/quantity.h"

/*
 * The estimate assumes these if the plan gives no number of rounds, or if the suite gives no time
 * for a round.
 */
#define ASSUMED_WARMUP 1
#define ASSUMED_BUDGET_NS (20.0 * NS_PER_S)
#define ASSUMED_MIN_RUNS 3
#define ASSUMED_ROUND_NS NS_PER_S

static bool same_texts(const struct strings *a, const struct strings *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

/* Returns the options that differ from their defaults, written as in a plan file. */
static json_object *changed_values(const struct option_def *defs, const void *values,
                                   const void *defaults)
{
    json_object *changed = json_object_new_object();

    for (; defs && defs->name; defs++) {
        AUTO_STRINGS struct strings texts = {0};
        AUTO_STRINGS struct strings usual = {0};

        option_format(defs, values, &texts);
        option_format(defs, defaults, &usual);
        if (same_texts(&texts, &usual))
            continue;
        json_set(changed, defs->name,
                 setting_takes_list(defs) ? json_texts(strings_argv(&texts))
                                          : json_text(texts.count ? texts.items[0] : "0"));
    }
    return changed;
}

static json_object *outline_cell(const struct plan_file *file, size_t index)
{
    const struct plan *plan = file->plan;
    const struct cell *cell = &plan->cells[index];
    const struct suite *suite = cell->suite;
    uint64_t runs = cell->runs ? cell->runs : plan->runs;
    uint64_t warmup = cell->warmup != PLAN_AUTOMATIC ? cell->warmup : plan->warmup;
    AUTO_FREE void *defaults = xcalloc(1, suite->options_size);
    json_object *entry = json_object_new_object();

    options_init(suite->options, defaults);
    options_finish(suite->options, defaults);
    settings_scale(suite->options, defaults, file->scale, false);
    json_set_text(entry, "suite", suite->name);
    json_set(entry, "settings", changed_values(suite->options, cell->options, defaults));
    json_set(entry, "params", json_object_get(file->origins[index].params));
    if (runs)
        json_set_int(entry, "runs", (int64_t)runs);
    if (warmup != PLAN_AUTOMATIC)
        json_set_int(entry, "warmup", (int64_t)warmup);
    options_clear(suite->options, defaults);
    return entry;
}

json_object *plan_outline(const struct plan_file *file)
{
    /*
     * Settings that the outline omits: they may change when a run is resumed, or are stored
     * elsewhere in the result.
     */
    static const char *const left_out[] = {"json", "verbose", "output", "fail-if-worse", "timeout",
                                           "runs", "warmup",  "seed",   "budget"};
    const struct plan *plan = file->plan;
    json_object *outline = json_object_new_object();
    struct plan defaults;

    plan_init(&defaults);
    json_set_text(outline, "file", file->tree.file);
    json_set_text(outline, "description", file->description);
    json_set_number(outline, "scale", file->scale);
    json_object *settings =
        json_set(outline, "settings", changed_values(plan_options, plan, &defaults));
    for (size_t i = 0; i < ARRAY_SIZE(left_out); i++)
        json_object_object_del(settings, left_out[i]);
    plan_clear(&defaults);

    json_object *cells = json_ensure_array(outline, "cells");
    for (size_t i = 0; i < plan->cell_count; i++)
        json_push(cells, outline_cell(file, i));
    return outline;
}

static double estimate_cell_ns(const struct cell *cell, json_object *entry, size_t target_count)
{
    const struct suite *suite = cell->suite;
    json_object *runs = json_get(entry, "runs", json_type_int);
    json_object *warmup = json_get(entry, "warmup", json_type_int);
    double round_ns = (double)(suite->round_estimate_ns ? suite->round_estimate_ns(cell->options)
                                                        : ASSUMED_ROUND_NS) *
                      (double)(suite->needs_no_target ? 1 : target_count);

    return round_ns * (warmup ? json_object_get_double(warmup) : ASSUMED_WARMUP) +
           (runs ? round_ns * json_object_get_double(runs)
                 : fmax(ASSUMED_BUDGET_NS, ASSUMED_MIN_RUNS * round_ns));
}

void plan_outline_estimate(const struct plan *plan, json_object *outline)
{
    json_object *cells = json_get(outline, "cells", json_type_array);
    AUTO_STRINGS struct strings targets = {0};
    double total_ns = 0;

    session_list_targets(plan, &targets);
    json_set(outline, "targets", json_texts(strings_argv(&targets)));
    for (size_t i = 0; i < plan->cell_count; i++) {
        json_object *entry = json_object_array_get_idx(cells, i);
        double cell_ns = estimate_cell_ns(&plan->cells[i], entry, targets.count);

        /* A gate may stop sooner, but may also use up its budget. */
        if (plan->detect > 0) {
            double share_ns = (double)plan_budget_ns(plan) / (double)plan->cell_count;

            cell_ns = json_get(entry, "runs", json_type_int) ? fmin(cell_ns, share_ns) : share_ns;
        }
        json_set_number(entry, "estimate_ns", cell_ns);
        total_ns += cell_ns;
    }
    json_set_number(outline, "estimate_ns", total_ns);
}
