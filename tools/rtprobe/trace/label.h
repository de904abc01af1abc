/* Labels each step of a critical path with the cost that it belongs to. */
#pragma once

#include "trace/path.h"
#include "trace/profile.h"

struct label {
    struct cost_key key;
    const char *detail; /* as in struct cost */
    /*
     * The call, fault or wait that the step is a part of. Each different one adds 1 to the cost's
     * count, and `bytes` to its bytes. NULL if the step is not counted.
     */
    const void *counted;
    uint64_t bytes;
};

/* Returns an array with one label for each step. The caller frees it. */
struct label *labels_for(const struct path *path, struct names *names);
