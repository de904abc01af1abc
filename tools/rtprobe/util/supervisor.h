/*
 * Runs a program below a process of ours, which kills all that the program has started once the
 * program exits, we give up on it, or rtprobe itself is killed. A process group would not do, since
 * a daemon leaves it. The extra fork() takes time, so this is not for calls that are measured.
 */
#pragma once

#include <nsinspect.h>

struct supervisor {
    pid_t pid;
    int fd; /* becomes readable when the program and its descendants are gone */
};

/* Returns 0 or a negative errno. */
int supervisor_fork(struct supervisor *supervisor, const struct nsi_spawn *spawn);

/*
 * Kills the program unless it has exited, and waits for the supervisor. Returns the program's wait
 * status, or a negative errno if it could not be started or had to be killed.
 */
int supervisor_finish(struct supervisor *supervisor);
