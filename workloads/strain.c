/*
 * Pushes against one limit: takes `bytes=N` of memory or `processes=N`, saying how far it has come,
 * since it may be killed at any step. With neither it spins on `threads=N`.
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

static void take_memory(uint64_t bytes)
{
    for (uint64_t taken = STEP_BYTES; taken <= bytes; taken += STEP_BYTES) {
        memset(work_allocate(STEP_BYTES), 0x5a, STEP_BYTES);
        work_print("reached %" PRIu64, taken);
    }
}

static void take_processes(uint64_t most)
{
    /* There are two already: this one and its parent. */
    for (uint64_t count = 2; count < most; count++) {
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

static void take_cpus(uint64_t threads)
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
        take_memory(work_number("bytes", 0));
    else if (work_text("processes"))
        take_processes(work_number("processes", 0));
    else
        take_cpus(work_number("threads", 1));
}

int main(int argc, char **argv)
{
    (void)argc;
    return work_main(argv, &(struct work){.run = run});
}
