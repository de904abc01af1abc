/*
 * Tries to exceed one resource limit, for the limits suite. `bytes=N` fills that much memory, and
 * `processes=N` forks until there are that many. Both print their progress at every step, because
 * the kernel may kill the program at any time. With neither, `threads=N` threads spin on the CPU.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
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

/* Finds the line of a file that starts with `key`, and copies the rest of it. */
static bool read_value(const char *path, const char *key, char *value, int size)
{
    FILE *file = fopen(path, "re");
    bool found = false;

    while (file && !found && fgets(value, size, file))
        found = strncmp(value, key, strlen(key)) == 0;
    if (file)
        fclose(file);
    if (found) {
        value[strcspn(value, "\n")] = '\0';
        memmove(value, value + strlen(key), strlen(value) - strlen(key) + 1);
    }
    return found;
}

/* /sys/fs/cgroup may be the whole v2 hierarchy, or only our own cgroup. */
static void report_from_cgroup(const char *fact, const char *name, const char *key)
{
    char own[PATH_MAX], path[2 * PATH_MAX], value[64];

    if (!read_value("/proc/self/cgroup", "0::", own, sizeof(own)))
        return;
    snprintf(path, sizeof(path), "/sys/fs/cgroup%s/%s", own, name);
    if (access(path, F_OK) < 0)
        snprintf(path, sizeof(path), "/sys/fs/cgroup/%s", name);
    if (read_value(path, key, value, sizeof(value)))
        reply(REPLY_FACT, "%s %s", fact, value);
}

/* In a virtual machine the limits are in the guest's cgroups, which rtprobe cannot read. */
static void report(pid_t child)
{
    struct timespec used;
    clockid_t clock;

    if (child && clock_getcpuclockid(child, &clock) == 0 && clock_gettime(clock, &used) == 0)
        reply(REPLY_FACT, "cpu_ns %lld", used.tv_sec * 1000000000LL + used.tv_nsec);
    report_from_cgroup("cpu_quota_us", "cpu.max", "");
    report_from_cgroup("memory_limit_hits", "memory.events", "oom ");
}

int main(int argc, char **argv)
{
    (void)argc;
    return work_main(argv, &(struct work){.run = run, .report = report});
}
