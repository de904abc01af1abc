/* What a harness defines, for libFuzzer or for replay.c to call. */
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

/* In memory of its exact size, so that ASan sees a read past the end. The caller frees it. */
static inline char *fuzz_text(const uint8_t *bytes, size_t length)
{
    return xstrndup((const char *)bytes, length);
}

/* Whether a call succeeded. A refusal must give a reason. */
static inline bool accepted(int r, const struct error *err)
{
    EXPECT(r >= 0 || (r == -err->code && err->message[0]));
    return r >= 0;
}
