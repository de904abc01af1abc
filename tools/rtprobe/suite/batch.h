/* Starts or destroys many containers, several at a time, from one thread. */
#pragma once

#include "driver/container.h"

struct op_times {
    uint64_t begin_ns, end_ns;
};

struct batch_item {
    struct container *container;
    uint64_t begin_ns, end_ns;       /* of its most recent start or destruction */
    struct op_times times[OP_COUNT]; /* of each operation that has ended; otherwise 0 */
    struct error failure;            /* once `code` is set, later batches skip this item */
    bool dropped;                    /* batch_run_paced() had no room for it when it was due */
    bool needs_no_kill;              /* its program was asked to exit */
};

struct batch {
    struct batch_item **items;
    size_t count;
    size_t parallel;
    uint64_t timeout_ns; /* the time limit of one operation */
    bool await_payload;  /* a start is complete only when the payload's first byte arrives */
};

/*
 * Starting and destroying both take the items in order. They put a container's error into its
 * item's `failure`. They fail only on a stop request, or if poll() fails.
 */
int batch_start(const struct batch *batch, struct error *err);
int batch_destroy(const struct batch *batch, struct error *err);

/* A schedule of operations at a fixed rate. */
struct pace {
    /*
     * OP_START starts each item's container and then destroys it; the item's `end_ns` is the end of
     * the start. OP_EXEC runs the payload in a running container, which all the items must share.
     */
    enum op op;
    uint64_t per_second;
    uint64_t first_due_ns;
};

uint64_t pace_due_ns(const struct pace *pace, size_t index);

/*
 * Begins each item when it is due, whether or not the earlier ones have ended. An item is dropped
 * if `parallel` items are still in progress then. Errors are handled as by batch_start().
 */
int batch_run_paced(const struct batch *batch, const struct pace *pace, struct error *err);
