#include "suite/lifecycle/price.h"

#include <math.h>

#include "stats/stats.h"
#include "suite/lifecycle/keys.h"
#include "suite/lifecycle/metrics.h"
#include "suite/lifecycle/sweep.h"
#include "suite/lifecycle/vary.h"

/* The series of one metric, target and program, which differ only in their variant. */
struct family {
    struct result *result;
    struct series_key key; /* has no params */
    const struct own_program *program;
};

/* One variant's times, and its place on the x axis. */
struct point {
    double x;
    const struct series *series;
};

/* Takes `params`. Returns NULL if the variant has no samples. */
static const struct series *find_times(const struct family *family, json_object *params)
{
    struct series_key key = family->key;
    AUTO_JSON json_object *all = key.params = own_program_add_params(family->program, params);
    const struct series *series = result_find(family->result, &key);

    return series && series->count ? series : NULL;
}

/* Returns NAN if a point has no sample in this round. */
static double slope_in_round(const struct point *points, struct round_medians *times, size_t count,
                             uint32_t round)
{
    double mean_x = 0, first = round_median(&times[0], round), covariance = 0, variance = 0;

    for (size_t i = 0; i < count; i++)
        mean_x += points[i].x / (double)count;
    for (size_t i = 0; i < count; i++) {
        covariance += (points[i].x - mean_x) * (round_median(&times[i], round) - first);
        variance += (points[i].x - mean_x) * (points[i].x - mean_x);
    }
    return covariance / variance;
}

/* Adds METRIC.SUFFIX, with each round's slope as its sample. Takes `params`. */
static void add_slopes(const struct family *family, const char *suffix, json_object *params,
                       const struct point *points, size_t count)
{
    AUTO_FREE char *name = xasprintf("%s.%s", family->key.metric, suffix);
    AUTO_JSON json_object *all = own_program_add_params(family->program, params);
    const struct series_key key = {name, family->key.target, family->key.host, all};
    AUTO_FREE struct round_medians *times = xcalloc(count, sizeof(*times));
    const char *engine = NULL;

    for (size_t i = 0; i < count; i++) {
        if (!points[i].series)
            return;
        engine = points[i].series->engine;
    }
    for (size_t i = 0; i < count; i++)
        times[i] = round_medians_of(series_samples(points[i].series));

    struct series *slopes = result_series(family->result, &key, "ns", BETTER_LOWER);
    if (engine && !slopes->engine)
        slopes->engine = xstrdup(engine);
    for (size_t i = 0; i < times[0].count; i++) {
        double slope = slope_in_round(points, times, count, times[0].rounds[i]);

        if (!isnan(slope))
            series_add(slopes, times[0].rounds[i], slope);
    }
    for (size_t i = 0; i < count; i++)
        round_medians_clear(&times[i]);
}

/* A price is the slope between the points 0 and 1. Takes all three params. */
static void add_price(const struct family *family, json_object *params, json_object *without,
                      json_object *with)
{
    const struct point points[] = {{0, find_times(family, without)}, {1, find_times(family, with)}};

    add_slopes(family, "price", params, points, ARRAY_SIZE(points));
}

static json_object *new_params(const char *name, const char *range)
{
    json_object *params = json_object_new_object();

    json_set_text(params, LIFECYCLE_PARAM_VARY, name);
    json_set_text(params, LIFECYCLE_PARAM_RANGE, range);
    return params;
}

static void add_prices_of_values(const struct family *family, const struct sweep *sweep)
{
    AUTO_JSON json_object *first = sweep_params(sweep, 0);

    for (size_t i = 1; i < json_length(sweep->values); i++) {
        json_object *params = sweep_params(sweep, i);

        json_set(params, LIFECYCLE_PARAM_AGAINST,
                 json_object_get(json_object_object_get(first, LIFECYCLE_PARAM_SETTING)));
        add_price(family, params, sweep_params(sweep, 0), sweep_params(sweep, i));
    }
}

/* With three counts or more, each half also gets a slope, so that a bend in the curve shows. */
static void add_item_costs(const struct family *family, const struct sweep *sweep)
{
    size_t count = json_length(sweep->values), middle = count / 2;
    AUTO_FREE struct point *points = xcalloc(count, sizeof(*points));

    json_array_foreach (sweep->values, value)
        points[value_index] = (struct point){json_object_get_double(value),
                                             find_times(family, sweep_params(sweep, value_index))};
    add_slopes(family, "per_item", new_params(sweep->name, NULL), points, count);
    if (count < 3)
        return;
    add_slopes(family, "per_item", new_params(sweep->name, LIFECYCLE_RANGE_LOWER), points,
               middle + 1);
    add_slopes(family, "per_item", new_params(sweep->name, LIFECYCLE_RANGE_UPPER), points + middle,
               count - middle);
}

void prices_add(struct session *session, const struct own_program *program, const char *item)
{
    AUTO_SWEEP struct sweep sweep = {0};
    struct error ignored;

    if (is_sweep(item))
        sweep_parse(item, &sweep, &ignored);
    for (size_t i = 0; i < session->target_count; i++) {
        for (const struct metric *metric = lifecycle_metrics; metric->name; metric++) {
            const struct family family = {
                session->recorder.result,
                {metric->name, session->targets[i].spec.label, session->recorder.host},
                program};

            if (sweep.kind && lifecycle_has_item_cost(metric))
                add_item_costs(&family, &sweep);
            else if (lifecycle_has_price(metric) && sweep.name)
                add_prices_of_values(&family, &sweep);
            else if (lifecycle_has_price(metric))
                add_price(&family, new_params(item, NULL), vary_params(item, false),
                          vary_params(item, true));
        }
    }
}
