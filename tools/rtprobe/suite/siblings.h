/*
 * A plan may run one suite several times with different options, each time as a "cell". This adds
 * params so that the series of those cells stay distinct.
 */
#pragma once

#include "suite/session.h"

/*
 * Adds to `params` each option in which the running cell differs from another cell of its suite,
 * except the options in `exempt` (NULL-terminated). If `overlaps` is not NULL, only the cells for
 * which it returns true are compared.
 */
void siblings_tell_apart(const struct session *session, const char *const *exempt,
                         bool (*overlaps)(const void *options, const void *context),
                         const void *context, json_object *params);
