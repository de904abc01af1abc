#include "report/nodes.h"

#include <math.h>
#include <string.h>

#include "report/section.h"
#include "report/view.h"
#include "stats/significance.h"
#include "stats/stats.h"

/* An outlier's median differs from the typical median by this factor or more. */
#define ODD_RATIO 1.2
#define SURE_RATIO 1.1      /* and its whole confidence interval differs by this factor or more */
#define MAD_TO_SIGMA 1.4826 /* median absolute deviation -> standard deviation */

/* The series of one metric, target and params: one from each node that has it. */
struct peers {
    const struct series **series;
    size_t count;
};

struct comparer {
    struct nodes nodes;
    json_object *indexes; /* host -> its index in `nodes` */
    double least_sigmas;
};

static bool is_comparable(const struct series *series)
{
    return series->count && series->summary.median > 0 && *series->unit && !section_owns(series);
}

static struct peers *gather_peers(const struct result *result, size_t *count)
{
    AUTO_JSON json_object *seen = json_object_new_object();
    struct peers *all = NULL;

    *count = 0;
    for (size_t i = 0; i < result->series_count; i++) {
        const struct series *series = result->series[i];
        if (!is_comparable(series))
            continue;

        /* Series that were measured with different settings are not compared. */
        AUTO_FREE char *params = params_text(series->key.params);
        AUTO_FREE char *key =
            xasprintf("%s\n%s\n%s\n%s\n%s", series->key.metric, series->key.target, params,
                      series->unit, json_text_or_empty(series->extra, "conditions"));
        size_t index = rank_of(seen, key);
        struct peers *peers = index < *count ? &all[index] : ARRAY_APPEND(all, *count);
        *ARRAY_APPEND(peers->series, peers->count) = series;
    }
    return all;
}

static struct node_summary *node_of(struct comparer *comparer, const char *host)
{
    struct nodes *nodes = &comparer->nodes;
    size_t index = rank_of(comparer->indexes, host);

    if (index == nodes->count)
        ARRAY_APPEND(nodes->items, nodes->count)->name = host;
    return &nodes->items[index];
}

static void note_odd(struct node_summary *node, struct deviation deviation)
{
    double known = node->oddest.log_cost;

    if (deviation.log_cost > 0 ? deviation.log_cost > known
                               : !node->worse && deviation.log_cost < known)
        node->oddest = deviation;
    ++*(deviation.log_cost > 0 ? &node->worse : &node->better);
}

static void compare_peers(struct comparer *comparer, const struct peers *peers)
{
    AUTO_FREE double *values = xcalloc(peers->count, sizeof(double));

    for (size_t i = 0; i < peers->count; i++)
        values[i] = log(peers->series[i]->summary.median);
    double centre = stats_median(values, peers->count), typical = exp(centre);
    for (size_t i = 0; i < peers->count; i++)
        values[i] = fabs(values[i] - centre);
    double sigma = MAD_TO_SIGMA * stats_median(values, peers->count);
    double least = fmax(log(ODD_RATIO), comparer->least_sigmas * sigma);

    for (size_t i = 0; i < peers->count; i++) {
        const struct series *series = peers->series[i];
        const struct summary *own = &series->summary;
        struct node_summary *node = node_of(comparer, series->key.host);
        double distance = log(own->median) - centre;
        double log_cost = series->better == BETTER_HIGHER ? -distance : distance;

        node->log_cost += (log_cost - node->log_cost) / (double)++node->compared;
        if (peers->count < NODES_MIN_JUDGED || series_round_count(series) < STATS_MIN_ROUNDS)
            continue;
        comparer->nodes.judged_count += !node->judged;
        node->judged = true;
        if (fabs(distance) > least &&
            (own->ci_low > typical * SURE_RATIO || own->ci_high < typical / SURE_RATIO))
            note_odd(node, (struct deviation){series, typical, log_cost});
    }
}

static int oddness(const struct node_summary *node)
{
    return node->worse ? 2 : node->better ? 1 : 0;
}

const char *node_verdict(const struct node_summary *node)
{
    return (const char *[]){"", "fast", "slow"}[oddness(node)];
}

static int by_oddness_and_cost(const void *left, const void *right)
{
    const struct node_summary *a = left, *b = right;

    if (oddness(a) != oddness(b))
        return oddness(b) - oddness(a);
    if (a->log_cost != b->log_cost)
        return a->log_cost > b->log_cost ? -1 : 1;
    return strverscmp(a->name, b->name);
}

struct nodes nodes_compare(const struct result *result)
{
    AUTO_JSON json_object *indexes = json_object_new_object();
    size_t count, tests = 1;
    AUTO_FREE struct peers *all = gather_peers(result, &count);

    for (size_t i = 0; i < count; i++)
        tests += all[i].count;

    /*
     * By the normal tail bound, the chance that noise puts any of the `tests` series this many
     * standard deviations out is at most 5%.
     */
    struct comparer comparer = {.indexes = indexes,
                                .least_sigmas = sqrt(2 * log((double)tests / SIGNIFICANCE_LEVEL))};
    for (size_t i = 0; i < count; i++) {
        if (all[i].count > 1)
            compare_peers(&comparer, &all[i]);
        free(all[i].series);
    }

    struct nodes nodes = comparer.nodes;
    if (nodes.count)
        qsort(nodes.items, nodes.count, sizeof(*nodes.items), by_oddness_and_cost);
    for (size_t i = 0; i < nodes.count; i++) {
        nodes.slow_count += nodes.items[i].worse > 0;
        nodes.odd_count += oddness(&nodes.items[i]) > 0;
    }
    return nodes;
}

void nodes_clear(struct nodes *nodes)
{
    free(nodes->items);
    *nodes = (struct nodes){0};
}

json_object *nodes_odd_json(const struct nodes *nodes)
{
    json_object *list = json_object_new_array();

    for (size_t i = 0; i < nodes->odd_count; i++) {
        const struct node_summary *node = &nodes->items[i];
        const struct series *series = node->oddest.series;
        json_object *entry = json_push(list, series_key_to_json(&series->key));

        json_set_text(entry, "verdict", node_verdict(node));
        json_set_number(entry, "median", series->summary.median);
        json_set_number(entry, "typical", node->oddest.typical);
    }
    return list;
}
