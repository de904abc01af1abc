/*
 * Connects to a daemon's socket, and waits on it with a deadline. A wait that ends early fails with
 * -ETIMEDOUT or -ECANCELED, and a message.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "util/stop.h"

/* Waits for poll() events on `fd`. */
int endpoint_wait(const struct deadline *deadline, int fd, short events, struct error *err);

/* Sleeps for `duration_ms`, or until `fd` is readable. `fd` may be -1. */
int endpoint_sleep(const struct deadline *deadline, int fd, int duration_ms, struct error *err);

/* Writes all the bytes to a non-blocking descriptor. */
int endpoint_write(const struct deadline *deadline, int fd, const void *bytes, size_t length,
                   struct error *err);

/* The path in "unix:///path" or "/path"; NULL for any other kind of endpoint. Borrowed. */
const char *endpoint_path(const char *endpoint);

/* Returns a connected, non-blocking Unix socket. */
int endpoint_connect(const char *endpoint, struct error *err);

/* The process that listens at the other end; 0 if it is outside our PID namespace. */
pid_t endpoint_peer(int fd);
