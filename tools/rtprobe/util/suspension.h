/* Notices that rtprobe was stopped, as by Ctrl-Z, or that the machine slept. */
#pragma once

#include <stdint.h>

/*
 * Returns a number that has grown if either has happened since the previous call. The first call
 * installs a handler for SIGCONT. A frozen cgroup or a paused virtual machine goes unnoticed.
 */
uint64_t suspension_count(void);
