/* From the `suites` of a plan file to cells. */
#pragma once

#include "run/plan_file.h"

/* What a suite's entry may say beside the suite's options; the offsets point into `struct cell`. */
extern const struct option_def cell_options[];

/* Adds the cells of every entry. A suite's option at the top of the file is each entry's default.
 */
int matrix_expand(struct plan_file *file, const struct yaml_value *entries, struct error *err);

/* Fills in each cell's `params`, once its options are final. */
void matrix_name_cells(struct plan_file *file);
