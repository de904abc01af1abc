/* Splits the bytes from a non-blocking descriptor into lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LINE_READER_BYTES 8192 /* the longest line, with its newline */

/* Zero it before the first call. */
struct line_reader {
    uint64_t arrived_ns; /* when the first byte of the last returned line was read */

    uint64_t start_ns, end_ns; /* when the bytes at `start` and just before `end` were read */
    size_t start, end;         /* the part of `buffer` that has not been returned */
    char buffer[LINE_READER_BYTES];
};

/*
 * Sets `*line` to the next whole line, without its newline, and returns 0. The line is valid until
 * the next call. Returns -EAGAIN if no whole line has arrived yet, -EPIPE at the end of the input,
 * -EMSGSIZE for a line that is too long, or the negative errno of read().
 */
int line_reader_next(struct line_reader *reader, int fd, char **line);
