/* Single facts about a process, where a snapshot of libnsinspect would cost too many calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* PIDs are reused; a PID and its start time name one process. 0 if there is none. */
int64_t process_start_ticks(pid_t pid);

/* Whether it is in our namespace of that kind ("mnt"). False if we cannot tell. */
bool process_shares_namespace(pid_t pid, const char *kind);
