/*
 * A program that exits at once, for timing exec. With an argument, it first writes the time of its
 * first instruction to stdout, as a struct timespec, which nsi_time_clone() reads.
 */
#include <time.h>

#include "bare.h"

void bare_main(const long *stack)
{
    struct timespec now;

    if (stack[0] > 1) { /* argc */
        system_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0);
        system_call(SYS_write, 1, (long)&now, sizeof(now));
    }
    system_call(SYS_exit_group, 0, 0, 0);
}
