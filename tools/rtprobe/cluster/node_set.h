/* Takes every node through its Job, a few at a time. */
#pragma once

#include "cluster/job.h"
#include "cluster/pod.h"

enum node_state {
    NODE_QUEUED,
    NODE_ACTIVE,
    NODE_MEASURED,
    NODE_FAILED, /* though it may have a part of a result */
};

struct node {
    char *name;
    enum node_state state;
    char *reason; /* of its failure */
    struct result *result;
    bool finding;

    /* While it is active. */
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
    bool left_jobs;
};

/* The Linux nodes that match `selector` (or NULL), and are among `names` if it has any. */
int node_set_select(struct node_set *set, const char *selector, const struct strings *names,
                    struct error *err);

/* Ends, also on a stop request, with every node measured or failed and the Jobs removed. */
void node_set_run(struct node_set *set);

/* Merges the nodes' results and gives them up. Failures go to "errors", all to "cluster". The
 * caller frees it. */
struct result *node_set_merge(struct node_set *set);

void node_set_clear(struct node_set *set);
#define AUTO_NODE_SET __attribute__((cleanup(node_set_clear)))
