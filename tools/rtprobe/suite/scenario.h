/* Runs a scenario (a sequence of phases on one container; see op_table.h) and times each phase. */
#pragma once

#include "driver/container.h"
#include "driver/usage.h"
#include "host/page_cache.h"
#include "suite/ready_watch.h"
#include "suite/session.h"
#include "trace/event_counters.h"

struct phase {
    bool done;
    uint64_t begin_ns, end_ns;
    struct usage_parts used;         /* valid unless the scenario's `no_cpu_why` is set */
    uint64_t peak_memory_bytes;      /* since the scenario began; 0 if not measured */
    uint64_t counts[COUNTED_EVENTS]; /* only if the scenario has `counters` */
};

struct scenario {
    /* Set by the caller. */
    enum scenario_kind kind;
    struct container_spec spec; /* scenario_run() sets `argv` */
    uint64_t gap_ns;
    const struct strings *evict; /* files and trees to drop from the page cache first, or NULL */
    bool exits_by_itself;        /* the user's own program exits, so it is not killed */
    const struct ready_check *ready; /* what to wait for after start, or NULL */
    /* The OP_BITs to run; only SCENARIO_RUNNING leaves out the other phases. */
    unsigned ops;
    struct event_counters *counters; /* read after each phase; may be NULL */
    /* Optional. Called with `observer` after each timed phase. */
    void (*after_phase)(void *observer, const struct container *container);
    void *observer;

    /* Set by scenario_run(). After a failure, the phases that finished are still valid. */
    struct phase phases[OP_COUNT];
    struct eviction eviction;
    uint64_t response_ns; /* from create until `ready` passed; 0 if not measured */
    struct readiness readiness;
    struct error no_response_why;           /* `code` is 0 if the container could be probed */
    uint64_t ready_ns;                      /* 0 if not measured */
    struct error no_cpu_why, no_memory_why; /* `code` is 0 if it could be measured */
};

#define SCENARIO_DEFAULT_GAP "100ms"
#define SCENARIO_DEFAULT_GAP_NS UINT64_C(100000000)

/* Returns the OP_BITs of the phases that this kind of scenario times on this target. */
unsigned scenario_ops(enum scenario_kind kind, const struct target *target);

int scenario_run(struct session *session, struct target *target, struct scenario *scenario,
                 struct error *err);
