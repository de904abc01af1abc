/* Threads that carry a container's stdio between an engine and the plain descriptors of suites. */
#pragma once

#include <pthread.h>

#include "driver/driver.h"
#include "driver/engine/endpoint.h"
#include "driver/engine/streams.h"

#define RELAY_MAX_THREADS 3

struct relay {
    int output_fd, input_fd;  /* our ends of the container's */
    int log_fd;               /* borrowed */
    bool is_inherited;        /* those three are our own stdio */
    int ended_fd;             /* readable once its stdout has ended */
    struct deadline deadline; /* cancelled by relay_close() */
    pthread_t threads[RELAY_MAX_THREADS];
    size_t thread_count;
};

/* Gives the container its `input_fd` and `output_fd`. Call relay_close() in any case. */
int relay_open(struct relay *relay, struct container *container, struct error *err);
void relay_close(struct relay *relay);

/* Passes on what comes from `fd`, which does not block and stays the caller's until the close. */
int relay_follow(struct relay *relay, int fd, enum stream_format format, struct error *err);

/* Passes on output that came some other way. */
void relay_write(struct relay *relay, const struct deadline *deadline, bool is_stdout,
                 const char *bytes, size_t length);

void relay_end_output(struct relay *relay);

/* Starts a thread that must end when the relay's deadline is cancelled. */
int relay_start(struct relay *relay, void *(*body)(void *), void *argument, struct error *err);

/* Waits for input to the container. 0 at its end; negative once the relay closes. */
ssize_t relay_read_input(struct relay *relay, void *buffer, size_t size);

/* Copies the input to `fd`. Whether it came to its end. */
bool relay_copy_input(struct relay *relay, int fd);

/* A thread that takes no signals, so that Ctrl-C wakes the main one. */
int thread_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err);
