/* Talks to one of our helper programs in a container. workloads/protocol.h describes the format. */
#pragma once

#include <poll.h>

#include <workloads/protocol.h>

#include "driver/container.h"
#include "util/line_reader.h"

/* The caller sets the first three fields, and zeroes the rest. */
struct helper {
    struct container *container;
    const char *name; /* a prefix for its errors, such as "the server"; may be NULL */
    /* How long to wait for output once the container has exited, since an engine relays it late. */
    uint64_t exit_grace_ns;

    struct strings output; /* the REPLY_OUTPUT lines since helper_take_output() */
    size_t output_bytes;
    bool failed; /* it reported an error, or died */
    bool killed; /* its child process got SIGKILL, or its whole container died */
    struct line_reader reader;
};

struct reply {
    enum reply_kind kind; /* the first byte of the line, which may be none of the known kinds */
    char *text;           /* valid until the helper's next reply is read */
    uint64_t arrived_ns;  /* when that first byte was read */
};

/* Frees the output, and leaves the container alone. */
void helper_clear(struct helper *helper);
#define AUTO_HELPER __attribute__((cleanup(helper_clear)))

/* Hands over the output so far, which the caller must clear. */
struct strings helper_take_output(struct helper *helper);

int helper_send(struct helper *helper, enum request request, struct error *err);

/*
 * Waits for the next reply. REPLY_OUTPUT lines are collected in `output` and are not returned.
 * Fails if the helper reports an error, or if it dies, in which case the error quotes the last line
 * of its stderr. Fails with -ETIMEDOUT at the deadline, and with -ECANCELED on a stop request.
 * `partner` is a second helper, or NULL: its failure also ends the wait, and its replies are
 * dropped.
 */
int helper_read(struct helper *helper, struct helper *partner, uint64_t deadline_ns,
                struct reply *reply, struct error *err);

/* As helper_read(), but skips replies until one of `kind` arrives. */
int helper_await(struct helper *helper, enum reply_kind kind, struct helper *partner,
                 uint64_t timeout_ns, struct reply *reply, struct error *err);

/*
 * For a caller that polls many helpers. helper_watch() fills in what to poll. After the poll, call
 * helper_next() until it fails or returns 0; it returns 1 with each reply.
 */
#define HELPER_FDS 2
void helper_watch(const struct helper *helper, struct pollfd fds[HELPER_FDS]);
int helper_next(struct helper *helper, const struct pollfd fds[HELPER_FDS], struct reply *reply,
                struct error *err);
