/*
 * The library waits for a step's child with no deadline, since a timed wait would add to the
 * sample. So a timer kills the child of a step that overruns, and that ends the wait.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "suite/kernel/kernel.h"
#include "util/quantity.h"

#define LIST_BYTES 4096
#define REPEAT_US 100000

static char spared[LIST_BYTES];
static volatile sig_atomic_t fired;

/* As " 12 345 ". False if the list cannot be had whole. Safe in a signal handler. */
static bool list_children(char list[LIST_BYTES])
{
    int fd = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, list + 1, LIST_BYTES - 2);

    if (fd >= 0)
        close(fd);
    list[0] = length < 0 || length == LIST_BYTES - 2 ? '\0' : ' ';
    list[length < 0 ? 1 : length + 1] = '\0';
    return list[0];
}

/* Nothing is reaped while this runs, so no PID can have been reused. */
static void kill_new_children(UNUSED int number)
{
    int saved_errno = errno;
    char list[LIST_BYTES];

    fired = 1;
    if (*spared && list_children(list)) {
        for (char *word = list, *end; (end = strchr(word + 1, ' ')); word = end) {
            pid_t pid = 0;

            for (const char *digit = word + 1; digit < end; digit++)
                pid = 10 * pid + (*digit - '0');
            if (pid > 1 && !memmem(spared, strlen(spared), word, (size_t)(end - word) + 1))
                kill(pid, SIGKILL);
        }
    }
    errno = saved_errno;
}

void watchdog_start(uint64_t allowed_ns)
{
    const struct sigaction action = {.sa_handler = kill_new_children, .sa_flags = SA_RESTART};
    const struct itimerval timer = {
        .it_value = {(time_t)(allowed_ns / NS_PER_S), (long)(allowed_ns % NS_PER_S / NS_PER_US)},
        .it_interval.tv_usec = REPEAT_US,
    };

    fired = 0;
    list_children(spared);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
}

bool watchdog_stop(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return fired;
}
