#include "driver/log_pipe.h"

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/thread.h"

/* A pipe's default capacity, so one read empties it. */
#define CHUNK_BYTES (64 << 10)

struct log_pipe {
    int read_fd, log_fd;
    pthread_mutex_t lock; /* held from a read until its bytes are in the log */
    struct cancellable_thread thread;
};

/* Returns false at the end of the output. What does not fit in the log is discarded. */
static bool copy_chunk(struct log_pipe *log)
{
    char chunk[CHUNK_BYTES];

    pthread_mutex_lock(&log->lock);
    ssize_t length = read(log->read_fd, chunk, sizeof(chunk));
    if (length > 0)
        fd_write_all(log->log_fd, chunk, (size_t)length);
    pthread_mutex_unlock(&log->lock);
    return length != 0;
}

static void *copy_until_cancelled(void *argument)
{
    struct log_pipe *log = argument;
    struct pollfd fds[] = {{log->thread.cancel_fd, POLLIN}, {log->read_fd, POLLIN}};

    do {
        poll(fds, ARRAY_SIZE(fds), -1);
    } while (!fds[0].revents && copy_chunk(log));
    return NULL;
}

int log_pipe_open(int log_fd, struct log_pipe **log, int *write_fd, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");

    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    if (fcntl(read_end, F_SETFL, O_NONBLOCK) < 0)
        return error_errno(err, "cannot make a pipe");

    struct log_pipe *made = xcalloc(1, sizeof(*made));
    *made = (struct log_pipe){read_end, log_fd, PTHREAD_MUTEX_INITIALIZER};
    if (cancellable_thread_start(&made->thread, copy_until_cancelled, made, err) < 0) {
        free(made);
        return error_code(err);
    }
    fd_take(&read_end);
    *write_fd = fd_take(&write_end);
    *log = made;
    return 0;
}

void log_pipe_flush(struct log_pipe *log)
{
    if (log)
        copy_chunk(log);
}

void log_pipe_close(struct log_pipe *log)
{
    if (!log)
        return;
    cancellable_thread_end(&log->thread);
    fd_close(&log->read_fd);
    free(log);
}
