/* Labels each step of a critical path with the cost that it belongs to. */
#pragma once

#include "trace/path.h"
#include "trace/profile.h"

struct label {
    struct cost_key key;
    const char *detail; /* as in struct cost */
    /* The step begins a new call, fault or wait, so it adds to the cost's count. */
    bool counts;
    uint64_t bytes;
};

/* Returns an array with one label for each step. The caller frees it. */
struct label *labels_for(const struct path *path, struct names *names);
