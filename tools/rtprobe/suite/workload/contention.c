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
    return json_object_get_int64(
        json_get(series->key.params, WORKLOAD_PARAM_CONTAINERS, json_type_int));
}

/* New. */
static json_object *solo_params(const struct series *series)
{
    json_object *params = NULL;

    json_object_deep_copy(series->key.params, &params, NULL);
    json_object_object_del(params, WORKLOAD_PARAM_NEIGHBOUR);
    json_set_int(params, WORKLOAD_PARAM_CONTAINERS, 1);
    return params;
}

static const struct series *find(const struct result *result, const struct series *like,
                                 const char *target, json_object *params)
{
    const struct series_key key = {like->key.metric, target, like->key.host, params};
    const struct series *series = target ? result_find(result, &key) : NULL;

    return series && series->count ? series : NULL;
}

/* The first of the targets that has samples, or the first control that has. */
static const struct series *find_first(const struct result *result, const struct series *like,
                                       json_object *params, bool control)
{
    json_object *targets = json_get(result->document, "targets", json_type_array);

    for (size_t i = 0; i < json_length(targets); i++) {
        const char *label = json_get_text(json_object_array_get_idx(targets, i), "label");
        const struct series *series = find(result, like, label, params);

        if (series && (!control || target_is_control(result, label)))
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

enum {
    CROWDED,
    SOLO,
    HOST_CROWDED,
    HOST_SOLO,
    CORNERS
};

static void find_interval(struct loss *loss, const struct series *const corners[CORNERS])
{
    AUTO_FREE double *shares = xcalloc(loss->series->count, sizeof(double));
    enum better better = loss->series->better;
    struct round_medians all[CORNERS];
    size_t count = 0;

    for (size_t i = 0; i < CORNERS; i++)
        all[i] = round_medians_of(series_samples(corners[i]));
    for (size_t i = 0; i < all[CROWDED].count; i++) {
        uint32_t round = all[CROWDED].rounds[i];

        shares[count] =
            speed_ratio(better, round_median(&all[HOST_CROWDED], round),
                        round_median(&all[HOST_SOLO], round)) -
            speed_ratio(better, all[CROWDED].values[i], round_median(&all[SOLO], round));
        count += !isnan(shares[count]);
    }
    stats_sort(shares, count);
    if (count >= STATS_MIN_ROUNDS)
        stats_median_ci95(shares, count, &loss->runtime_low, &loss->runtime_high);
    for (size_t i = 0; i < CORNERS; i++)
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
    const struct series *const corners[CORNERS] = {
        series, find(result, series, series->key.target, solo), host,
        host ? find(result, series, host->key.target, solo) : NULL};
    struct loss loss = {
        .series = series,
        .title = title_of(result, series),
        .company = xasprintf("%" PRId64 "%s%s", containers_of(series), neighbour ? " + " : "",
                             neighbour ? neighbour : ""),
        .is_solo = corners[SOLO] == series,
        .normalised = relative_speed(series, find_first(result, series, solo, false)),
        .loss = 1 - relative_speed(series, corners[SOLO]),
        .hardware = NAN,
        .runtime_low = NAN,
        .runtime_high = NAN,
    };

    if (!loss.is_solo && host != series && corners[SOLO] && corners[HOST_SOLO]) {
        loss.hardware = 1 - relative_speed(host, corners[HOST_SOLO]);
        find_interval(&loss, corners);
    }
    return loss;
}

struct order {
    json_object *titles, *targets;
};

static int compare_losses(const void *left, const void *right, void *context)
{
    const struct loss *a = left, *b = right;
    const struct order *order = context;
    size_t x = rank_of(order->titles, a->title), y = rank_of(order->titles, b->title);

    if (x == y) {
        x = rank_of(order->targets, a->series->key.target);
        y = rank_of(order->targets, b->series->key.target);
    }
    if (x == y) {
        x = (size_t)containers_of(a->series);
        y = (size_t)containers_of(b->series);
    }
    return x == y ? strcmp(a->company, b->company) : (x > y) - (x < y);
}

static void sort_losses(const struct result *result, struct losses *losses)
{
    json_object *listed = json_get(result->document, "targets", json_type_array);
    AUTO_JSON json_object *titles = json_object_new_object(), *targets = json_object_new_object();

    for (size_t i = 0; i < json_length(listed); i++)
        rank_of(targets, json_get_text(json_object_array_get_idx(listed, i), "label") ?: "");
    for (size_t i = 0; i < losses->count; i++)
        rank_of(titles, losses->items[i].title);
    qsort_r(losses->items, losses->count, sizeof(*losses->items), compare_losses,
            &(struct order){titles, targets});
}

/* Keeps the titles under which something was measured both alone and in company. */
static void drop_the_lonely(struct losses *losses)
{
    AUTO_JSON json_object *crowded = json_object_new_object();
    size_t kept = 0;

    for (size_t i = 0; i < losses->count; i++)
        if (!losses->items[i].is_solo && !isnan(losses->items[i].normalised))
            json_set_bool(crowded, losses->items[i].title, true);
    for (size_t i = 0; i < losses->count; i++) {
        if (json_get(crowded, losses->items[i].title, json_type_boolean)) {
            losses->items[kept++] = losses->items[i];
            continue;
        }
        free(losses->items[i].title);
        free(losses->items[i].company);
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
    drop_the_lonely(&losses);
    if (losses.count)
        sort_losses(result, &losses);
    return losses;
}

void losses_clear(struct losses *losses)
{
    for (size_t i = 0; i < losses->count; i++) {
        free(losses->items[i].title);
        free(losses->items[i].company);
    }
    free(losses->items);
    *losses = (struct losses){0};
}
