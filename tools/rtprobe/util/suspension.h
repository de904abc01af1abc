/*
 * Notices that rtprobe did not run for a while: it was stopped, as by Ctrl-Z, its cgroup was
 * frozen, or the machine slept.
 */
#pragma once

#include <stdint.h>

/*
 * Returns a number that has grown if any of these has happened since the previous call. The first
 * call installs a handler for SIGCONT.
 */
uint64_t suspension_count(void);

/*
 * Nothing tells a process that its cgroup was frozen; it only wakes up late. So the main thread
 * splits each wait into slices of at most SUSPENSION_SLICE_NS, and reports how long they took.
 */
#define SUSPENSION_SLICE_NS UINT64_C(200000000)

struct sliced_wait {
    uint64_t total_ns, longest_slice_ns;
    uint64_t late_ns; /* by how much its slices overran, if that was enough to suspect a freeze */
};

void suspension_note_slice(struct sliced_wait *wait, uint64_t elapsed_ns);
/*
 * Delays under 2% of the whole wait do not count. A virtual machine has them now and then, and a
 * round of several minutes could otherwise be repeated for ever.
 */
void suspension_note_wait(const struct sliced_wait *wait);
