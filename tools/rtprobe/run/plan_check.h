/* Completes a plan, and checks it against the suites, the drivers and this machine. */
#pragma once

#include "plan/plan.h"
#include "suite/suite.h"

/* As suite_find(), but an unknown name is an error that suggests the nearest one. */
int suite_lookup(const char *name, const struct suite **suite, struct error *err);

/* Adds a cell with the suite's defaults. The pointer is valid until the next cell is added. */
struct cell *plan_add_cell(struct plan *plan, const struct suite *suite);

/* Fills in the defaults, and checks everything that can be checked before the run starts. */
int plan_finish(struct plan *plan, struct error *err);

/* Checks that --detect and --budget fit the rest of the plan. */
int plan_check_gate(const struct plan *plan, struct error *err);

/* Extracts the settings that suites depend on. Fails if --cpus is invalid on this machine. */
int plan_run_settings(const struct plan *plan, struct run_settings *settings, struct error *err);

/* Whether --image is a name for an engine to look up, rather than a file that rtprobe unpacks. */
bool plan_names_image(const struct plan *plan);
