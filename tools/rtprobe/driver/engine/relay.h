/* Threads that copy a container's stdio between an engine and the descriptors that suites use. */
#pragma once

#include "driver/driver.h"
#include "driver/engine/endpoint.h"
#include "driver/engine/streams.h"
#include "util/thread.h"

#define RELAY_MAX_THREADS 3

struct relay {
    bool input_end_cuts_output; /* as in struct known_runtime; only if `is_inherited` */
    bool has_had_input;
    int output_fd, input_fd;  /* the other ends of the container's `output_fd` and `input_fd` */
    int log_fd;               /* borrowed */
    bool is_inherited;        /* the three descriptors above are rtprobe's own stdio */
    bool logs_stdout;         /* the first process writes to the log, and only execs to stdout */
    int ended_fd;             /* readable once the container's stdout has ended */
    struct deadline deadline; /* cancelled by relay_close() */
    pthread_t threads[RELAY_MAX_THREADS];
    size_t thread_count;
};

/* Sets the container's `input_fd` and `output_fd`. Call relay_close() even if it fails. */
int relay_open(struct relay *relay, struct container *container, const struct known_runtime *known,
               struct error *err);
void relay_close(struct relay *relay);

/*
 * Starts a thread that relays output from `fd`, which must be non-blocking. The caller closes `fd`,
 * after relay_close().
 */
int relay_follow(struct relay *relay, int fd, enum stream_format format, struct error *err);

/* Relays output that came some other way, such as in the reply to an exec. */
void relay_write(struct relay *relay, const struct deadline *deadline, bool is_stdout,
                 const char *bytes, size_t length);

void relay_end_output(struct relay *relay);

/* Starts a thread that must end when the relay's deadline is cancelled. */
int relay_start(struct relay *relay, void *(*body)(void *), void *argument, struct error *err);

/*
 * Reads input meant for the container. Returns 0 at its end, and -1 once the relay closes, or at an
 * end that must not be passed on.
 */
ssize_t relay_read_input(struct relay *relay, void *buffer, size_t size);

/* Copies the input to `fd`. Returns whether it reached the end of the input. */
bool relay_copy_input(struct relay *relay, int fd);
