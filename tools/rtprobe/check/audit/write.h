/* The writers that `audit` adds. Call rules_explain() first. */
#pragma once

#include "check/inspection.h"

/* For each rule that gave more than information: why it matters, and the fix. */
void inspection_write_advice(const struct inspection *inspection, FILE *out);
/* SARIF 2.1.0. Every result is placed in `source`, a path in the user's repository. */
void inspection_write_sarif(const struct inspection *inspection, const char *source, FILE *out);
void inspection_write_junit(const struct inspection *inspection, FILE *out);
