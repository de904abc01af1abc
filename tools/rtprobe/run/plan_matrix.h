/* Expands the `suites` of a plan file into cells, one for each combination of values. */
#pragma once

#include "run/plan_file.h"

/* The keys that any suite's entry may have. The offsets point into `struct cell`. */
extern const struct option_def cell_options[];

/*
 * Adds the cells of each entry of `suites`. A suite option given at the top level of the file is
 * the default for that suite's entries.
 */
int matrix_expand(struct plan_file *file, const struct yaml_value *entries, struct error *err);

/* Sets each cell's `params`. Call it after scaling, when the options are final. */
void matrix_name_cells(struct plan_file *file);
