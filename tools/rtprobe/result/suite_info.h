/* What result/ and report/ need to know about a suite, without depending on suite/. */
#pragma once

#include "result/metric.h"
#include "util/option.h"

/*
 * Each field points to the suite's member and is not a copy of it, because in C a static
 * initialiser may take a member's address but not its value.
 */
struct suite_info {
    const char *name;
    const struct metric *const *metrics;
    const struct option_def *const *options;
};

extern const struct suite_info suite_infos[]; /* in registry.c; ends with a zeroed row */

/* Runtimes that are not for production. In registry.c; ends with NULL. */
extern const char *const reference_runtimes[];

/* Whether `metric` is named "SUITE" or "SUITE.*". */
bool metric_in_suite(const char *metric, const char *suite);

/*
 * The two functions below return NULL for a suite that this build lacks. A stored result may come
 * from a newer build, or from one with other build options.
 */

/* The row of the metric in its suite's table, or NULL. Sets `*index`, unless `index` is NULL. */
const struct metric *metric_find(const char *name, size_t *index);
/* The suite's option of that name, or NULL. */
const struct option_def *suite_option_find(const char *suite, const char *name);
