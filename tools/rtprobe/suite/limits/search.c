#include "suite/limits/search.h"

#include "common/alloc.h"

#define STEP_DIVISOR 32

/* Returns the number of candidates, which ascend. The caller frees them. */
static size_t list_candidates(const struct search *search, uint64_t **limits)
{
    size_t count = 0;

    for (uint64_t units = 1; units * search->unit < search->ceiling;
         units += units < STEP_DIVISOR ? 1 : units / STEP_DIVISOR)
        *ARRAY_APPEND(*limits, count) = units * search->unit;
    *ARRAY_APPEND(*limits, count) = search->ceiling;
    return count;
}

/*
 * Near the threshold a container starts only some of the time, so a bisection alone would stop at a
 * limit that worked by luck. It only chooses where to begin: from there the limit rises until
 * enough attempts in a row succeed.
 */
int search_least_limit(const struct search *search, uint64_t *least)
{
    AUTO_FREE uint64_t *limits = NULL;
    size_t count = list_candidates(search, &limits), low = 0, high = count - 1;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int r = search->attempt(limits[middle], search->context);

        if (r < 0)
            return r;
        if (r > 0)
            high = middle;
        else
            low = middle + 1;
    }
    for (uint64_t successes = 0; low < count && successes < search->attempts;) {
        int r = search->attempt(limits[low], search->context);

        if (r < 0)
            return r;
        successes = r > 0 ? successes + 1 : 0;
        low += r == 0;
    }
    *least = low < count ? limits[low] : 0;
    return 0;
}
