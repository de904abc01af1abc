/*
 * Tells `pidcheck --watch` when to check again, from tracepoints and changes in state directories.
 */
#pragma once

#include "check/inspection.h"

struct triggers;

/* If tracepoints are unavailable, sets `why_not` and watches only the state directories. */
struct triggers *triggers_open(struct error *why_not);
void triggers_close(struct triggers *triggers);
bool triggers_are_tracing(const struct triggers *triggers);

/*
 * Watches the directories that discovery searched. Returns true if any of them was not watched
 * before, and so may have changed unnoticed.
 */
bool triggers_follow(struct triggers *triggers, const struct discovery *discovery);

/*
 * Waits for an event that may change a verdict. Returns 0, -ETIMEDOUT or -ECANCELED. Adds the
 * number of events that the kernel dropped to `*lost`.
 */
int triggers_wait(struct triggers *triggers, uint64_t deadline_ns, uint64_t *lost);
