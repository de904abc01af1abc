/* Sums by key. The keys are pointers, such as interned names. Zeroed, a tally is empty. */
#pragma once

#include <stddef.h>

struct tally_entry {
    const void *key;
    double sum;
};

struct tally {
    struct tally_entry *entries; /* in the order of their first use */
    size_t count;
    struct lh_table *index;
};

void tally_add(struct tally *tally, const void *key, double amount);
/* Returns 0 for a key that was never added. */
double tally_get(const struct tally *tally, const void *key);
/* Ignores the key NULL. Returns a zeroed entry if there is no other. */
struct tally_entry tally_largest(const struct tally *tally);
/* Puts the largest entry first. After this, only `entries` may be used. */
void tally_sort(struct tally *tally);

void tally_clear(struct tally *tally);
#define AUTO_TALLY __attribute__((cleanup(tally_clear)))
