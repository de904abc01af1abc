/* The critical path: the chain of work and waits that determined how long a phase took. */
#pragma once

#include "trace/timeline.h"

struct phase_bounds {
    uint64_t begin_ns, end_ns;
    bool has_quota; /* the container's cgroup, or one above it, is known to use up a CPU quota */
    /* Only for trace/concurrent.h. Otherwise the path ends on the observer thread. */
    unsigned container;
    const struct thread *last_thread;
};

/* The part of one span that lies on the path. */
struct step {
    uint64_t begin_ns, end_ns;
    const struct span *span; /* NULL where the trace has a gap */
    /* The rest is for a wait for a CPU. */
    const struct program_image *rival; /* what ran on that CPU; NULL if nothing did */
    bool is_throttled;
    bool is_other_work; /* `rival` has nothing to do with the phase */
};

struct path {
    struct step *steps; /* sorted by time; they cover the phase without gap or overlap */
    size_t count;
    uint64_t root_spawn_ns; /* the `root_spawn_ns` of the programs that this phase started */
};

/* The caller frees `steps`. */
struct path path_find(const struct timeline *timeline, const struct phase_bounds *phase);
