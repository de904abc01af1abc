/*
 * How much speed a container loses when others run beside it, and how much the same work loses with
 * no container (the `host` target).
 */
#pragma once

#include "result/result.h"

/* A speed is a rate, or the inverse of a time. A figure that cannot be computed is NAN. */
struct loss {
    const struct series *series;
    char *title; /* the metric, its other params and, if there are several hosts, the host */
    char *load;  /* the containers that ran at once: "10", or "1 + stream" with a neighbour */
    bool is_solo;
    double normalised; /* this speed divided by the baseline target's speed when running alone */
    double loss;       /* the fraction lost, compared with this target running alone */
    double hardware;   /* the loss of `host` under this load; the rest is the runtime's share */
    /* The 95% confidence interval of the runtime's share, over rounds. */
    double runtime_low, runtime_high;
};

struct losses {
    struct loss *items; /* sorted by title, target and load */
    size_t count;
};

/* `result` must be analysed. Empty unless a workload ran both alone and beside others. */
struct losses losses_of(const struct result *result);
void losses_clear(struct losses *losses);
#define AUTO_LOSSES __attribute__((cleanup(losses_clear)))
