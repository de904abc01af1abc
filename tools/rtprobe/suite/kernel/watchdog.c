/*
 * libnsinspect waits for a step's child without a timeout, because a timed wait would add to the
 * sample. If a step takes too long, a timer here kills its child, which ends that wait.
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

static char earlier_children[LIST_BYTES];
static volatile sig_atomic_t fired;

/* Lists our children's PIDs as " 12 345 ". Fails if they do not fit. Async-signal-safe. */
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

/* The SIGALRM handler. No child is reaped while it runs, so no PID can have been reused. */
static void kill_new_children(UNUSED int number)
{
    int saved_errno = errno;
    char list[LIST_BYTES];

    fired = 1;
    if (*earlier_children && list_children(list)) {
        for (char *word = list, *end; (end = strchr(word + 1, ' ')); word = end) {
            pid_t pid = 0;

            for (const char *digit = word + 1; digit < end; digit++)
                pid = 10 * pid + (*digit - '0');
            if (pid > 1 &&
                !memmem(earlier_children, strlen(earlier_children), word, (size_t)(end - word) + 1))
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
    list_children(earlier_children);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
}

bool watchdog_stop(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return fired;
}
