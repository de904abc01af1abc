/* Separates a container's stdout and stderr from the framing in which an engine sends them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum stream_format {
    STREAM_STDOUT,
    STREAM_STDERR,
    STREAM_DOCKER,  /* frames: the stream's number, three zeros, a 32-bit length, the bytes */
    STREAM_CRI_LOG, /* lines: "TIME stdout|stderr F|P TEXT", where P means that more follows */
};

/* The caller sets the first three fields and zeroes the rest. */
struct stream_decoder {
    enum stream_format format;
    void (*emit)(void *context, bool is_stdout, const char *bytes, size_t length);
    void *context;

    unsigned position; /* header bytes of this frame, or fields of this line, read so far */
    uint32_t left;     /* bytes still to come in this frame */
    bool is_stdout, is_partial;
};

/* Decodes the next piece of the stream, which may end at any byte. */
void stream_decode(struct stream_decoder *decoder, const char *bytes, size_t length);
