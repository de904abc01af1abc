/*
 * Follows a container's first process while it starts, to see when it executes the container's
 * program. Most engines give its PID only after that, so this can also find the process in /proc.
 */
#pragma once

#include "common/process.h"

struct first_process {
    pid_t pid; /* 0 until it is found */
    int pidfd, stat_fd;

    const char *engine_id;  /* borrowed; NULL if there is nothing to search for */
    pid_t scanned[2];       /* the newest PID at the last two scans, the older scan first */
    struct pids candidates; /* new processes that are PID 1 of a PID namespace */
};

/* `engine_id` is the engine's ID for the container, which its cgroup is named after, or NULL. */
void first_process_init(struct first_process *process, const char *engine_id);
void first_process_clear(struct first_process *process);

/* Follows this PID from now on. If the process is gone, `pid` is set and `pidfd` is -1. */
void first_process_set(struct first_process *process, pid_t pid);

/* Looks among the processes made since first_process_init(). Sets `pid` if it finds the one. */
void first_process_search(struct first_process *process);

/* Whether it has called execve() since the runtime forked it, or is gone. */
bool first_process_has_executed(const struct first_process *process);
