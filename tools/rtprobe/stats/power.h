/* Estimates how many rounds would decide a comparison. docs/statistics.md gives the method. */
#pragma once

#include <stddef.h>

struct undecided_ratio {
    size_t rounds;
    double ratio, low, high; /* the 95% interval comes from sampling error alone */
    double widening;         /* for the number of comparisons; see unpaired_widening() */
    double same_within;      /* a fraction: an interval this close to 1 counts as "same" */
    double drift;            /* a fraction: the error that more rounds do not reduce */
};

/* The number of rounds in all, rounded up. INFINITY if no estimate can be made. */
double rounds_to_decide(const struct undecided_ratio *undecided);
