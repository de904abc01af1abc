/* From a crowd that has worked to samples, and to the entries of "workload_runs". */
#pragma once

#include "suite/session.h"
#include "suite/workload/crowd.h"

/* `sequence` counts a worker's containers from 0. Fails if no container gave a sample. */
int crowd_record(const struct crowd *crowd, struct trial *trial, uint64_t sequence,
                 struct error *err);

/* From 1 / count, if one has all, to 1, if all have the same. */
double jain_index(const double *shares, size_t count);
