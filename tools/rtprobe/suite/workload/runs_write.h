/* Writes the "workload_runs" of a result, which has an entry for each run in each container. */
#pragma once

#include "report/section.h"

/* The median resource profile of each workload on each target. */
void workload_runs_write_profiles(const struct result *result, struct document *document);

/* workers/all.csv, and workers/worker-N.csv for each worker. */
int workload_runs_save(const struct result *result, struct output_dir *dir, struct error *err);
