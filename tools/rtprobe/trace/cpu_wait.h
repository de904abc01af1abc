/* Why a thread that was ready to run had no CPU. */
#pragma once

#include "trace/path.h"

/* Returns the CPU for which the thread waited during `ready`, or NULL if the trace has none. */
const struct processor *cpu_waited_for(const struct timeline *timeline, const struct span *ready);

/*
 * Returns the time until which a CPU quota held the thread back, from the start of `ready`; or 0.
 * `has_quota` says that the thread's cgroup is known to use up a quota.
 */
uint64_t throttled_until_ns(const struct timeline *timeline, const struct span *ready,
                            bool has_quota);

/* Sets `is_other_work` in the steps whose `rival` has nothing to do with the phase. */
void path_mark_other_work(struct path *path);
