#include "util/stop.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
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

/* Waits until `fd` can be written. After a stop request, its reader gets only a little longer. */
static int wait_for_reader(int fd, uint64_t deadline_ns)
{
    int r = deadline_wait(&(struct deadline){deadline_ns, -1, true}, fd, POLLOUT);

    if (r != -ECANCELED)
        return r;
    const struct deadline grace = {nsi_clock_now_ns() + READER_GRACE_NS, -1, false};
    return deadline_wait(&grace, fd, POLLOUT) < 0 ? -ECANCELED : 0;
}

struct piped_stream {
    int fd;
    bool is_given_up; /* so that the reader's grace is not repeated for each later write */
};

/* A write of PIPE_BUF bytes to a pipe that polls as writable does not block. */
static ssize_t write_piped(void *cookie, const char *bytes, size_t length)
{
    struct piped_stream *stream = cookie;
    size_t done = 0;

    while (done < length) {
        if (poll(&(struct pollfd){stream->fd, POLLOUT}, 1, 0) <= 0 &&
            (stream->is_given_up || wait_for_reader(stream->fd, NO_DEADLINE) < 0)) {
            stream->is_given_up = true;
            errno = ECANCELED;
            break;
        }

        size_t left = length - done;
        ssize_t put = write(stream->fd, bytes + done, left < PIPE_BUF ? left : PIPE_BUF);
        if (put < 0 && errno != EAGAIN && errno != EINTR)
            break;
        done += put < 0 ? 0 : (size_t)put;
    }
    return (ssize_t)done;
}

/* stdio would restart a blocked write after each signal, and so ignore Ctrl-C. */
static void make_stoppable(FILE **file, struct piped_stream *stream)
{
    struct stat status;

    if (fileno(*file) != stream->fd || fstat(stream->fd, &status) < 0 ||
        !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) || fflush(*file) != 0 ||
        ferror(*file))
        return;

    FILE *replacement = fopencookie(stream, "w", (cookie_io_functions_t){.write = write_piped});
    if (!replacement)
        return;
    if (stream->fd == STDERR_FILENO)
        setvbuf(replacement, NULL, _IONBF, 0);
    *file = replacement;
}

void stop_catch_signals(void)
{
    static struct piped_stream output = {STDOUT_FILENO}, errors = {STDERR_FILENO};

    make_stoppable(&stdout, &output);
    make_stoppable(&stderr, &errors);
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
    struct sliced_wait wait = {0};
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
        suspension_note_slice(&wait, nsi_clock_now_ns() - now_ns);
    }
    if (heeds_stop) {
        suspension_note_wait(&wait);
        sigprocmask(SIG_SETMASK, &usual, NULL);
    }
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

    uint64_t deadline_ns = is_limited ? now_ns + *file_timeout_ns : NO_DEADLINE;
    return events == POLLOUT ? wait_for_reader(fd, deadline_ns)
                             : deadline_wait(&(struct deadline){deadline_ns, -1, true}, fd, events);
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
