/*
 * Compares each host of a result with the others, to find outliers. docs/cluster.md defines when a
 * node is "odd".
 */
#pragma once

#include "result/result.h"

#define NODES_MIN_JUDGED 3

/* One series of a node, compared with the same series on all nodes. */
struct deviation {
    const struct series *series;
    double typical;  /* the median of the nodes' medians */
    double log_cost; /* log(median / typical), with the sign chosen so that above 0 is worse */
};

struct node_summary {
    const char *name;
    size_t compared, worse, better; /* counts of series: all compared, oddly worse, oddly better */
    double log_cost;                /* the mean over the compared series */
    struct deviation oddest;        /* the worst odd series, or else the best; zeroed if none */
    bool judged;                    /* it has enough rounds and peers to tell if it is odd */
};

struct nodes {
    struct node_summary *items; /* oddly slow, then oddly fast, then the rest; costliest first */
    size_t count;
    size_t slow_count, odd_count;
    size_t judged_count;
};

/*
 * `result` must be analysed, and outlive the nodes. A host that shares no series with another host
 * is left out.
 */
struct nodes nodes_compare(const struct result *result);
void nodes_clear(struct nodes *nodes);
#define AUTO_NODES __attribute__((cleanup(nodes_clear)))

/* "slow", "fast" or "". */
const char *node_verdict(const struct node_summary *node);

/* An array with an object for each odd node. The caller frees it. */
json_object *nodes_odd_json(const struct nodes *nodes);
