/* The entry point that libFuzzer or replay.c calls, and helpers for the fuzz targets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* Not assert(), which a release build leaves out. */
#define EXPECT(condition)                                                                          \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition), abort()))

/* The input as a string with no spare bytes, so that ASan sees overreads. The caller frees it. */
static inline char *fuzz_text(const uint8_t *bytes, size_t length)
{
    return xstrndup((const char *)bytes, length);
}

/* Whether a call succeeded. Aborts if it failed without a matching code and a message. */
static inline bool accepted(int r, const struct error *err)
{
    EXPECT(r >= 0 || (r == -err->code && err->message[0]));
    return r >= 0;
}
