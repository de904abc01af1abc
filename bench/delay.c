/*
 * delay sleep|spin MILLISECONDS VERB PROGRAM [ARGUMENT]...
 * delay call COUNT VERB PROGRAM [ARGUMENT]...
 * delay functions MILLISECONDS VERB PROGRAM [ARGUMENT]...
 * Becomes the program. But first, if VERB is among the arguments, it loses a known time or makes a
 * known number of system calls. delay.go has `functions` in Go.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Inlined at every level of optimisation, so that the time is its caller's. */
static inline __attribute__((always_inline)) int64_t now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/*
 * By CPU time, so that a busy machine does not shorten it. Reading that clock is a system call and
 * so no computing, which is why the loop within reads one that needs none.
 */
static inline __attribute__((always_inline)) void spin(int64_t duration_ns)
{
    int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ns;

    for (int64_t left_ns; (left_ns = end_ns - now_ns(CLOCK_THREAD_CPUTIME_ID)) > 0;)
        for (int64_t until_ns = now_ns(CLOCK_MONOTONIC) + left_ns;
             now_ns(CLOCK_MONOTONIC) < until_ns;)
            ;
}

static void sleep_for(int64_t duration_ns)
{
    nanosleep(&(struct timespec){duration_ns / NS_PER_S, duration_ns % NS_PER_S}, NULL);
}

static __attribute__((noinline)) void spin_long(int64_t duration_ns)
{
    spin(duration_ns);
}

static __attribute__((noinline)) void spin_short(int64_t duration_ns)
{
    spin(duration_ns / 2);
}

static void *spin_unawaited(void *duration_ns)
{
    spin(2 * *(const int64_t *)duration_ns);
    return NULL;
}

/*
 * Spins for the duration in one function and for half of it in another, and then sleeps. Meanwhile
 * a thread that nobody waits for spins for twice the duration.
 */
static void spin_in_functions(int64_t *duration_ns)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, spin_unawaited, duration_ns) != 0)
        abort();
    spin_long(*duration_ns);
    spin_short(*duration_ns);
    sleep_for(*duration_ns);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: delay sleep|spin|functions|call MILLISECONDS|COUNT VERB PROGRAM "
              "[ARGUMENT]...\n",
              stderr);
        return 2;
    }

    int64_t duration_ns = (int64_t)(strtod(argv[2], NULL) * NS_PER_MS);
    for (int i = 5; i < argc; i++) {
        if (strcmp(argv[i], argv[3]) != 0)
            continue;
        if (strcmp(argv[1], "spin") == 0)
            spin(duration_ns);
        else if (strcmp(argv[1], "functions") == 0)
            spin_in_functions(&duration_ns);
        else if (strcmp(argv[1], "call") == 0)
            for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
                getppid();
        else
            sleep_for(duration_ns);
        break;
    }
    execvp(argv[4], argv + 4);
    perror(argv[4]);
    return 127;
}
