/* The critical path: the one chain of work and waits that decided how long a phase took. */
#pragma once

#include "trace/timeline.h"

struct step {
    uint64_t begin_ns, end_ns;
    const struct span *span; /* NULL where the trace tells nothing */
};

struct path {
    struct step *steps; /* by time; they cover the phase without gap or overlap */
    size_t count;
    uint64_t lineage_ns; /* of the programs that the phase started */
};

/* The phase ended when the observer saw it end. `steps` is new. */
struct path path_find(const struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns);
