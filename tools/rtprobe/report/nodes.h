/* Each host of a result against the others. docs/cluster.md defines "odd". */
#pragma once

#include "result/result.h"

#define NODES_MIN_JUDGED 3

/* One series of a node, against the median of the nodes that have the same series. */
struct standing {
    const struct series *series;
    double typical;
    double log_cost; /* the log of its ratio to that, with the sign that makes above 0 worse */
};

struct node_summary {
    const char *name;
    json_object *host;              /* its entry in "hosts", or NULL */
    size_t compared, worse, better; /* series; the last two count the odd ones */
    double log_cost;                /* the mean over those compared */
    struct standing oddest;         /* the worst, or else the best; no series if none is odd */
    bool judged;                    /* it had the rounds and peers that it takes to be called odd */
};

struct nodes {
    struct node_summary *items; /* oddly slow, then oddly fast, then the rest; costliest first */
    size_t count;
    size_t slow_count, odd_count;
    size_t judged_count;
};

/* Borrows from `result`, which is analysed. Leaves out hosts that share no series with another. */
struct nodes nodes_compare(const struct result *result);
void nodes_clear(struct nodes *nodes);
#define AUTO_NODES __attribute__((cleanup(nodes_clear)))

/* "slow", "fast" or "". */
const char *node_verdict(const struct node_summary *node);

/* An array with an object for each odd node. The caller frees it. */
json_object *nodes_odd_json(const struct nodes *nodes);
