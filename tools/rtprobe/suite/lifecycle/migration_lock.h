/*
 * Moving a process into a cgroup takes a kernel lock, which first waits for an RCU grace period
 * unless it was taken a moment ago. That wait is a random 0 to 15 ms, and is most of the noise in a
 * create. A thread here takes the lock every millisecond, so that no runtime waits.
 */
#pragma once

#include "common/cgroup.h"
#include "util/thread.h"

struct migration_lock {
    int procs_fd; /* the cgroup.procs of rtprobe's own cgroup */
    struct cancellable_thread thread;
};

/* If it succeeds, call migration_lock_release() before `lock` goes out of scope. */
int migration_lock_keep_ready(struct migration_lock *lock, const struct cgroup_layout *layout,
                              struct error *err);
void migration_lock_release(struct migration_lock *lock);
