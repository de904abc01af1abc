/*
 * Reads a thread's filters with PTRACE_SECCOMP_GET_FILTER, which works only on a stopped tracee.
 *
 * The tracer is a child process, and it detaches by exiting. That is the only way to let go of a
 * thread that never stops, and it makes the usual end the same as being killed at any point.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/loaded_filter.h"
#include "common/file.h"

#define STOP_TIMEOUT_S 1
/* The kernel's limit for all the filters of a thread. It counts four more for each filter. */
#define MAX_INSTRUCTIONS 32768
#define MAX_FILTERS (MAX_INSTRUCTIONS / 4)

/* Shared between the tracer and its parent. */
struct reading {
    int error_number; /* ETIMEDOUT until the tracer has finished */
    bool attached;
    size_t count;
    unsigned short lengths[MAX_FILTERS];
    struct sock_filter instructions[MAX_INSTRUCTIONS + BPF_MAXINSNS];
};

struct thread_status {
    char state;
    long tracer, mode;
};

static const char *status_field(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    return found ? found + strlen(label) : "0";
}

static int read_status(pid_t tid, struct thread_status *status, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", tid);
    AUTO_FREE char *text = NULL;

    int r = file_read(path, 1 << 20, &text, NULL, err);
    if (r < 0 && r != -ENOENT && r != -ESRCH)
        return r;
    if (r < 0 || strchr("ZX", *status_field(text, "\nState:\t")))
        return error_set(err, ESRCH, "the thread has exited");
    *status = (struct thread_status){*status_field(text, "\nState:\t"),
                                     strtol(status_field(text, "\nTracerPid:\t"), NULL, 10),
                                     strtol(status_field(text, "\nSeccomp:\t"), NULL, 10)};
    return 0;
}

/* Returns 0 or a positive errno. */
static int copy_filters(pid_t tid, struct reading *reading)
{
    siginfo_t stop;

    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0)
        return errno;
    reading->attached = true;
    /*
     * The thread may stop to receive a signal first. A plain wait would take that signal away from
     * it. With WNOWAIT it keeps the signal, and handles it when the tracer exits.
     */
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0 ||
        waitid(P_PID, (id_t)tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) < 0)
        return errno == ECHILD ? ESRCH : errno;
    /* Index 0 is the oldest filter, although ptrace(2) says that it is the newest. */
    for (size_t used = 0; used <= MAX_INSTRUCTIONS && reading->count < MAX_FILTERS;) {
        long length =
            ptrace(PTRACE_SECCOMP_GET_FILTER, tid, reading->count, &reading->instructions[used]);

        if (length < 0)
            return errno == ENOENT ? 0 : errno;
        reading->lengths[reading->count++] = (unsigned short)length;
        used += (size_t)length;
    }
    return E2BIG;
}

static _Noreturn void be_tracer(pid_t tid, struct reading *reading)
{
    sigset_t blocked;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    setsid(); /* so that suspending rtprobe's process group does not suspend the tracer */
    alarm(STOP_TIMEOUT_S);
    reading->error_number = copy_filters(tid, reading);
    _exit(0);
}

static int fork_tracer(pid_t tid, struct reading *reading, struct error *err)
{
    reading->error_number = ETIMEDOUT;
    pid_t tracer = fork();

    if (tracer < 0)
        return error_errno(err, "cannot start a process to trace the thread");
    if (tracer == 0)
        be_tracer(tid, reading);
    while (waitpid(tracer, NULL, 0) < 0 && errno == EINTR) {
    }
    return 0;
}

static int check_is_free(const struct thread_status *status, struct error *err)
{
    if (status->tracer)
        return error_set(err, EBUSY, "the thread is being traced by PID %ld", status->tracer);
    if (status->state == 'T' || status->state == 't')
        return error_set(err, EBUSY, "the thread is stopped");
    return 0;
}

static int explain_failure(pid_t tid, const struct reading *reading, struct error *err)
{
    struct thread_status status;
    int code = reading->error_number;

    if (read_status(tid, &status, err) < 0)
        return error_code(err);
    if (code == ETIMEDOUT)
        return error_set(err, code, "the thread %s",
                         status.state == 'D' ? "is frozen, or in an uninterruptible sleep"
                                             : "did not stop within a second");
    if (!reading->attached)
        return check_is_free(&status, err)
                   ?: error_set(err, code, "cannot trace the thread: %s", strerror(code));
    if (code == EACCES)
        return error_set(err, code, "that needs CAP_SYS_ADMIN in the host's user namespace");
    if (code == EINVAL || code == EIO)
        return error_set(err, ENOTSUP, "the kernel was built without CONFIG_CHECKPOINT_RESTORE");
    return error_set(err, code, "%s", strerror(code));
}

int loaded_filters_read(pid_t tid, struct loaded_filters *filters, struct error *err)
{
    struct thread_status status;

    *filters = (struct loaded_filters){0};
    if (read_status(tid, &status, err) < 0)
        return error_code(err);
    if (status.mode == SECCOMP_MODE_DISABLED)
        return 0;
    if (status.mode != SECCOMP_MODE_FILTER)
        return error_set(err, ENOTSUP, "the thread is in strict mode, or seccomp is killing it");
    /* The kernel would refuse in these two cases, but only after the thread has been stopped. */
    if (geteuid() != 0)
        return error_set(err, EACCES, "only root can read them");
    if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED)
        return error_set(err, EACCES, "rtprobe itself runs under a seccomp filter");
    if (check_is_free(&status, err) < 0)
        return error_code(err);

    struct reading *reading =
        mmap(NULL, sizeof(*reading), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (reading == MAP_FAILED)
        return error_errno(err, "cannot allocate memory for the filters");
    int r = fork_tracer(tid, reading, err);
    if (r == 0 && reading->error_number)
        r = explain_failure(tid, reading, err);
    for (size_t i = 0, used = 0; r == 0 && i < reading->count; used += reading->lengths[i++])
        loaded_filters_add(filters, &reading->instructions[used], reading->lengths[i]);
    munmap(reading, sizeof(*reading));
    return r;
}

void loaded_filters_add(struct loaded_filters *filters, const void *program, size_t length)
{
    struct sock_fprog *added = ARRAY_APPEND(filters->items, filters->count);

    added->len = (unsigned short)length;
    added->filter = xcalloc(length, sizeof(*added->filter));
    memcpy(added->filter, program, length * sizeof(*added->filter));
}

bool loaded_filters_equal(const struct loaded_filters *a, const struct loaded_filters *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i].len != b->items[i].len ||
            memcmp(a->items[i].filter, b->items[i].filter,
                   a->items[i].len * sizeof(struct sock_filter)) != 0)
            return false;
    return a->count == b->count;
}

void loaded_filters_clear(struct loaded_filters *filters)
{
    for (size_t i = 0; i < filters->count; i++)
        free(filters->items[i].filter);
    free(filters->items);
    *filters = (struct loaded_filters){0};
}
