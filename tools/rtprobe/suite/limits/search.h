/* Searches for the smallest limit under which something reliably works. */
#pragma once

#include <stdint.h>

struct search {
    uint64_t unit;     /* every limit tried below the ceiling is a multiple of this */
    uint64_t ceiling;  /* the largest limit to try */
    uint64_t attempts; /* how many attempts in a row must succeed */
    /* Returns 1 if it worked under `limit`, 0 if it did not, or a negative errno to give up. */
    int (*attempt)(uint64_t limit, void *context);
    void *context;
};

/*
 * Sets `*least` to the limit found, or to 0 if not even the ceiling is reliable. Neighbouring
 * candidates differ by 1/32, or by one unit if that is more. Returns 0, or an attempt's error.
 */
int search_least_limit(const struct search *search, uint64_t *least);
