/*
 * Times a starting container until its --ready check passes. A thread of its own makes the
 * attempts, since the program may answer before the `start` call returns.
 */
#pragma once

#include "suite/ready_check.h"

/* Times are by nsi_clock_now_ns(). */
struct readiness {
    uint64_t executed_ns; /* when the container executed its program; 0 if that was not seen */
    uint64_t answered_ns;
    uint64_t lag_ns; /* the most by which `answered_ns` may be later than the real moment */
};

struct ready_watch;

/*
 * To time the start, call this between `create` and `start`. `check` and `container` must outlive
 * the watch, which must be released even if this fails. `is_started` says that the log may already
 * hold output of the program; otherwise what it holds is the runtime's, and is not searched.
 */
int ready_watch_begin(const struct ready_check *check, const struct container *container,
                      bool is_started, struct ready_watch **watch, struct error *err);

/*
 * Call it once, after `start`. Waits until the check passes. Fails if the program exits or the
 * container's timeout runs out first, and with -EOPNOTSUPP if the container cannot be probed.
 */
int ready_watch_finish(struct ready_watch *watch, struct readiness *readiness, struct error *err);

/* Ends the thread, and closes the probe's connection. Sets `*watch` to NULL, which it may be. */
void ready_watch_release(struct ready_watch **watch);

/*
 * Like container_launch(), and then waits until the check passes, without timing it. If the
 * container cannot be probed, this fails with -EOPNOTSUPP and leaves it running.
 */
int launch_until_ready(struct container *container, const struct ready_check *check,
                       struct error *err);
