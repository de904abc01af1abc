/* Prints or saves a result, after result_analyse(). */
#pragma once

#include <stdio.h>

#include "result/result.h"

void result_print_json(const struct result *result, FILE *out);

/*
 * Prints the tables, the remarks and the summary for a terminal. Without `verbose`, they are
 * shortened to about one screen.
 */
void result_print_table(const struct result *result, bool verbose, FILE *out);

/* Checks that result_save() can write in `dir`. Call this before measuring. */
int result_check_dir(const char *dir, struct error *err);

/*
 * Saves JSON, CSV and charts. No file is seen half written, and no earlier result is replaced. Even
 * on an error, `*has_json` tells whether the JSON, and so every sample, is saved.
 */
int result_save(const struct result *result, const char *dir, bool *has_json, struct error *err);
