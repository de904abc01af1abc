#include "trace/event_counters.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "trace/tracefs.h"

/*
 * Go's scheduler makes these calls to park, wake and preempt its threads. Their number follows the
 * load on the machine, and not the program's work.
 */
static const int uncounted_calls[] = {SYS_futex, SYS_nanosleep, SYS_sched_yield, SYS_tgkill,
                                      SYS_rt_sigreturn};

/* Returns 0, or -1 and errno. */
static int open_counter(struct event_counter *counter, uint32_t type, uint64_t config,
                        bool user_only)
{
    /* Our own counter stays disabled. A child inherits a copy, which its execve() enables. */
    struct perf_event_attr attr = {
        .type = type,
        .size = sizeof(attr),
        .config = config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .inherit = 1,
        .enable_on_exec = 1,
        .exclude_kernel = user_only,
        .exclude_hv = user_only,
    };

    counter->fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (counter->fd < 0)
        return -1;
    /*
     * If a child inherits all of its parent's events, the kernel may swap the two sets at a context
     * switch. The child would then take our counter along, and later children would inherit none.
     * One event that is not inherited prevents the swap.
     */
    attr.inherit = attr.enable_on_exec = 0;
    counter->anchor_fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return counter->anchor_fd < 0 ? -1 : 0;
}

static void close_counter(struct event_counter *counter)
{
    fd_close(&counter->fd);
    fd_close(&counter->anchor_fd);
}

static int open_error(struct error *err)
{
    if (errno == EACCES || errno == EPERM)
        return error_set(err, EACCES,
                         "no permission to count events: it needs root or CAP_PERFMON");
    if (errno == ENOSYS)
        return error_set(err, EOPNOTSUPP, "this kernel has no perf events (CONFIG_PERF_EVENTS)");
    return error_errno(err, "cannot open a counter");
}

static int read_tracepoint_id(uint64_t *id, struct error *err)
{
    AUTO_CLOSE int tracefs_fd = tracefs_open(false, err);
    AUTO_FREE char *text = NULL;
    size_t length;

    if (tracefs_fd < 0)
        return error_code(err);
    AUTO_CLOSE int fd =
        openat(tracefs_fd, "events/raw_syscalls/sys_enter/id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd_read_all(fd, 64, &text, &length) < 0)
        return error_errno(err, "cannot read the tracepoint raw_syscalls/sys_enter");
    *id = strtoull(text, NULL, 10);
    return 0;
}

static int open_syscalls(struct event_counter *counter, struct error *err)
{
    AUTO_STRINGS struct strings terms = {0};
    uint64_t id = 0;

    if (read_tracepoint_id(&id, err) < 0)
        return error_code(err);
    if (open_counter(counter, PERF_TYPE_TRACEPOINT, id, false) < 0)
        return open_error(err);
    for (size_t i = 0; i < ARRAY_SIZE(uncounted_calls); i++)
        strings_addf(&terms, "id != %d", uncounted_calls[i]);

    AUTO_FREE char *filter = strings_join(&terms, " && ");
    return ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0
               ? error_errno(err, "cannot filter the counter of system calls")
               : 0;
}

/* Faults in user mode only: a user without privilege may count those, and gets the same figure. */
static int open_faults(struct event_counter *counter, struct error *err)
{
    int r = open_counter(counter, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, true);

    return r < 0 ? open_error(err) : 0;
}

/* The kernel's instructions are included, since it does most of a runtime's work. */
static int open_instructions(struct event_counter *counter, struct error *err)
{
    int r = open_counter(counter, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, false);

    if (r < 0 && (errno == ENOENT || errno == EOPNOTSUPP || errno == ENODEV))
        return error_set(err, ENODEV, "this CPU, or the hypervisor, offers no hardware counters");
    return r < 0 ? open_error(err) : 0;
}

void event_counters_open(struct event_counters *counters, unsigned wanted)
{
    static int (*const openers[COUNTED_EVENTS])(struct event_counter * counter,
                                                struct error * err) = {
        [COUNTED_SYSCALLS] = open_syscalls,
        [COUNTED_FAULTS] = open_faults,
        [COUNTED_INSTRUCTIONS] = open_instructions,
    };

    for (size_t i = 0; i < COUNTED_EVENTS; i++) {
        counters->events[i] = (struct event_counter){-1, -1};
        counters->why_not[i].code = 0;
        if (wanted & 1U << i && openers[i](&counters->events[i], &counters->why_not[i]) < 0)
            close_counter(&counters->events[i]);
    }
}

void event_counters_read(struct event_counters *counters, uint64_t totals[COUNTED_EVENTS])
{
    for (size_t i = 0; i < COUNTED_EVENTS; i++) {
        struct {
            uint64_t value, enabled_ns, running_ns;
        } reading = {0};

        if (counters->events[i].fd >= 0 &&
            read(counters->events[i].fd, &reading, sizeof(reading)) < 0)
            error_errno(&counters->why_not[i], "cannot read a counter");
        /* Scaling the count up would make it as noisy as a time. */
        if (i == COUNTED_INSTRUCTIONS && reading.running_ns < reading.enabled_ns / 100 * 99)
            error_format(&counters->why_not[i], EBUSY,
                         "the hardware counter ran only part of the time: others use it too, or "
                         "the CPUs are of two kinds (choose one with --cpus)");
        totals[i] = reading.value;
    }
}

void event_counters_close(struct event_counters *counters)
{
    for (size_t i = 0; i < COUNTED_EVENTS; i++)
        close_counter(&counters->events[i]);
}
