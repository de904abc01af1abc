/* The output formats that only `audit` has. Call inspection_add_advice() first. */
#pragma once

#include "check/inspection.h"

/*
 * Writes why each broken rule matters, and its fix. Skips `info` findings unless they fail the
 * audit.
 */
void inspection_write_advice(const struct inspection *inspection, FILE *out);

struct sarif_settings {
    const char *source; /* the path in the user's repository that every result points to */
    bool omit_allowed;
};
/* Writes SARIF 2.1.0. */
void inspection_write_sarif(const struct inspection *inspection,
                            const struct sarif_settings *settings, FILE *out);
void inspection_write_junit(const struct inspection *inspection, FILE *out);
