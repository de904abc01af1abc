/* Binary search in an array of structs that is sorted by their first member, a uint64_t. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns the last item whose first member is at most `limit`, or NULL if there is none. */
static inline const void *search_last_up_to(const void *items, size_t count, size_t item_size,
                                            uint64_t limit)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (*(const uint64_t *)((const char *)items + middle * item_size) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (const char *)items + (low - 1) * item_size : NULL;
}
