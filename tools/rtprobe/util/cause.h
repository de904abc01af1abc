/* Finds the cause of a failure: in a program's output, and in our own messages about it. */
#pragma once

/*
 * The line of a failed program's output that says what went wrong: the first error of a Go or Rust
 * panic, or else the last line that is not blank. "" if there is none. The caller frees it.
 */
char *cause_in_output(const char *output);

/* The part of "the cpu test: create failed after 3 ms: ..." that begins at "create". Borrowed. */
const char *cause_in_message(const char *message);

/*
 * The message without what changes when a failure repeats: how long it took, the time of day, and
 * the IDs of the container and its processes. Two messages have the same cause if these are equal.
 * The caller frees it.
 */
char *cause_key(const char *message);
