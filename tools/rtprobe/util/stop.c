#include "util/stop.h"

#include <errno.h>
#include <signal.h>

#include <nsinspect.h>

#include "util/quantity.h"
#include "util/suspension.h"

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, 0};
static volatile sig_atomic_t requested;

static void request_stop(int number)
{
    (void)number;
    requested = 1;
}

void stop_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};

    for (const int *number = stop_signals; *number; number++) {
        struct sigaction before;

        sigaction(*number, &action, &before);
        if (*number == SIGHUP && before.sa_handler == SIG_IGN) /* already ignored, as under nohup */
            sigaction(*number, &before, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

bool stop_requested(void)
{
    return requested;
}

static int poll_fds(struct pollfd *fds, size_t count, uint64_t deadline_ns, bool heeds_stop)
{
    sigset_t blocked, usual;
    int ready = -EINTR;

    /* The signals are blocked outside ppoll(), so none arrives between the test and the wait. */
    sigemptyset(&blocked);
    for (const int *number = stop_signals; *number; number++)
        sigaddset(&blocked, *number);
    if (heeds_stop)
        sigprocmask(SIG_BLOCK, &blocked, &usual);

    while (ready == -EINTR && !(heeds_stop && requested)) {
        uint64_t now_ns = nsi_clock_now_ns();
        uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
        bool is_slice = heeds_stop && left_ns > SUSPENSION_SLICE_NS;

        left_ns = is_slice ? SUSPENSION_SLICE_NS : left_ns;
        struct timespec left = {(time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S)};
        ready = ppoll(fds, count, deadline_ns == NO_DEADLINE && !is_slice ? NULL : &left,
                      heeds_stop ? &usual : NULL);
        ready = ready < 0 ? -errno : ready > 0 ? ready : is_slice ? -EINTR : -ETIMEDOUT;
        if (heeds_stop)
            suspension_note_wait(nsi_clock_now_ns() - now_ns);
    }
    if (heeds_stop)
        sigprocmask(SIG_SETMASK, &usual, NULL);
    return ready == -EINTR ? -ECANCELED : ready;
}

int poll_until(struct pollfd *fds, size_t count, uint64_t deadline_ns)
{
    return poll_fds(fds, count, deadline_ns, true);
}

int deadline_wait(const struct deadline *deadline, int fd, short events)
{
    struct pollfd fds[] = {{fd, events}, {deadline->cancel_fd, POLLIN}};
    int ready = poll_fds(fds, 2, deadline->at_ns, deadline->heeds_stop);

    return fds[1].revents ? -ECANCELED : ready < 0 ? ready : 0;
}

int wait_readable(int fd, uint64_t deadline_ns)
{
    return deadline_wait(&(struct deadline){deadline_ns, -1, true}, fd, POLLIN);
}

int sleep_for(uint64_t duration_ns)
{
    int r = poll_until(NULL, 0, nsi_clock_now_ns() + duration_ns);

    return r == -ETIMEDOUT ? 0 : r;
}
