/* Reads counters from the text files of procfs and cgroupfs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define COUNTER_UNKNOWN UINT64_MAX

/*
 * Adds up the numbers that follow `label` wherever it starts a line or a word, and returns whether
 * there were any. The label "" selects the number at the start of the text.
 */
bool counter_parse(const char *text, const char *label, uint64_t *sum);

/*
 * Like counter_parse(), for a file. Returns COUNTER_UNKNOWN if it cannot be read or lacks the
 * label.
 */
uint64_t counter_read(const char *path, const char *label);

/* Like counter_read(), for /proc/PID/FILE. */
uint64_t counter_of_process(int pid, const char *file, const char *label);
