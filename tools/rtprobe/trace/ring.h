/* The reading end of a perf ring buffer. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    struct perf_event_mmap_page *control; /* NULL until it is mapped */
    uint64_t head, tail;
    void *joined; /* a contiguous copy of a record that wraps around the end */
};

/* Maps the ring buffer of the perf event `fd`. Returns 0 or a negative errno. */
int ring_map(struct ring *ring, int fd, size_t bytes);
void ring_unmap(struct ring *ring);

/*
 * Starts to read the records written so far. Returns true if the ring is so full that the kernel
 * may have dropped records.
 */
bool ring_begin(struct ring *ring);
/* Returns the next record, which is valid until the next call, or NULL after the last. */
const struct perf_event_header *ring_next(struct ring *ring);
/* Lets the kernel overwrite the records that were read. */
void ring_end(struct ring *ring);
