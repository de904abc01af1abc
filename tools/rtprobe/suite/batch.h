/* Starts or destroys many containers, several at a time, from one thread. */
#pragma once

#include "driver/container.h"

struct batch_item {
    struct container *container;
    uint64_t begin_ns, end_ns; /* of its most recent start or destruction */
    struct error failure;      /* once `code` is set, later batches skip this item */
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
