/* The report of a sweep: the cost of each item, whether it grows, and the curves. */
#pragma once

#include "report/section.h"

bool sweep_is_item_cost(const struct series *series);
void sweep_find(const struct view *view, struct strings *sentences);
/* A terminal gets only the rows of total and exec. */
void sweep_write(const struct result *result, struct document *document);
void sweep_draw(struct drawing *drawing);
