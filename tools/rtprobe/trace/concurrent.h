/*
 * Tells apart the phases of several containers that one thread of rtprobe runs at the same time.
 * That thread may be busy with another container when a phase ends, so the critical path cannot
 * start from it.
 */
#pragma once

#include "common/process.h"
#include "trace/path.h"

/*
 * Marks the programs that rtprobe started for a phase as belonging to `phase->container`. Call it
 * for every phase of every container before concurrent_find_end().
 */
void concurrent_mark_programs(struct timeline *timeline, const struct phase_bounds *phase);

/* Marks the processes of the containers that were running before the trace began. */
void concurrent_mark_bystanders(struct timeline *timeline, const struct pids *pids);

/* Sets `last_thread`, and moves `end_ns` back to when that thread finished the phase. */
void concurrent_find_end(const struct timeline *timeline, struct phase_bounds *phase);
