/* The writers. Each takes an analysed result. */
#pragma once

#include <stdio.h>

#include "result/result.h"

void result_print_json(const struct result *result, FILE *out);

/* The tables, what was skipped, and the findings in sentences. */
void result_print_table(const struct result *result, FILE *out);

/* Fails, before anything is measured, if result_save() could not use `directory`. */
int result_check_dir(const char *dir, struct error *err);

/* JSON, CSV and charts, each whole or not at all, and never over an earlier result. */
int result_save(const struct result *result, const char *dir, struct error *err);
