/* Shared by the helper programs that use libc: sending replies to rtprobe, and running commands. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "protocol.h"

/* Sends one reply, whose text is cut to fit. Exits if rtprobe no longer reads. */
__attribute__((format(printf, 2, 3))) void reply(enum reply_kind kind, const char *format, ...);
__attribute__((format(printf, 2, 0))) void vreply(enum reply_kind kind, const char *format,
                                                  va_list arguments);

/* Sends REPLY_ERROR and exits. */
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format, ...);

uint64_t now_ns(void);

/*
 * Starts a command with no input and its stdout and stderr on `output_fd`. It is killed if we exit.
 */
pid_t fork_command(char **argv, int output_fd);

/*
 * Runs a command to its end and returns its wait status. The output goes to a new memfd,
 * `*output_fd`, so that no process wakes up to read it while the command runs.
 */
int run_command(char **argv, int *output_fd);

/*
 * Closes the output of run_command(), after sending each line as REPLY_OUTPUT if `send` is set.
 * Returns the last line, in a static buffer.
 */
const char *drain_output(int output_fd, bool send);

/* Describes a wait status, such as "exited with 1". Returns a static buffer. */
const char *describe_status(int status);
