/* Names each step of a critical path. */
#pragma once

#include "trace/path.h"
#include "trace/profile.h"

struct label {
    struct cost_key key;
    const char *subject;
    bool counts; /* as one more call, fault or wait, and not as the rest of one */
    uint64_t bytes;
};

/* One for each step. The caller frees it. */
struct label *labels_for(const struct path *path, struct names *names);
