/* Telling apart the series of two cells of one suite. */
#pragma once

#include "suite/session.h"

/*
 * Adds to `params` each setting in which the running cell differs from another of its suite, but
 * for those `exempt`, which ends with NULL. With `overlaps`, only cells for which it holds count.
 */
void siblings_tell_apart(const struct session *session, const char *const *exempt,
                         bool (*overlaps)(const void *options, const void *context),
                         const void *context, json_object *params);
