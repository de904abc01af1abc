/* From a group that has worked to samples, and to the entries of "workload_runs". */
#pragma once

#include "suite/session.h"
#include "suite/workload/group.h"

/* `sequence` counts a worker's containers from 0. Fails if no container gave a sample. */
int group_record(const struct worker_group *group, struct trial *trial, uint64_t sequence,
                 struct error *err);

/* From 1 / count, if one has all, to 1, if all have the same. */
double jain_index(const double *shares, size_t count);
