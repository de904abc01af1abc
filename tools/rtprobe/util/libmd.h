/* libmd, loaded on demand: NAME() is libmd.NAME() after libmd_load(). */
#pragma once

#include <sha2.h>

#include "common/error.h"

#define LIBMD_FUNCTIONS(F) F(SHA256File)

#define LIBMD_POINTER(name) __typeof__(name) *(name);
extern struct libmd {
    LIBMD_FUNCTIONS(LIBMD_POINTER)
} libmd;

int libmd_load(struct error *err);
