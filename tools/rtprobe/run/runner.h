/* Runs the cells of a plan in turn, and saves after each so that a later run can go on. */
#pragma once

#include "run/checkpoint.h"
#include "run/plan_file.h"

struct runner {
    /* In. */
    struct plan_file *file;
    bool resume;
    bool seed_chosen; /* by the user, and not drawn */

    struct checkpoint checkpoint;
    struct result *earlier; /* what is resumed, or NULL */
    json_object *outline;
    size_t done;           /* cells */
    bool already_finished; /* `earlier` is whole, and there is nothing to run */
    bool ran_to_end;
    bool incomplete, finding;
};

/* Takes the checkpoint and reads what is resumed, whose seed the plan gets. Measures nothing. */
int runner_open(struct runner *runner, struct error *err);

/*
 * Adds all that is and was measured to `result`. -ECANCELED on Ctrl-C; -ESTALE if the machine or a
 * target is no longer what the earlier cells ran on.
 */
int runner_run(struct runner *runner, struct result *result, struct error *err);

/* Call it after the result was saved or printed: the checkpoint stays unless that has worked. */
void runner_close(struct runner *runner);
#define AUTO_RUNNER __attribute__((cleanup(runner_close)))
