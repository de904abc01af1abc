/* A container that runs one of the programs of workloads/; workloads/work.h has the protocol. */
#pragma once

#include <poll.h>

#include "suite/batch.h"

enum order {
    ORDER_RUN = 'g',
    ORDER_FILL = 'f',
    ORDER_CLOCK = 'c',
};

/* The container read its clock at some time between the two of ours. */
struct clock_reading {
    uint64_t sent_ns, inside_ns, answered_ns;
};

struct worker {
    struct batch_item item; /* its `failure` is also that of the work */

    bool ready;
    bool running;
    bool unanswered;
    bool killed;               /* the work, or all of the container, vanished without a word */
    uint64_t begin_ns, end_ns; /* of the last run, by our clock */
    struct strings output;     /* of the last run */
    json_object *facts;
    struct clock_reading first_clock, last_clock;

    struct strings argv;
    struct mount_spec mounts[2];
    char *orders_dir; /* for a target without stdin */
    int orders_fd;
    char line[4096 + 1];
    size_t line_length, output_bytes;
};

/* Makes room for workers in the root filesystem, and adds that program. */
int worker_prepare(const struct workspace *workspace, const char *program, struct error *err);

/* `spec` has no `argv` and at most one mount. A failure is left in the worker, as all are. */
void worker_open(struct worker *worker, struct target *target, const struct container_spec *spec,
                 const char *program, const struct strings *arguments);
void worker_close(struct worker *worker);

static inline bool worker_failed(const struct worker *worker)
{
    return worker->item.failure.code != 0;
}

/* Whether it still owes us an answer. */
static inline bool worker_is_awaited(const struct worker *worker)
{
    return !worker_failed(worker) && (!worker->ready || worker->running || worker->unanswered);
}

/* Give the next order only once the last one is answered. */
void worker_order(struct worker *worker, enum order order);

/* What to poll, and what to do once either is readable. */
#define WORKER_FDS 2
void worker_watch(const struct worker *worker, struct pollfd *fds);
void worker_attend(struct worker *worker, const struct pollfd *fds);

/* Takes in what the container wrote. */
void worker_hear(struct worker *worker, const char *bytes, size_t length, uint64_t now_ns);

/* Waits until it is ready, idle or failed. Fails only for a timeout or a stop request. */
int worker_settle(struct worker *worker, uint64_t timeout_ns, struct error *err);

/* Fails if the container's clock cannot have kept time with ours between two readings. */
int clock_check(const struct clock_reading *first, const struct clock_reading *last,
                struct error *err);
