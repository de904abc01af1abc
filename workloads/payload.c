/*
 * The program of a measured container. It sends REPLY_READY and exits; with an argument, it waits
 * to be killed instead. It has no libc, whose start-up would be counted in the runtime's time.
 */
#include <linux/fcntl.h>

#include "bare.h"
#include "protocol.h"

#define MASK_WORDS 16 /* as cpu_set_t */

/* Writes the text of REPLY_READY, which protocol.h describes. */
static void report(void)
{
    static unsigned long mask[MASK_WORDS];
    static char line[MASK_WORDS * 16 + 2];
    long digits = 2 * system_call(SYS_sched_getaffinity, 0, sizeof(mask), (long)mask);
    long length = 0;

    for (; length < digits; length++)
        line[length] = "0123456789abcdef"[mask[length / 16] >> length % 16 * 4 & 15];
    if (system_call(SYS_faccessat, AT_FDCWD, (long)"/rtprobe/payload", 0) < 0)
        line[length++] = '!';
    line[length++] = '\n';
    system_call(SYS_write, 1, (long)line, length);
}

void bare_main(const long *stack)
{
    static const char ready = REPLY_READY;

    /* rtprobe times the arrival of this byte, so it goes out before anything else is done. */
    system_call(SYS_write, 1, (long)&ready, 1);
    report();
    if (stack[0] > 1) /* argc */
        for (;;)
            system_call(SYS_ppoll, 0, 0, 0);
    system_call(SYS_exit_group, 0, 0, 0);
}
