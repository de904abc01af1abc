/* Whether paired differences are real, for a whole table at once. See docs/statistics.md. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SIGNIFICANCE_LEVEL 0.05

struct paired_test {
    double *differences; /* one for each round: the logarithm of the ratio. Changed by the test */
    uint32_t *rounds;
    size_t count;
    double p_value; /* the result */
};

/*
 * `tests` are all the comparisons of one target with one baseline, out of `table_size` in the
 * table. If every test whose p-value is at most SIGNIFICANCE_LEVEL is believed, that is the chance
 * that the table holds any false belief.
 */
void significance_test(struct paired_test *tests, size_t count, size_t table_size);
