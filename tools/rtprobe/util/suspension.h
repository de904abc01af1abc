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
 * waits for at most SUSPENSION_SLICE_NS at a time, and passes each wait's duration to this.
 */
#define SUSPENSION_SLICE_NS UINT64_C(200000000)
void suspension_note_wait(uint64_t elapsed_ns);
