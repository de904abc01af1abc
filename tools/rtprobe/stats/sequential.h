/*
 * A test of paired differences that may be repeated after every round, and stopped at any time,
 * without raising its error rates. See docs/gate.md.
 */
#pragma once

#include <stddef.h>

/* The chance of any false regression among all the tests of a run. */
#define SEQUENTIAL_FALSE_ALARM 0.025
/* The chance that a regression of the size to detect passes. */
#define SEQUENTIAL_MISS 0.025

/* From the best outcome to the worst. */
enum sequential_verdict {
    SEQUENTIAL_PASS,
    SEQUENTIAL_UNDECIDED,
    SEQUENTIAL_REGRESSION,
};

struct sequential_test {
    /* One for each round, in the order of the rounds. Above 0 is worse. They may be infinite. */
    const double *differences;
    size_t count;
    double size;  /* the difference to detect; above 0 */
    size_t tests; /* how many tests share SEQUENTIAL_FALSE_ALARM; at least 1 */
};

/*
 * A regression is a difference that is proven to be above 0, and has a centre of half the size or a
 * mean of the whole size, or more. A pass is one that is proven to be below the size, and whose
 * mean is below it too. If both hold, it is a pass.
 */
enum sequential_verdict sequential_decide(const struct sequential_test *test);

struct sequential_estimate {
    double centre;     /* the value at which betting above and betting below win alike */
    double mean;       /* without the highest and the lowest 5% of the rounds */
    double low, high;  /* a 95% interval that holds at every round at once; may be infinite */
    double p_value;    /* against a difference of 0, two-sided and corrected for `tests` */
    double detectable; /* what this many rounds would find 9 times in 10; infinite if too few */
};

/* Needs at least one difference. Slower than sequential_decide(). */
struct sequential_estimate sequential_estimate(const struct sequential_test *test);
