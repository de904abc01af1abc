/* The four loops of STREAM, for each vector width and each kind of store. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum stream_kernel {
    STREAM_COPY,  /* out = x */
    STREAM_SCALE, /* out = scalar * x */
    STREAM_ADD,   /* out = x + y */
    STREAM_TRIAD, /* out = x + scalar * y */
    STREAM_KERNEL_COUNT,
};

/* `count` must be a multiple of this, and the arrays must be aligned to 64 bytes. */
#define STREAM_STEP 32

struct stream_code {
    const char *name;
    void (*run)(enum stream_kernel kernel, double *out, const double *x, const double *y,
                double scalar, size_t count);
};

/* The loops for the widest vectors that this CPU supports. */
struct stream_code stream_code_for(bool streaming_stores);
