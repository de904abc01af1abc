/* What seccomp.c, which reads the stored profile, shares with seccomp_loaded.c. */
#pragma once

#include "check/audit/audit.h"

/* The calls that escapes commonly start with, in alphabetical order. Ends with NULL. */
extern const char *const dangerous_calls[];

/*
 * Reads the filters of each thread, and applies seccomp.weak to them. If `profile` is not NULL,
 * also reports what they allow beyond it.
 */
void audit_loaded_filters(struct container_audit *audit, json_object *profile);
