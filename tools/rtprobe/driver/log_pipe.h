/*
 * A pipe for the output of a user's program, and a thread that copies it into the container's log.
 * The program cannot be given the log itself: many reopen /dev/stdout, and would then truncate the
 * log or write past its end.
 */
#pragma once

#include "common/error.h"

struct log_pipe;

/* `log_fd` is borrowed. The caller closes `*write_fd`. */
int log_pipe_open(int log_fd, struct log_pipe **log, int *write_fd, struct error *err);

/* Returns once all that was written before the call is in the log. NULL does nothing. */
void log_pipe_flush(struct log_pipe *log);

/* NULL does nothing. */
void log_pipe_close(struct log_pipe *log);
