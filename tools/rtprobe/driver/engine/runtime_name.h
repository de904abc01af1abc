/* What the RUNTIME of an engine's target stands for. Each `char *` returned is new. */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "driver/known_runtimes.h"

/* "io.containerd.kata.v2" */
bool runtime_is_shim(const char *name);

/* Where it is on PATH, or else where it might be put. */
char *runtime_likely_path(const char *name);

/* "containerd-shim-kata-v2" for "io.containerd.kata.v2", and back; NULL if it is no shim's name. */
char *runtime_shim_program(const char *shim);
char *runtime_shim_of_program(const char *program);

/* Fails for a runtime that GENERIC_SHIM cannot drive, and names the shim that can. */
int runtime_check_generic_shim(const char *name, struct error *err);
