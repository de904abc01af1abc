/* The check that --ready names, and its repeated attempts on one container. */
#pragma once

#include <poll.h>

#include "driver/container.h"
#include "suite/own_program.h"

struct ready_check {
    enum {
        READY_NONE,
        READY_LOG,
        READY_TCP,
        READY_HTTP,
    } kind;
    const char *text; /* the text to find in the log, or the HTTP path; borrowed */
    uint16_t port;
};

/* Parses log:TEXT, tcp:PORT or http:PORT[/PATH]. `*check` points into `text`. */
int ready_check_parse(const char *text, struct ready_check *check, struct error *err);

/* Checks the value of --ready, which may be NULL, against the options that choose the program. */
int ready_option_check(const char *ready, const struct program_options *program, struct error *err);

/* Why the check cannot be made on this target, or NULL. */
const char *ready_check_ruled_out(const struct ready_check *check, const struct target *target);

#define PROBE_SOCKETS 2 /* 127.0.0.1 and ::1 */

struct probe_socket {
    int fd;
    enum {
        SOCKET_IDLE,
        SOCKET_CONNECTING,
        SOCKET_AWAITING_REPLY,
    } state;
    char reply[16]; /* the start of the HTTP status line */
    size_t reply_length;
};

struct ready_probe {
    const struct ready_check *check;
    int log_fd; /* borrowed */
    off_t log_offset;
    bool raises_loopback; /* the network namespace is new, so its loopback is ours to bring up */
    struct probe_socket sockets[PROBE_SOCKETS];
    ino_t netns;     /* the network namespace that the sockets are in; 0 before they are made */
    int last_errno;  /* why the last connection failed, or 0 */
    int last_status; /* the last HTTP status, -1 for a reply that is not HTTP, or 0 */
};

void ready_probe_init(struct ready_probe *probe, const struct ready_check *check,
                      const struct container *container);
void ready_probe_clear(struct ready_probe *probe);

/*
 * Makes the probe's sockets in the network namespace of `pid`, unless they are there already. Fails
 * with -EOPNOTSUPP if that is our own namespace. Sends nothing.
 */
int ready_probe_attach(struct ready_probe *probe, pid_t pid, int pidfd, struct error *err);

/* Makes or continues one attempt, without blocking. Returns whether the check has passed. */
bool ready_probe_try(struct ready_probe *probe);

/* Fills in the descriptors whose events make the next ready_probe_try() worthwhile. */
void ready_probe_watch(const struct ready_probe *probe, struct pollfd fds[PROBE_SOCKETS]);

/* Says what the check has seen so far, for an error message. The caller frees it. */
char *ready_probe_describe(const struct ready_probe *probe);
