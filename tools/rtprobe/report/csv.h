/* Writes CSV as in RFC 4180, but with LF line endings. */
#pragma once

#include <stdio.h>

#include "result/result.h"

/* These two write one field and then `end`, which is ',' or '\n'. */

/* Text that a spreadsheet would run as a formula gets an apostrophe in front. */
void csv_write_text(FILE *out, const char *text, char end);
/* The field is empty if the number is not finite. */
void csv_write_number(FILE *out, double number, char end);

void csv_write_samples(const struct result *result, FILE *out);
void csv_write_summary(const struct result *result, FILE *out);
