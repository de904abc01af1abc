/* What each target loses in company, against its own run alone and against the host's loss. */
#pragma once

#include "result/result.h"

/* Figures are of speed, so a time counts by its inverse. NAN where one cannot be had. */
struct loss {
    const struct series *series;
    char *title;   /* the metric, its other params and, with several, the host */
    char *company; /* "10", or "1 + stream" */
    bool is_solo;
    double normalised;                /* to the baseline alone */
    double loss;                      /* a fraction of the target's own speed alone */
    double hardware;                  /* the same for `host`; the rest is the runtime's */
    double runtime_low, runtime_high; /* the 95% interval of that rest, over rounds */
};

struct losses {
    struct loss *items; /* by title, target and company */
    size_t count;
};

/* Of an analysed result. Empty unless something ran in company. */
struct losses losses_of(const struct result *result);
void losses_clear(struct losses *losses);
#define AUTO_LOSSES __attribute__((cleanup(losses_clear)))
