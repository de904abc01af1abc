#include "suite/ready_watch.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/file.h"
#include "suite/first_process.h"
#include "util/quantity.h"
#include "util/stop.h"
#include "util/thread.h"

#define PERIOD_NS (250 * NS_PER_US)
/* An engine may relay the program's last output after its exit. */
#define LAST_OUTPUT_NS (200 * NS_PER_MS)

struct ready_watch {
    const struct container *container; /* the thread reads only fields that never change */
    struct cancellable_thread thread;
    int done_fd;
    /* The PID that the driver reported after `start`, or -1 if it has none. 0 until then. */
    _Atomic pid_t reported_pid;

    /* The thread owns these until it is joined. */
    struct first_process process;
    struct ready_probe probe;
    bool seen_before_exec, has_executed;
    struct readiness readiness;
    struct error failure;
};

/* Notes whether the program is running yet, and keeps the probe in its network namespace. */
static int follow_process(struct ready_watch *watch, struct error *err)
{
    struct first_process *process = &watch->process;
    pid_t reported = atomic_load(&watch->reported_pid);

    if (reported > 0 && reported != process->pid) {
        first_process_set(process, reported);
        watch->seen_before_exec = watch->has_executed = false;
    }
    if (!process->pid)
        first_process_search(process);
    if (!process->pid && reported < 0 && watch->probe.check->kind != READY_LOG)
        return error_set(err, EIO,
                         "the program exited at once, or its process is not visible from here");
    if (!process->pid || watch->has_executed || watch->container->guest_kernel)
        return 0;

    watch->has_executed = first_process_has_executed(process);
    watch->seen_before_exec |= !watch->has_executed;
    if (watch->has_executed && watch->seen_before_exec)
        watch->readiness.executed_ns = nsi_clock_now_ns();

    /*
     * Attaching early saves its time later. But until the exec, the runtime may still change the
     * namespace or hide it from us, so only a failure after the exec counts.
     */
    int r = ready_probe_attach(&watch->probe, process->pid, process->pidfd, err);
    return watch->has_executed && r != -ENOENT && r != -ESRCH ? r : 0;
}

/* Before the exec, any output or open port is the runtime's or a hook's. */
static bool may_be_ready(const struct ready_watch *watch)
{
    bool is_followed = watch->process.pid && !watch->container->guest_kernel;

    return is_followed ? watch->has_executed : watch->probe.check->kind == READY_LOG;
}

static bool has_exited(const struct first_process *process)
{
    return process->pid && (process->pidfd < 0 || process_exited(process->pidfd, 0));
}

static int probe_until_ready(struct ready_watch *watch, struct error *err)
{
    uint64_t previous_ns = nsi_clock_now_ns(), exited_ns = 0;

    for (;;) {
        uint64_t begin_ns = nsi_clock_now_ns();
        struct pollfd fds[PROBE_SOCKETS + 1] = {{watch->thread.cancel_fd, POLLIN}};

        if (follow_process(watch, err) < 0)
            return error_code(err);
        if (may_be_ready(watch) && ready_probe_try(&watch->probe)) {
            watch->readiness.answered_ns = nsi_clock_now_ns();
            watch->readiness.lag_ns = watch->readiness.answered_ns - previous_ns;
            return 0;
        }
        if (!exited_ns && has_exited(&watch->process))
            exited_ns = begin_ns;
        if (exited_ns && begin_ns - exited_ns > LAST_OUTPUT_NS)
            return error_set(err, ESRCH, "the program exited before it was ready");

        previous_ns = begin_ns;
        ready_probe_watch(&watch->probe, fds + 1);
        ppoll(fds, ARRAY_SIZE(fds), &(struct timespec){0, PERIOD_NS}, NULL);
        if (fds[0].revents)
            return error_set(err, ETIMEDOUT,
                             "the program was not ready in time (--timeout allows more)");
    }
}

static void *work(void *argument)
{
    struct ready_watch *watch = argument;

    prctl(PR_SET_TIMERSLACK, 1);
    if (probe_until_ready(watch, &watch->failure) == 0)
        watch->failure.code = 0;
    eventfd_write(watch->done_fd, 1);
    return NULL;
}

int ready_watch_begin(const struct ready_check *check, const struct container *container,
                      bool is_started, struct ready_watch **watch, struct error *err)
{
    struct ready_watch *made = *watch = xcalloc(1, sizeof(*made));

    made->container = container;
    made->done_fd = eventfd(0, EFD_CLOEXEC);
    ready_probe_init(&made->probe, check, container);
    made->probe.log_offset = is_started ? 0 : lseek(container->log_fd, 0, SEEK_CUR);
    first_process_init(&made->process, container->guest_kernel ? NULL : container->engine_id);
    if (made->done_fd < 0)
        return error_errno(err, "cannot make an eventfd");
    if (container->pid)
        first_process_set(&made->process, container->pid);
    if (follow_process(made, err) < 0)
        return error_code(err);
    return cancellable_thread_start(&made->thread, work, made, err);
}

int ready_watch_finish(struct ready_watch *watch, struct readiness *readiness, struct error *err)
{
    const struct container *container = watch->container;

    atomic_store(&watch->reported_pid, container->pid ? container->pid : -1);
    int r = wait_readable(watch->done_fd, nsi_clock_now_ns() + container->timeout_ns);
    cancellable_thread_end(&watch->thread);
    if (r == -ECANCELED)
        return error_set(err, ECANCELED, "interrupted");
    if (!watch->failure.code) {
        *readiness = watch->readiness;
        return 0;
    }
    if (watch->failure.code == EOPNOTSUPP)
        return error_set(err, EOPNOTSUPP, "%s", watch->failure.message);

    AUTO_FREE char *seen = ready_probe_describe(&watch->probe);
    AUTO_FREE char *words = container_last_words(container);
    return error_set(err, watch->failure.code, "--ready: %s; %s%s%s", watch->failure.message, seen,
                     *words ? "; its last output: " : "", words);
}

void ready_watch_release(struct ready_watch **watch)
{
    if (!*watch)
        return;
    cancellable_thread_end(&(*watch)->thread);
    ready_probe_clear(&(*watch)->probe);
    first_process_clear(&(*watch)->process);
    fd_close(&(*watch)->done_fd);
    free(*watch);
    *watch = NULL;
}

int launch_until_ready(struct container *container, const struct ready_check *check,
                       struct error *err)
{
    __attribute__((cleanup(ready_watch_release))) struct ready_watch *watch = NULL;
    struct readiness unused;

    if (container_launch(container, err) < 0 ||
        ready_watch_begin(check, container, true, &watch, err) < 0)
        return error_code(err);
    return ready_watch_finish(watch, &unused, err);
}
