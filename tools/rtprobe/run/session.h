/* One run of a plan: what it has made on the host, its open targets and its growing result. */
#pragma once

#include <sched.h>

#include "driver/driver.h"
#include "host/workspace.h"
#include "plan/plan.h"
#include "result/result.h"
#include "util/random.h"

struct session {
    const struct plan *plan;
    const struct cell *cell; /* the one being run */
    struct workspace workspace;
    struct target *targets; /* those that opened, in the user's order */
    size_t target_count;
    struct target machine; /* what a suite that needs no target files its samples under */
    struct result *result;
    const char *host;
    struct random random;
    cpu_set_t cpus;  /* from --cpus, or else all that we may use */
    bool incomplete; /* something that the user asked for could not be measured: exit 3 */
    bool finding;    /* a suite found something wrong with a target: exit 1 */
};

/*
 * Catches Ctrl-C, makes the sandbox, lets the suites prepare, and opens the targets. Adds to
 * `result`, which stays the caller's. Call session_close() whether or not it succeeds.
 * -EBADMSG means that the user's image is at fault.
 */
int session_open(struct session *session, const struct plan *plan, struct result *result,
                 struct error *err);

/* A suite's failure is reported and kept in the result. Returns 0, or -ECANCELED. */
int session_run_cell(struct session *session, const struct cell *cell);

/* Reports the failure, keeps it in the result, and marks the run if the user named the target. */
void session_report(struct session *session, const struct target *target, json_object *params,
                    const struct error *err);

/* The `host` target, for a suite that needs the control whether or not the user named it. */
struct target *session_control(struct session *session);

/* The targets that a session would open, as the user would type them. */
void session_list_targets(const struct plan *plan, struct strings *texts);

/* Undoes all that the run made. */
void session_close(struct session *session);
