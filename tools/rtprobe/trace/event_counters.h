/* Counts system calls, page faults and instructions in the programs that we start. */
#pragma once

#include <stdint.h>

#include "common/error.h"

enum counted_event {
    COUNTED_SYSCALLS,
    COUNTED_FAULTS,
    COUNTED_INSTRUCTIONS,
    COUNTED_EVENTS,
};

struct event_counters {
    struct event_counter {
        int fd;
        int anchor_fd; /* keeps `fd` attached to our own thread; it counts nothing */
    } events[COUNTED_EVENTS];
    struct error why_not[COUNTED_EVENTS]; /* `code` is 0 while the event is being counted */
};

/*
 * Counts the events whose bits are set in `wanted`, in each child that this thread starts from now
 * on, from its execve(), and in all of its descendants. While system calls are counted, those of
 * every process on the machine are slower, so nothing should be timed until the counters are
 * closed.
 */
void event_counters_open(struct event_counters *counters, unsigned wanted);

/* Reads the totals so far, of live and dead processes alike. An event that is not counted gets 0.
 */
void event_counters_read(struct event_counters *counters, uint64_t totals[COUNTED_EVENTS]);

void event_counters_close(struct event_counters *counters);
