#include "util/stop.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/quantity.h"
#include "util/suspension.h"

/* What a reader gets to take our last output after a stop request, if it has stalled. */
#define READER_GRACE_NS (2 * NS_PER_S)

/* Those whose default is to terminate, except SIGPIPE, SIGXFSZ and the ones that mean a crash. */
static const int fatal_signals[] = {SIGINT,  SIGTERM, SIGHUP,   SIGQUIT, SIGXCPU,
                                    SIGALRM, SIGUSR1, SIGUSR2,  SIGIO,   SIGVTALRM,
                                    SIGPROF, SIGPWR,  SIGSTKFLT};
static sigset_t caught;
static volatile sig_atomic_t requested;
static const uint64_t *file_timeout_ns;

static void request_stop(int number)
{
    (void)number;
    requested = 1;
}

static void catch_signal(int number)
{
    struct sigaction before;

    /* Leave alone one that is ignored, as under nohup, or that a profiler handles. */
    if (sigaction(number, NULL, &before) < 0 ||
        (before.sa_handler != SIG_DFL && number != SIGINT && number != SIGTERM))
        return;
    sigaction(number, &(struct sigaction){.sa_handler = request_stop, .sa_flags = SA_RESTART},
              NULL);
    sigaddset(&caught, number);
}

void stop_catch_signals(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        catch_signal(fatal_signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        catch_signal(number);
    sigaddset(&caught, SIGXFSZ);
    signal(SIGPIPE, SIG_IGN);
}

bool stop_requested(void)
{
    return requested;
}

static int poll_fds(struct pollfd *fds, size_t count, uint64_t deadline_ns, bool heeds_stop)
{
    sigset_t usual;
    int ready = -EINTR;

    /* The signals are blocked outside ppoll(), so none arrives between the test and the wait. */
    if (heeds_stop)
        sigprocmask(SIG_BLOCK, &caught, &usual);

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

/* The kernel sends SIGXFSZ in our own name, and also fails the write, which the caller reports. */
static void note_size_limit(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_pid != getpid())
        request_stop(number);
}

static int wait_for_file(int fd, short events, uint64_t waited_ns)
{
    /* A pager may leave our stdout unread for as long as the user likes. */
    bool is_limited = file_timeout_ns && *file_timeout_ns && fd != STDOUT_FILENO;
    uint64_t now_ns = nsi_clock_now_ns();

    if (is_limited && waited_ns >= *file_timeout_ns)
        return -ETIMEDOUT;
    if (fd < 0)
        return sleep_for(FD_PAUSE_MS * NS_PER_MS);

    struct deadline deadline = {is_limited ? now_ns + *file_timeout_ns : NO_DEADLINE, -1, true};
    int r = deadline_wait(&deadline, fd, events);
    if (r != -ECANCELED || events != POLLOUT)
        return r;
    deadline = (struct deadline){nsi_clock_now_ns() + READER_GRACE_NS, -1, false};
    return deadline_wait(&deadline, fd, events) < 0 ? -ECANCELED : 0;
}

void stop_prepare(void)
{
    /* A handler, because the programs that we start would inherit SIG_IGN. */
    const struct sigaction action = {.sa_sigaction = note_size_limit,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};

    sigaction(SIGXFSZ, &action, NULL);
    fd_wait_install(wait_for_file);
}

void stop_limit_file_waits(const uint64_t *timeout_ns)
{
    file_timeout_ns = timeout_ns;
}
