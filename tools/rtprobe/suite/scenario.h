/* The three lives of a container that between them hold every phase. */
#pragma once

#include "driver/container.h"
#include "host/page_cache.h"
#include "suite/session.h"

enum life_kind {
    LIFE_PLAIN,    /* create, start, kill, delete */
    LIFE_EVENTFUL, /* created and started untimed; then exec, pause, resume, force_delete */
    LIFE_ONE_SHOT, /* run */
    LIFE_IMAGE,    /* build, image_remove */
    LIFE_KIND_COUNT,
};

struct phase {
    bool done;
    uint64_t begin_ns, end_ns;
    pid_t pid;                  /* the runtime's process; 0 if there was none */
    uint64_t cpu_ns;            /* if the life has no `no_cpu_why` */
    uint64_t peak_memory_bytes; /* of the whole life so far; 0 if not measured */
};

struct life {
    /* In. */
    enum life_kind kind;
    struct container_spec spec; /* `argv` is filled in */
    uint64_t gap_ns;
    const struct strings *evict; /* files and trees to drop from the page cache first, or NULL */
    bool exits_by_itself;        /* of a user's bundle: there is nothing to kill */
    unsigned ops;                /* the OP_BITs wanted of an eventful life */
    /* Called, if set, outside every interval: before each timed phase, and after it. */
    void (*observe)(struct life *life, enum op op, bool finished);
    void *observer;

    /* Out; what was done before a failure stays. */
    struct phase phases[OP_COUNT];
    struct eviction eviction;
    uint64_t ready_ns;                      /* 0 if not measured */
    struct error no_cpu_why, no_memory_why; /* `code` is 0 if it could be measured */
};

#define LIFE_DEFAULT_GAP "100ms"
#define LIFE_DEFAULT_GAP_NS UINT64_C(100000000)

/* The OP_BITs that a life of this kind times on this target; 0 if it has none. */
unsigned life_ops(enum life_kind kind, const struct target *target);

int life_run(struct session *session, struct target *target, struct life *life, struct error *err);
