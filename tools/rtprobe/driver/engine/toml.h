/* Writes the few TOML settings that daemons and shims need. A file is a list of lines. */
#pragma once

#include "common/alloc.h"
#include "common/error.h"

/* Appends `key = "value"`. */
void toml_add(struct strings *lines, const char *key, const char *value);

int toml_write(const char *path, const struct strings *lines, struct error *err);

/*
 * Writes the configuration of a shim that passes flags on to its runtime (`shim_flags_table` of
 * struct known_runtime). `lines` holds the shim's own settings, and the flags are appended to it.
 */
int toml_write_shim_config(const char *path, struct strings *lines, const char *table,
                           const struct strings *flags, struct error *err);
