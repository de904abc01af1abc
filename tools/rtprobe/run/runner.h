/* Runs the cells of a plan in order, and saves a checkpoint after each for --resume. */
#pragma once

#include "run/checkpoint.h"
#include "run/plan_file.h"

struct runner {
    /* Set by the caller. */
    struct plan_file *file;
    bool resume;
    bool seed_chosen; /* the user gave the seed */

    struct checkpoint checkpoint;
    struct result *earlier; /* the result of the run being resumed, or NULL */
    json_object *outline;
    size_t done;           /* the number of finished cells */
    size_t saved;          /* how many of them the checkpoint holds */
    bool already_finished; /* `earlier` is complete, so there is nothing to run */
    bool ran_to_end;
    bool has_unsaved_samples; /* the result has samples that the checkpoint lacks */
    bool incomplete, finding;
    bool delivered; /* set by the caller: the result went where the user asked */
};

/*
 * Locks the checkpoint. With `resume`, loads the earlier result and copies its seed into the plan.
 */
int runner_open(struct runner *runner, struct error *err);

/*
 * Runs the remaining cells, and puts their samples and the earlier ones in `result`. Returns
 * -ECANCELED on Ctrl-C, or -ESTALE if the host or a target has changed since the earlier cells.
 */
int runner_run(struct runner *runner, struct result *result, struct error *err);

/* Call it after saving or printing the result. Unless `delivered`, the checkpoint is kept. */
void runner_close(struct runner *runner);
#define AUTO_RUNNER __attribute__((cleanup(runner_close)))
