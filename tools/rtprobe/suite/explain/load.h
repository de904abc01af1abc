/* Traces lifecycles that run at the same time, or beside containers that are already running. */
#pragma once

#include "suite/explain/tracing.h"

/* Measures one trial of a fixture that has a load. `ops` are the OP_BITs of the phases to record.
 */
int load_measure(struct tracing *tracing, struct trial *trial, unsigned ops, uint64_t gap_ns,
                 struct error *err);
