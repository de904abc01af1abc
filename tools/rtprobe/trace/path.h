/* The critical path: the chain of work and waits that determined how long a phase took. */
#pragma once

#include "trace/timeline.h"

/* The part of one span that lies on the path. */
struct step {
    uint64_t begin_ns, end_ns;
    const struct span *span; /* NULL where the trace has a gap */
};

struct path {
    struct step *steps; /* sorted by time; they cover the phase without gap or overlap */
    size_t count;
    uint64_t root_spawn_ns; /* the `root_spawn_ns` of the programs that this phase started */
};

/* `end_ns` is when the observer thread saw the phase end. The caller frees `steps`. */
struct path path_find(const struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns);
