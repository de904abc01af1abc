/* What tells a watcher that another look is due: kernel events, and changes in state directories.
 */
#pragma once

#include "check/inspection.h"

struct triggers;

/* If tracepoints cannot be had, `why_not` says so, and only state directories are followed. */
struct triggers *triggers_open(struct error *why_not);
void triggers_close(struct triggers *triggers);
bool triggers_are_tracing(const struct triggers *triggers);

/* Follows the directories that were searched. Returns whether any is new, so may have changed
 * unseen.
 */
bool triggers_follow(struct triggers *triggers, const struct discovery *discovery);

/*
 * Waits for an event that may have changed a verdict. 0 if there was one, -ETIMEDOUT or -ECANCELED.
 * Adds the events that the kernel had to drop to `*lost`.
 */
int triggers_wait(struct triggers *triggers, uint64_t deadline_ns, uint64_t *lost);
