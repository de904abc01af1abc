/*
 * The trace gives each cost's time exactly, but not its functions. So a cost's time, over all
 * rounds, is shared out among the stacks that were recorded during it.
 */
#pragma once

#include "suite/explain/tally.h"
#include "suite/explain/tracing.h"

struct share {
    unsigned phase;
    const struct traced_round *round;
    const struct cost *cost;   /* in that round */
    const struct stack *stack; /* an empty one if the cost has none in any round */
    double ns;                 /* its part of the phase's mean time */
};

struct shares {
    struct share *items;
    size_t count;
};

/* Adds shares that sum to the phase's mean wall time. They point into `traced`. */
void shares_add_phase(struct shares *shares, const struct traced_target *traced, unsigned phase);
void shares_add(struct shares *shares, const struct share *share);
double shares_total_ns(const struct shares *shares);
void shares_clear(struct shares *shares);
#define AUTO_SHARES __attribute__((cleanup(shares_clear)))

/*
 * Adds to `functions` those that are worth naming: each has at least `least_share` of the time of
 * computing, and a few samples. A function with less leaves its time to its caller, which may then
 * have enough.
 */
void shares_choose_functions(const struct shares *shares, double least_share,
                             struct tally *functions);

/*
 * Returns which of `functions` a share of computing is billed to. Returns NULL if there is none, or
 * if the share is of another kind of cost.
 */
const char *share_function(const struct share *share, const struct tally *functions);

/*
 * `shares` are those of `cost`. For computing, `cost->function` is already set, and this makes the
 * library call that took most of the time the cost's detail. For any other cost, it sets `function`
 * and `kernel_function` where the shares mostly agree.
 */
void shares_describe(const struct shares *shares, struct cost *cost);
