#include "util/line_reader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <nsinspect.h>

static int read_more(struct line_reader *reader, int fd)
{
    size_t kept = reader->end - reader->start;

    if (kept == sizeof(reader->buffer))
        return -EMSGSIZE;
    memmove(reader->buffer, reader->buffer + reader->start, kept);
    reader->start = 0;
    reader->end = kept;

    ssize_t got = read(fd, reader->buffer + kept, sizeof(reader->buffer) - kept);
    if (got <= 0)
        return got == 0 ? -EPIPE : -errno;
    /* Taken after the read, so that a line never seems to arrive before it was written. */
    reader->end_ns = nsi_clock_now_ns();
    if (kept == 0)
        reader->start_ns = reader->end_ns;
    reader->end += (size_t)got;
    return 0;
}

int line_reader_next(struct line_reader *reader, int fd, char **line)
{
    char *newline;

    while (!(newline = memchr(reader->buffer + reader->start, '\n', reader->end - reader->start))) {
        int r = read_more(reader, fd);

        if (r < 0)
            return r;
    }
    *newline = '\0';
    *line = reader->buffer + reader->start;
    reader->arrived_ns = reader->start_ns;
    reader->start = (size_t)(newline + 1 - reader->buffer);
    reader->start_ns = reader->end_ns;
    return 0;
}
