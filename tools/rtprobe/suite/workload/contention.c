#include "suite/workload/contention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "report/section.h"
#include "report/view.h"
#include "stats/stats.h"
#include "suite/workload/keys.h"

static int64_t containers_of(const struct series *series)
{
    return json_get_int(series->key.params, WORKLOAD_PARAM_CONTAINERS);
}

/* The params of the same measurement in one container alone. The caller frees them. */
static json_object *solo_params(const struct series *series)
{
    json_object *params = NULL;

    json_object_deep_copy(series->key.params, &params, NULL);
    json_object_object_del(params, WORKLOAD_PARAM_NEIGHBOUR);
    json_set_int(params, WORKLOAD_PARAM_CONTAINERS, 1);
    return params;
}

/*
 * Returns the series of `target` and `params` that has the metric and host of `like`. NULL if there
 * is none with samples.
 */
static const struct series *find(const struct result *result, const struct series *like,
                                 const char *target, json_object *params)
{
    const struct series *series =
        result_find(result, &(struct series_key){like->key.metric, target, like->key.host, params});

    return series && series->count ? series : NULL;
}

/* As find(), for the first target that has samples. `control` limits it to control targets. */
static const struct series *find_first(const struct result *result, const struct series *like,
                                       json_object *params, bool control)
{
    AUTO_STRINGS struct strings labels = result_labels(result);

    for (size_t i = 0; i < labels.count; i++) {
        const struct series *series = find(result, like, labels.items[i], params);

        if (series && (!control || target_is_control(result, labels.items[i])))
            return series;
    }
    return NULL;
}

static double speed_ratio(enum better better, double value, double reference)
{
    if (!(value > 0 && reference > 0))
        return NAN;
    return better == BETTER_HIGHER ? value / reference : reference / value;
}

static double relative_speed(const struct series *series, const struct series *reference)
{
    if (!series || !reference)
        return NAN;
    return speed_ratio(series->better, series->summary.median, reference->summary.median);
}

/* The four series from which the runtime's share of a loss is computed. */
enum {
    LOADED,
    SOLO,
    HOST_LOADED,
    HOST_SOLO,
    ROLE_COUNT
};

static void find_interval(struct loss *loss, const struct series *const roles[ROLE_COUNT])
{
    AUTO_FREE double *shares = xcalloc(loss->series->count, sizeof(double));
    enum better better = loss->series->better;
    struct round_medians all[ROLE_COUNT];
    size_t count = 0;

    for (size_t i = 0; i < ROLE_COUNT; i++)
        all[i] = round_medians_of(series_samples(roles[i]));
    for (size_t i = 0; i < all[LOADED].count; i++) {
        uint32_t round = all[LOADED].rounds[i];

        shares[count] = speed_ratio(better, round_median(&all[HOST_LOADED], round),
                                    round_median(&all[HOST_SOLO], round)) -
                        speed_ratio(better, all[LOADED].values[i], round_median(&all[SOLO], round));
        count += !isnan(shares[count]);
    }
    stats_sort(shares, count);
    if (count >= STATS_MIN_ROUNDS)
        stats_median_ci95(shares, count, &loss->runtime_low, &loss->runtime_high);
    for (size_t i = 0; i < ROLE_COUNT; i++)
        round_medians_clear(&all[i]);
}

static char *title_of(const struct result *result, const struct series *series)
{
    AUTO_JSON json_object *params = solo_params(series);
    bool many = result_host_count(result) > 1;

    json_object_object_del(params, WORKLOAD_PARAM_CONTAINERS);
    AUTO_FREE char *text = params_text(params);
    return xasprintf("%s%s%s%s%s", series->key.metric, *text ? " " : "", text, many ? " on " : "",
                     many ? series->key.host : "");
}

static struct loss loss_of(const struct result *result, const struct series *series)
{
    AUTO_JSON json_object *solo = solo_params(series);
    const char *neighbour = json_get_text(series->key.params, WORKLOAD_PARAM_NEIGHBOUR);
    const struct series *host = find_first(result, series, series->key.params, true);
    const struct series *const roles[ROLE_COUNT] = {
        series, find(result, series, series->key.target, solo), host,
        host ? find(result, series, host->key.target, solo) : NULL};
    struct loss loss = {
        .series = series,
        .title = title_of(result, series),
        .load = xasprintf("%" PRId64 "%s%s", containers_of(series), neighbour ? " + " : "",
                          neighbour ? neighbour : ""),
        .is_solo = roles[SOLO] == series,
        .normalised = relative_speed(series, find_first(result, series, solo, false)),
        .loss = 1 - relative_speed(series, roles[SOLO]),
        .hardware = NAN,
        .runtime_low = NAN,
        .runtime_high = NAN,
    };

    if (!loss.is_solo && host != series && roles[SOLO] && roles[HOST_SOLO]) {
        loss.hardware = 1 - relative_speed(host, roles[HOST_SOLO]);
        find_interval(&loss, roles);
    }
    return loss;
}

/* `ranks` maps each title and each target label to its position in the display order. */
static int compare_losses(const void *left, const void *right, void *ranks)
{
    const struct loss *a = left, *b = right;
    size_t x = rank_of(ranks, a->title), y = rank_of(ranks, b->title);

    if (x == y) {
        x = rank_of(ranks, a->series->key.target);
        y = rank_of(ranks, b->series->key.target);
    }
    if (x == y) {
        x = (size_t)containers_of(a->series);
        y = (size_t)containers_of(b->series);
    }
    return x == y ? strcmp(a->load, b->load) : (x > y) - (x < y);
}

static void sort_losses(const struct result *result, struct losses *losses)
{
    AUTO_STRINGS struct strings labels = result_labels(result);
    AUTO_JSON json_object *ranks = json_object_new_object();

    for (size_t i = 0; i < labels.count; i++)
        rank_of(ranks, labels.items[i]);
    for (size_t i = 0; i < losses->count; i++)
        rank_of(ranks, losses->items[i].title);
    qsort_r(losses->items, losses->count, sizeof(*losses->items), compare_losses, ranks);
}

/* Keeps only the losses whose metric was measured both alone and beside other containers. */
static void drop_uncontended(struct losses *losses)
{
    AUTO_JSON json_object *contended = json_object_new_object();
    size_t kept = 0;

    for (size_t i = 0; i < losses->count; i++)
        if (!losses->items[i].is_solo && !isnan(losses->items[i].normalised))
            json_set_bool(contended, losses->items[i].title, true);
    for (size_t i = 0; i < losses->count; i++) {
        if (json_get(contended, losses->items[i].title, json_type_boolean)) {
            losses->items[kept++] = losses->items[i];
            continue;
        }
        free(losses->items[i].title);
        free(losses->items[i].load);
    }
    losses->count = kept;
}

struct losses losses_of(const struct result *result)
{
    struct losses losses = {0};

    for (size_t i = 0; i < result->series_count; i++) {
        const struct series *series = result->series[i];

        if (metric_in_suite(series->key.metric, "workload") && series->count &&
            containers_of(series) > 0)
            *ARRAY_APPEND(losses.items, losses.count) = loss_of(result, series);
    }
    drop_uncontended(&losses);
    if (losses.count)
        sort_losses(result, &losses);
    return losses;
}

void losses_clear(struct losses *losses)
{
    for (size_t i = 0; i < losses->count; i++) {
        free(losses->items[i].title);
        free(losses->items[i].load);
    }
    free(losses->items);
    *losses = (struct losses){0};
}
