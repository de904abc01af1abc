#include "util/suspension.h"

#include <signal.h>
#include <stdbool.h>
#include <time.h>

#include "util/quantity.h"

#define SHORTEST_SLEEP_NS ((int64_t)(100 * NS_PER_MS))

static volatile sig_atomic_t continued;

static void note_continued(int number)
{
    (void)number;
    continued = 1;
}

static int64_t read_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return now.tv_sec * (int64_t)NS_PER_S + now.tv_nsec;
}

/*
 * Only CLOCK_BOOTTIME runs while the machine sleeps. Being preempted between the two readings would
 * look like sleep, so repeat them until they are close together.
 */
static int64_t slept_ns(void)
{
    for (;;) {
        int64_t awake_ns = read_ns(CLOCK_MONOTONIC), total_ns = read_ns(CLOCK_BOOTTIME);

        if (read_ns(CLOCK_MONOTONIC) - awake_ns < SHORTEST_SLEEP_NS / 2)
            return total_ns - awake_ns;
    }
}

uint64_t suspension_count(void)
{
    static bool watching;
    static int64_t known_slept_ns;
    static uint64_t count;
    int64_t now_slept_ns = slept_ns();

    if (!watching)
        sigaction(SIGCONT,
                  &(struct sigaction){.sa_handler = note_continued, .sa_flags = SA_RESTART}, NULL);
    else if (continued || now_slept_ns - known_slept_ns > SHORTEST_SLEEP_NS) {
        continued = 0;
        count++;
    }
    watching = true;
    known_slept_ns = now_slept_ns;
    return count;
}
