/* How much speed a container loses when others run beside it, and how much of that `host` loses. */
#pragma once

#include "result/result.h"

/* A speed is a rate, or the inverse of a time. A figure that cannot be computed is NAN. */
struct loss {
    const struct series *series;
    char *title; /* the metric, its other params and, if there are several hosts, the host */
    char *load;  /* the containers that ran at once: "10", or "1 + stream" with a neighbour */
    bool is_solo;
    double normalised; /* speed over the baseline target's solo speed */
    double loss;       /* the fraction of this target's solo speed that is lost */
    double hardware;   /* the loss of `host` under this load; the rest is the runtime's share */
    double runtime_low, runtime_high; /* the 95% interval of the runtime's share, over rounds */
};

struct losses {
    struct loss *items; /* sorted by title, target and load */
    size_t count;
};

/* `result` must be analysed. Empty unless a workload ran both alone and beside others. */
struct losses losses_of(const struct result *result);
void losses_clear(struct losses *losses);
#define AUTO_LOSSES __attribute__((cleanup(losses_clear)))
