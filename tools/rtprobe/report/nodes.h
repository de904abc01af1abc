/*
 * Compares each host of a result with the others, to find outliers. The code and the output call an
 * outlier "odd"; docs/cluster.md gives the definition.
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
    /* Numbers of series: all compared, and outliers in each direction. */
    size_t compared, worse, better;
    double log_cost; /* the mean over the compared series */
    /* Its worst outlier, or its best if none is worse; else zeroed. */
    struct deviation oddest;
    /* There are enough rounds and other nodes to tell whether it is an outlier. */
    bool judged;
};

struct nodes {
    /* Slow outliers, fast outliers, then the rest; each by descending log_cost. */
    struct node_summary *items;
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

/* An array with an object for each node that is an outlier. The caller frees it. */
json_object *nodes_odd_json(const struct nodes *nodes);
