/* A container that runs a workload program (see workloads/work.h), and the state of its runs. */
#pragma once

#include "driver/helper.h"
#include "suite/batch.h"

/*
 * `inside_ns` is a reading of the container's clock, taken between the two readings of the host's
 * clock.
 */
struct clock_reading {
    uint64_t sent_ns, inside_ns, answered_ns;
};

struct worker {
    struct batch_item item; /* the functions below put their errors into its `failure` */
    struct helper helper;

    bool must_exit; /* its runtime may fail to kill it */
    bool ready;
    bool running;
    bool unanswered;               /* the last request has had no REPLY_CLOCK yet */
    uint64_t begin_ns, end_ns;     /* of the last run, by the host's clock */
    unsigned long filesystem_type; /* of its working directory, by statfs(); 0 if unknown */
    json_object *facts;
    struct clock_reading first_clock, last_clock;

    struct strings argv;
    struct mount_spec mount;
};

/* Fails if the build left out the workload programs. */
int worker_check_built(struct error *err);

/* Prepares the container. `spec` must have no `argv`, and at most one mount. */
void worker_open(struct worker *worker, struct target *target, const struct container_spec *spec,
                 const char *program, const struct strings *arguments);
void worker_close(struct worker *worker);

static inline bool worker_failed(const struct worker *worker)
{
    return worker->item.failure.code != 0;
}

/* Whether we are still waiting for a reply from the worker. */
static inline bool worker_is_awaited(const struct worker *worker)
{
    return !worker_failed(worker) && (!worker->ready || worker->running || worker->unanswered);
}

/* Sends a request. The previous request must already have been answered. */
void worker_send(struct worker *worker, enum request request);

/* Poll the descriptors that worker_watch() fills in, and then call worker_receive(). */
void worker_watch(const struct worker *worker, struct pollfd fds[HELPER_FDS]);
void worker_receive(struct worker *worker, const struct pollfd fds[HELPER_FDS]);

/* Waits until no reply is outstanding. Returns an error only for a timeout or a stop request. */
int worker_wait(struct worker *worker, uint64_t timeout_ns, struct error *err);

/*
 * Call both before destroying the container. If a kill could fail, the first asks the program to
 * exit, and the second waits until it has.
 */
void worker_begin_exit(struct worker *worker);
int worker_await_exit(struct worker *worker, uint64_t timeout_ns, struct error *err);

/* Fails if the container's clock ran faster or slower than the host's between two readings. */
int clock_check(const struct clock_reading *first, const struct clock_reading *last,
                struct error *err);
