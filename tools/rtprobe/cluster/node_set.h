/* Selects the nodes of a cluster, runs a Job on each, and merges their results. */
#pragma once

#include "cluster/job.h"
#include "cluster/pod.h"

enum node_state {
    NODE_QUEUED,
    NODE_ACTIVE,
    NODE_MEASURED,
    NODE_FAILED, /* a failed node may still have a partial result */
};

struct node {
    char *name;
    enum node_state state;
    char *reason; /* why it failed, or NULL */
    struct result *result;
    bool finding; /* rtprobe exited with 1 on this node */

    /* Valid in the state NODE_ACTIVE. */
    char *job, *pod;
    enum pod_stage stage;
    uint64_t stage_began_ns;
};

struct node_set {
    const struct kubectl *kubectl;
    const struct job_template *template;
    size_t at_once;
    struct node *nodes;
    size_t count, started, ended;
    bool left_jobs; /* deleting the Jobs failed */
};

/* Adds the Linux nodes that match `selector` and are in `names`. NULL or empty matches all. */
int node_set_select(struct node_set *set, const char *selector, const struct strings *names,
                    struct error *err);

/*
 * Runs the Jobs, `at_once` at a time, then deletes them. Afterwards every node is NODE_MEASURED or
 * NODE_FAILED, even after Ctrl-C.
 */
void node_set_run(struct node_set *set);

/*
 * Merges the nodes' results, and frees them. Every node is listed under "cluster", and each failure
 * under "errors". The caller frees the merged result.
 */
struct result *node_set_merge(struct node_set *set);

void node_set_clear(struct node_set *set);
#define AUTO_NODE_SET __attribute__((cleanup(node_set_clear)))
