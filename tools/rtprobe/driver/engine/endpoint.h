/* Reaching a daemon, and waiting for it no longer than the caller can. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "util/stop.h"

/* Returns 0, or -ETIMEDOUT or -ECANCELED with a message if the wait must end. */
int endpoint_check(const struct deadline *deadline, struct error *err);

/* Waits for poll() events on `fd`. */
int endpoint_wait(const struct deadline *deadline, int fd, short events, struct error *err);

/* Waits that long, or less if `fd`, which may be -1, is readable. */
int endpoint_sleep(const struct deadline *deadline, int fd, int duration_ms, struct error *err);

/* All of it, to a descriptor that does not block. */
int endpoint_write(const struct deadline *deadline, int fd, const void *bytes, size_t length,
                   struct error *err);

/* The path in "unix:///path" or "/path"; NULL for any other kind of endpoint. Borrowed. */
const char *endpoint_path(const char *endpoint);

/* Yields a Unix socket that does not block. The error says what to do about it. */
int endpoint_connect(const char *endpoint, struct error *err);

/* The process that listens at the other end; 0 if it is outside our PID namespace. */
pid_t endpoint_peer(int fd);
