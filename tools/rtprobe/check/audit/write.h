/* The output formats that only `audit` has. Call inspection_add_advice() first. */
#pragma once

#include "check/inspection.h"

/*
 * Writes why each broken rule matters, and its fix. Skips `info` findings unless they fail the
 * audit.
 */
void inspection_write_advice(const struct inspection *inspection, FILE *out);
/* Writes SARIF 2.1.0. Every result points to `source`, a path in the user's repository. */
void inspection_write_sarif(const struct inspection *inspection, const char *source, FILE *out);
void inspection_write_junit(const struct inspection *inspection, FILE *out);
