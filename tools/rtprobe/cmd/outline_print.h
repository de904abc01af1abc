#pragma once

#include <stdio.h>

#include "util/json.h"

/* The cells of a plan, from plan_outline() and plan_outline_estimate(). */
void outline_print_table(json_object *outline, FILE *out);
