/* Tests many paired comparisons at once, correcting for their number. See docs/statistics.md. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SIGNIFICANCE_LEVEL 0.05

struct paired_test {
    double *differences; /* the logarithm of each round's ratio; the test overwrites them */
    uint32_t *rounds;
    size_t count;
    double p_value; /* set by significance_test() */
};

/*
 * Sets the p-values of `tests`, which are all the comparisons of one target with one baseline. The
 * whole table has `table_size` comparisons. The chance that any p-value in the table is at most
 * SIGNIFICANCE_LEVEL by mere noise is itself at most SIGNIFICANCE_LEVEL.
 */
void significance_test(struct paired_test *tests, size_t count, size_t table_size);
