/* The steps that the measuring commands share. */
#pragma once

#include "cmd/command.h"
#include "common/file.h"
#include "result/result.h"

/* The `run` of a command with one suite: checks the plan, measures, and calls measure_publish(). */
enum exit_code measure_command(struct invocation *invocation);

/* Returns an empty result with the command line, seed and start time. The caller frees it. */
struct result *measure_new_result(const struct invocation *invocation);

/*
 * Prints the draft, and reports a failure. Unlike stdio, it heeds Ctrl-C if the reader has stalled.
 */
bool measure_print(struct draft *text);

struct delivery {
    bool is_stored; /* set by the caller: the samples come from files, so they cannot be lost */
    bool succeeded; /* the samples reached --output, or without it stdout */
};

/*
 * Analyses, saves and prints the result, and applies --fail-if-worse. Samples that cannot be
 * delivered are saved elsewhere. Returns the higher of `code` and the exit code of those steps.
 */
enum exit_code measure_publish(const struct plan *plan, struct result *result, enum exit_code code,
                               struct delivery *delivery);
