/*
 * Tries to exceed one resource limit, for the limits suite. `bytes=N` fills that much memory, and
 * `processes=N` forks until there are that many. Both print their progress at every step, because
 * the kernel may kill the program at any time. With neither, `threads=N` threads spin on the CPU.
 */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

#define STEP_BYTES (1 << 20)

static void fill_memory(uint64_t bytes)
{
    for (uint64_t filled = STEP_BYTES; filled <= bytes; filled += STEP_BYTES) {
        memset(work_allocate(STEP_BYTES), 0x5a, STEP_BYTES);
        work_print("reached %" PRIu64, filled);
    }
}

static void fork_processes(uint64_t wanted)
{
    /* This process and its parent count as the first two. */
    for (uint64_t count = 2; count < wanted; count++) {
        pid_t child = fork();

        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            pause();
            _exit(0);
        }
        work_print("reached %" PRIu64, count + (child > 0));
        if (child < 0)
            return;
    }
}

static void *spin(void *unused)
{
    for (;;)
        __asm__ volatile("");
    return unused;
}

static void spin_threads(uint64_t threads)
{
    pthread_t thread;

    for (uint64_t i = 1; i < threads; i++)
        if ((errno = pthread_create(&thread, NULL, spin, NULL)))
            fail("cannot start a thread: %m");
    spin(NULL);
}

static void run(void)
{
    if (work_text("bytes"))
        fill_memory(work_number("bytes", 0));
    else if (work_text("processes"))
        fork_processes(work_number("processes", 0));
    else
        spin_threads(work_number("threads", 1));
}

int main(int argc, char **argv)
{
    (void)argc;
    return work_main(argv, &(struct work){.run = run});
}
