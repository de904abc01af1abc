/* The three lives of a container that between them hold every phase. */
#pragma once

#include "driver/container.h"
#include "host/page_cache.h"
#include "suite/session.h"

struct phase {
    bool done;
    uint64_t begin_ns, end_ns;
    uint64_t cpu_ns;            /* if the life has no `no_cpu_why` */
    uint64_t peak_memory_bytes; /* of the whole life so far; 0 if not measured */
};

struct scenario {
    /* In. */
    enum scenario_kind kind;
    struct container_spec spec; /* `argv` is filled in */
    uint64_t gap_ns;
    const struct strings *evict; /* files and trees to drop from the page cache first, or NULL */
    bool exits_by_itself;        /* of a user's bundle: there is nothing to kill */
    unsigned ops;                /* the OP_BITs wanted of an eventful life */

    /* Out; what was done before a failure stays. */
    struct phase phases[OP_COUNT];
    struct eviction eviction;
    uint64_t ready_ns;                      /* 0 if not measured */
    struct error no_cpu_why, no_memory_why; /* `code` is 0 if it could be measured */
};

#define SCENARIO_DEFAULT_GAP "100ms"
#define SCENARIO_DEFAULT_GAP_NS UINT64_C(100000000)

/* The OP_BITs that a life of this kind times on this target; 0 if it has none. */
unsigned scenario_ops(enum scenario_kind kind, const struct target *target);

int scenario_run(struct session *session, struct target *target, struct scenario *scenario,
                 struct error *err);
