/* Takes a round back out of a result. */
#pragma once

#include "result/result.h"

/* How much a result held when a round began. */
struct result_mark {
    struct series_mark {
        size_t count, failures;
    } * series;
    size_t series_count;
    json_object *lengths; /* the length of each top-level array */
};

struct result_mark result_mark(const struct result *result);

/*
 * Removes the samples and failures added since the mark, and those of the suites' new records that
 * name a round. Skips, errors and notes stay.
 */
void result_roll_back(struct result *result, const struct result_mark *mark);

void result_mark_clear(struct result_mark *mark);
#define AUTO_RESULT_MARK __attribute__((cleanup(result_mark_clear)))
