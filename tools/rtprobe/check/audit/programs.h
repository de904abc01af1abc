/* The programs that the process.* rules look for. */
#pragma once

#include "check/policy.h"

#define NO_RULE RULE_COUNT

/* The rule that a running program of this name breaks, or NO_RULE. */
enum rule_id program_rule(const struct policy *policy, const char *name);

/* Whether a shell reads commands from stdin, given the arguments after its name. */
bool shell_is_interactive(const char *const *arguments);

/*
 * Adds a finding for each shell, other risky tool, or program that the policy lists, that is in one
 * of the root filesystem's usual bin directories.
 */
void programs_report_present(struct inspected *inspected, const struct policy *policy, int root_fd);

/* Lists the process.breakout programs on the host's PATH. */
void programs_on_host(struct strings *names);
