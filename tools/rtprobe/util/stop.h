/*
 * Turns Ctrl-C and the other signals that would end us into a stop request, and provides waits that
 * end early on such a request.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_DEADLINE UINT64_MAX

/*
 * After this call those signals only set the request, and SIGPIPE is ignored. If stdout or stderr
 * is a pipe or a socket, its FILE is replaced with one whose writes fail soon after a request if
 * the reader has stalled.
 */
void stop_catch_signals(void);
bool stop_requested(void);

/*
 * Call it first in main(). A write past the file-size limit then fails instead of killing us, and a
 * wait on a user's pipe (fd_wait() in common/file.h) ends on a stop request.
 */
void stop_prepare(void);

/*
 * Such a wait also ends after `*timeout_ns`, unless that is 0 or the pointer is NULL. It is a
 * pointer because a plan file may change the value later.
 */
void stop_limit_file_waits(const uint64_t *timeout_ns);

/* The conditions that end a wait early. */
struct deadline {
    uint64_t at_ns;  /* by nsi_clock_now_ns(), or NO_DEADLINE */
    int cancel_fd;   /* the wait is cancelled when this becomes readable; -1 for none */
    bool heeds_stop; /* whether a stop request ends the wait; false in clean-up and other threads */
};

/* Waits for poll() events on `fd`, which may be -1. Returns 0, -ETIMEDOUT or -ECANCELED. */
int deadline_wait(const struct deadline *deadline, int fd, short events);

/*
 * poll() until nsi_clock_now_ns() reads `deadline_ns`. Returns the number of ready descriptors,
 * -ETIMEDOUT, or -ECANCELED once a stop is requested.
 */
int poll_until(struct pollfd *fds, size_t count, uint64_t deadline_ns);
int wait_readable(int fd, uint64_t deadline_ns);

/* Returns 0, or -ECANCELED on a stop request. */
int sleep_for(uint64_t duration_ns);
