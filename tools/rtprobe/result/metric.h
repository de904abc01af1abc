/* The description of a metric. Each suite has a table of these. */
#pragma once

#include <stdbool.h>

enum better {
    BETTER_LOWER,
    BETTER_HIGHER,
};

static inline const char *better_name(enum better better)
{
    return better == BETTER_LOWER ? "lower" : "higher";
}

struct metric {
    const char *name; /* "SUITE.NAME" */
    /* "ns", "B", "B/s", "bit/s", "1/s", "flop/s", "Hz", or "" for a plain number */
    const char *unit;
    enum better better;
    const char *summary;
    /* Each engine does different work for this metric, so compare only targets of one engine. */
    bool per_engine;
};
