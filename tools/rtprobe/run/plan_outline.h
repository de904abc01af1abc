/* A plan as JSON: what --dry-run shows, and what a result keeps under "plan". */
#pragma once

#include "run/plan_file.h"

/* Returns {"file", "description", "scale", "settings", "cells"}. The caller frees it. */
json_object *plan_outline(const struct plan_file *file);

/* Adds "targets" and "estimate_ns" to the outline, and "estimate_ns" to each of its cells. */
void plan_outline_estimate(const struct plan *plan, json_object *outline);
