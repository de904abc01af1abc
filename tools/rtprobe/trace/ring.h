/* The reading end of a perf ring buffer. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    struct perf_event_mmap_page *control; /* NULL until it is mapped */
    uint64_t head, tail;
    void *joined; /* a copy of the record that wraps around the end */
};

/* 0 or a negative errno. */
int ring_map(struct ring *ring, int fd, size_t bytes);
void ring_unmap(struct ring *ring);

/* Takes note of what has been written. True if the ring is so full that records may be lost. */
bool ring_begin(struct ring *ring);
/* The next of those records, good until the next call; NULL after the last. */
const struct perf_event_header *ring_next(struct ring *ring);
/* Gives the room back to the kernel. */
void ring_end(struct ring *ring);
