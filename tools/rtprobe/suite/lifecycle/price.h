/* Derives the costs of --vary from the times of its variants, round by round. */
#pragma once

#include "suite/own_program.h"

/*
 * Adds the series for one item of --vary, on every target. A feature, or a sweep of a path, gets
 * METRIC.price: the difference between two variants. A sweep of counts gets METRIC.per_item: the
 * slope of a least-squares line through the variants.
 */
void prices_add(struct session *session, const struct own_program *program, const char *item);
