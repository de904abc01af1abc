#include "util/suspension.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "common/alloc.h"
#include "common/counter.h"
#include "common/file.h"
#include "util/quantity.h"

#define SHORTEST_SLEEP_NS ((int64_t)(100 * NS_PER_MS))
#define SHORTEST_FREEZE_NS (300 * NS_PER_MS)
#define HARMLESS_PERCENT 2

static volatile sig_atomic_t continued;
static _Thread_local uint64_t longest_wait_ns;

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

void suspension_note_slice(struct sliced_wait *wait, uint64_t elapsed_ns)
{
    wait->total_ns += elapsed_ns;
    if (elapsed_ns > wait->longest_slice_ns)
        wait->longest_slice_ns = elapsed_ns;
    if (elapsed_ns > SUSPENSION_SLICE_NS + SHORTEST_FREEZE_NS)
        wait->late_ns += elapsed_ns - SUSPENSION_SLICE_NS;
}

void suspension_note_wait(const struct sliced_wait *wait)
{
    if (wait->late_ns > wait->total_ns / 100 * HARMLESS_PERCENT &&
        wait->longest_slice_ns > longest_wait_ns)
        longest_wait_ns = wait->longest_slice_ns;
}

/* How long this thread has waited for a CPU in all, or COUNTER_UNKNOWN. */
static uint64_t read_queued_ns(void)
{
    AUTO_FREE char *text = NULL;
    struct error ignored;
    uint64_t queued_ns;

    if (file_read("/proc/thread-self/schedstat", 256, &text, NULL, &ignored) < 0)
        return COUNTER_UNKNOWN;

    const char *blank = strchr(text, ' ');
    return blank && counter_parse(blank + 1, "", &queued_ns) ? queued_ns : COUNTER_UNKNOWN;
}

/* A wait also ends late on a busy machine. That is no freeze, and repeating it would not help. */
static bool was_frozen(void)
{
    static uint64_t known_queued_ns;
    uint64_t queued_ns = read_queued_ns();
    bool frozen =
        queued_ns != COUNTER_UNKNOWN &&
        longest_wait_ns > SUSPENSION_SLICE_NS + SHORTEST_FREEZE_NS + (queued_ns - known_queued_ns);

    known_queued_ns = queued_ns;
    longest_wait_ns = 0;
    return frozen;
}

uint64_t suspension_count(void)
{
    static bool watching;
    static int64_t known_slept_ns;
    static uint64_t count;
    int64_t now_slept_ns = slept_ns();
    bool frozen = was_frozen();

    if (!watching)
        sigaction(SIGCONT,
                  &(struct sigaction){.sa_handler = note_continued, .sa_flags = SA_RESTART}, NULL);
    else if (continued || frozen || now_slept_ns - known_slept_ns > SHORTEST_SLEEP_NS) {
        continued = 0;
        count++;
    }
    watching = true;
    known_slept_ns = now_slept_ns;
    return count;
}
