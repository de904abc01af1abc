#include "suite/explain/tally.h"

#include <json-c/linkhash.h>
#include <stdint.h>

#include "common/alloc.h"

static struct tally_entry *find(const struct tally *tally, const void *key)
{
    void *place;

    if (!tally->index || !lh_table_lookup_ex(tally->index, key, &place))
        return NULL;
    return &tally->entries[(uintptr_t)place];
}

void tally_add(struct tally *tally, const void *key, double amount)
{
    struct tally_entry *entry = find(tally, key);

    if (entry) {
        entry->sum += amount;
        return;
    }
    if ((!tally->index && !(tally->index = lh_kptr_table_new(16, NULL))) ||
        lh_table_insert(tally->index, key, (void *)(uintptr_t)tally->count) < 0)
        abort();
    *ARRAY_APPEND(tally->entries, tally->count) = (struct tally_entry){key, amount};
}

double tally_get(const struct tally *tally, const void *key)
{
    const struct tally_entry *entry = find(tally, key);

    return entry ? entry->sum : 0;
}

struct tally_entry tally_largest(const struct tally *tally)
{
    struct tally_entry largest = {0};

    for (size_t i = 0; i < tally->count; i++)
        if (tally->entries[i].key && tally->entries[i].sum > largest.sum)
            largest = tally->entries[i];
    return largest;
}

static int by_sum(const void *left, const void *right)
{
    const struct tally_entry *a = left, *b = right;

    return (a->sum < b->sum) - (a->sum > b->sum);
}

void tally_sort(struct tally *tally)
{
    if (tally->count)
        qsort(tally->entries, tally->count, sizeof(*tally->entries), by_sum);
}

void tally_clear(struct tally *tally)
{
    if (tally->index)
        lh_table_free(tally->index);
    free(tally->entries);
    *tally = (struct tally){0};
}
