/* Interprets the RUNTIME in ENGINE:RUNTIME. The caller frees each string returned. */
#pragma once

#include <stdbool.h>

#include "common/error.h"
#include "driver/known_runtimes.h"

/* Whether it is the name of a containerd shim, such as "io.containerd.kata.v2". */
bool runtime_is_shim(const char *name);

/* The program's path, for advice in messages. If it is not installed, a plausible one. */
char *runtime_likely_path(const char *name);

/* Convert "io.containerd.kata.v2" to "containerd-shim-kata-v2" and back. NULL for other names. */
char *runtime_shim_program(const char *shim);
char *runtime_shim_of_program(const char *program);

/*
 * The shim that the target's runtime stands for, or NULL: the name itself if that is a shim's, or
 * for a known runtime's exact name, its own shim if that is installed.
 */
char *runtime_shim_for(const char *name);

/* Fails for a runtime that GENERIC_SHIM cannot drive, and names the shim that can. */
int runtime_check_generic_shim(const char *name, struct error *err);
/* The same for CRI-O's conmon. */
int runtime_check_conmon(const char *name, struct error *err);
