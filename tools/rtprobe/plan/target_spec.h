/* Parses a target as the user types it: [LABEL=][ENGINE:]RUNTIME [FLAGS] */
#pragma once

#include "common/alloc.h"
#include "common/error.h"

struct target_spec {
    char *text;
    char *label;
    char *engine; /* NULL if rtprobe calls the runtime directly */
    char *runtime;
    struct strings flags;
};

int target_spec_parse(const char *text, struct target_spec *spec, struct error *err);
void target_spec_clear(struct target_spec *spec);
