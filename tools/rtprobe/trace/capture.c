/*
 * Chooses the tracepoints for explain, and converts their records to events. Records come from two
 * sources: a tracefs instance, which is cheap, and perf, which gives more detail.
 */
#include "trace/capture.h"

#include <inttypes.h>
#include <poll.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "trace/instance.h"
#include "trace/sampler.h"
#include "util/thread.h"

#define MAX_EVENTS ((size_t)8 << 20)
#define READER_PAUSE_MS 5
#define MAX_CALL_NUMBER 1024
#define MAX_STACK_BYTES ((size_t)1 << 30)

/* Bits of sched_switch's prev_state. */
#define STATE_UNINTERRUPTIBLE 0x02
#define STATE_DEAD 0x30
#define STATE_ANY 0xff

#define SWITCH_FIELDS "prev_comm", "next_pid", "prev_state"
#define PATH_OF(call, field)                                                                       \
    {                                                                                              \
        "syscalls/sys_enter_" call, {field}, .optional = true, .tag = EVENT_PATH                   \
    }

/*
 * In both tables, `tag` is the enum event_kind, and the first field is the event's `text`, if any.
 * The tracepoints in this table fire most often, so they go through the tracefs instance, where a
 * record costs less.
 */
static const struct tracepoint instance_tracepoints[] = {
    /* Must be the first row. Only x86 has this tracepoint. */
    {"exceptions/page_fault_user", .optional = true, .tag = EVENT_FAULT},
    {"raw_syscalls/sys_enter", {"id", "args"}, .tag = EVENT_CALL},
    {"raw_syscalls/sys_exit", {"ret"}, .tag = EVENT_RETURN},
    {"sched/sched_waking", {"pid"}, .tag = EVENT_WAKE},
    {"irq/softirq_entry", .tag = EVENT_SOFTIRQ},
    {"irq/softirq_exit", .tag = EVENT_SOFTIRQ_END},
    {"task/task_rename", {"newcomm"}, .tag = EVENT_RENAME},
    {"cgroup/cgroup_attach_task", {"dst_path"}, .optional = true, .tag = EVENT_CGROUP_JOIN},
    {"cgroup/cgroup_mkdir", {"path"}, .optional = true, .tag = EVENT_CGROUP},
    {"cgroup/cgroup_rmdir", {"path"}, .optional = true, .tag = EVENT_CGROUP},
    PATH_OF("open", "__filename_val"),
    PATH_OF("openat", "__filename_val"),
    PATH_OF("openat2", "__filename_val"),
    PATH_OF("newfstatat", "__filename_val"),
    PATH_OF("statx", "__filename_val"),
    PATH_OF("mkdir", "__pathname_val"),
    PATH_OF("mkdirat", "__pathname_val"),
    PATH_OF("unlinkat", "__pathname_val"),
    PATH_OF("mount", "__dir_name_val"),
    PATH_OF("umount", "__name_val"),
    PATH_OF("memfd_create", "__uname_val"),
    PATH_OF("rmdir", "__pathname_val"),
    PATH_OF("unlink", "__pathname_val"),
    PATH_OF("statfs", "__pathname_val"),
    PATH_OF("mknodat", "__filename_val"),
};

/* Only perf reports the end of a page fault, and gives PIDs in our PID namespace. */
static const struct tracepoint perf_tracepoints[] = {
    {TRACEPOINT_FAULT_END_MINOR, .tag = EVENT_FAULT_END},
    {TRACEPOINT_FAULT_END_MAJOR, .tag = EVENT_FAULT_END},
    /* Recording a stack is expensive, so do it only for uninterruptible waits (state 2). */
    {"sched/sched_switch", {SWITCH_FIELDS}, "prev_state != 2", .tag = EVENT_SWITCH},
    {"sched/sched_switch",
     {SWITCH_FIELDS},
     "prev_state == 2",
     .kernel_stack = true,
     .tag = EVENT_SWITCH},
    {"task/task_newtask", {"pid", "clone_flags"}, .tag = EVENT_SPAWN},
    {"sched/sched_process_exec", {"filename", "old_pid"}, .tag = EVENT_EXEC},
    {"signal/signal_generate", {"pid"}, "sig == 9 || sig == 15", .tag = EVENT_KILL},
    {"signal/signal_deliver", .filter = "sig == 9", .tag = EVENT_KILLED},
};

struct capture {
    struct trace_instance *instance;
    struct tracer *tracer;
    struct tracer *sampler; /* NULL if no stacks are sampled */
    /* `perf_tracepoints`, and those that depend on the kernel and the settings. */
    struct tracepoint *chosen;
    size_t chosen_count;
    char *refill_filter;
    struct names *names;
    struct kernel_symbols *symbols; /* NULL if the addresses are hidden */
    size_t stack_bytes;             /* the size of the stacks in `log` */
    const char *call_names[MAX_CALL_NUMBER];
    struct event_log log;
    pid_t observer_tid, reader_tid; /* in our PID namespace */
    pthread_t reader;
    int stop_fd;
};

static const char *call_name(struct capture *capture, int64_t number)
{
    if (number < 0 || number >= MAX_CALL_NUMBER)
        return names_intern(capture->names, "syscall");
    if (!capture->call_names[number]) {
        AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)number);

        capture->call_names[number] =
            name ? names_intern(capture->names, name)
                 : names_internf(capture->names, "syscall_%d", (int)number);
    }
    return capture->call_names[number];
}

/* Returns the names of the functions on the kernel stack, without suffixes such as ".isra.0". */
static const char *stack_text(struct capture *capture, const struct trace_record *record)
{
    char text[1024];
    size_t length = 0;

    for (size_t i = 0; i < record->stack.kernel_count && length < sizeof(text); i++) {
        int name_length;
        const char *name =
            kernel_function_at(capture->symbols, record->stack.kernel_chain[i] - 1, &name_length);

        if (name)
            length +=
                (size_t)snprintf(text + length, sizeof(text) - length, "%.*s ", name_length, name);
    }
    return length ? names_intern(capture->names, text) : NULL;
}

static enum leave leave_of(int64_t state)
{
    if (!(state & STATE_ANY))
        return LEAVE_PREEMPTED;
    if (state & STATE_DEAD)
        return LEAVE_DEAD;
    return state & STATE_UNINTERRUPTIBLE ? LEAVE_UNINTERRUPTIBLE : LEAVE_WAITING;
}

static struct mapping *keep_mapping(struct capture *capture, const struct trace_record *record)
{
    struct mapping *mapping = xcalloc(1, sizeof(*mapping));
    char build_id[2 * UINT8_MAX + 1];

    *mapping = record->mapping;
    mapping->path = names_intern(capture->names, mapping->path);
    for (size_t i = 0; i < record->build_id_size; i++)
        snprintf(build_id + 2 * i, 3, "%02x", record->build_id[i]);
    if (record->build_id_size)
        mapping->build_id = names_intern(capture->names, build_id);
    return mapping;
}

static bool has_stack_copy(enum event_kind kind)
{
    return kind == EVENT_SAMPLE || kind == EVENT_WAIT_STACK;
}

static void clear_log(struct capture *capture)
{
    struct event_log *log = &capture->log;

    for (size_t i = 0; i < log->count; i++) {
        if (log->events[i].kind == EVENT_MAPPING)
            free(log->events[i].mapping);
        else if (has_stack_copy(log->events[i].kind))
            free(log->events[i].copy);
    }
    free(log->events);
    *log = (struct event_log){.ignored = log->ignored};
    capture->stack_bytes = 0;
}

static void read_fields(struct capture *capture, const struct trace_record *record,
                        struct event *event)
{
    switch (event->kind) {
    case EVENT_CALL:
        event->text = call_name(capture, trace_number(record, 0));
        for (size_t i = 0; i < ARRAY_SIZE(event->args); i++)
            event->args[i] = trace_element(record, 1, i);
        break;
    case EVENT_RETURN:
        event->value = trace_number(record, 0);
        break;
    case EVENT_SWITCH:
        event->text = names_intern(capture->names, trace_text(record, 0));
        event->other = (pid_t)trace_number(record, 1);
        event->value = leave_of(trace_number(record, 2));
        event->stack = stack_text(capture, record);
        break;
    case EVENT_WAKE:
        event->other = (pid_t)trace_number(record, 0);
        event->value = record->in_hardirq   ? WAKE_BY_HARDIRQ
                       : record->in_softirq ? WAKE_BY_SOFTIRQ
                                            : WAKE_BY_THREAD;
        break;
    case EVENT_KILL:
        event->other = (pid_t)trace_number(record, 0);
        break;
    case EVENT_SPAWN:
        event->other = (pid_t)trace_number(record, 0);
        event->value = trace_number(record, 1);
        break;
    case EVENT_EXEC:
        event->other = (pid_t)trace_number(record, 1);
        /* fall through */
    case EVENT_PATH:
    case EVENT_CGROUP:
    case EVENT_CGROUP_JOIN:
    case EVENT_RENAME:
        event->text = names_intern(capture->names, trace_text(record, 0));
        break;
    case EVENT_MAPPING:
        event->mapping = keep_mapping(capture, record);
        break;
    case EVENT_SAMPLE:
    case EVENT_WAIT_STACK:
        event->copy = sampler_keep(record, &capture->stack_bytes);
        break;
    default:
        break;
    }
}

static void add_event(const struct trace_record *record, void *context)
{
    struct capture *capture = context;
    struct event_log *log = &capture->log;

    if (has_stack_copy((enum event_kind)record->tag) && capture->stack_bytes > MAX_STACK_BYTES) {
        log->has_too_many_stacks = true;
        return;
    }
    if (log->count == MAX_EVENTS) {
        log->has_too_many_events = true;
        log->lost++;
        return;
    }
    if (record->tid == capture->observer_tid)
        log->observer = record->kernel_tid;
    if (record->tid == capture->reader_tid)
        log->reader = record->kernel_tid;

    struct event *event = ARRAY_APPEND(log->events, log->count);
    *event = (struct event){record->time_ns,
                            (enum event_kind)record->tag,
                            record->cpu,
                            record->kernel_tid,
                            .pid = record->pid > 0 ? record->pid : 0,
                            .serial = (uint32_t)log->count};
    read_fields(capture, record, event);
}

static void drain(struct capture *capture)
{
    uint64_t lost = instance_drain(capture->instance, add_event, capture);

    lost += tracer_drain(capture->tracer, add_event, capture);
    capture->log.lost += lost;
    lost = capture->sampler ? tracer_drain(capture->sampler, add_event, capture) : 0;
    capture->log.lost_stacks += lost;
}

/*
 * The reader thread. It sleeps until a ring buffer is half full, which happens only on a busy
 * machine or in a long phase.
 */
static void *run_reader(void *context)
{
    struct capture *capture = context;
    struct pollfd fds[] = {{capture->stop_fd, POLLIN},
                           {instance_fd(capture->instance), POLLIN},
                           {tracer_fd(capture->tracer), POLLIN},
                           {capture->sampler ? tracer_fd(capture->sampler) : -1, POLLIN}};
    eventfd_t count;

    capture->reader_tid = gettid();
    /* The buffers fill fastest when the machine is busy, so do not queue for a CPU then. */
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1});
    while (eventfd_read(capture->stop_fd, &count) < 0) {
        if (poll(fds, ARRAY_SIZE(fds), -1) <= 0 || fds[0].revents)
            continue;
        drain(capture);
        /* Pause, or this would spin: before Linux 6.1, one record makes an instance readable. */
        poll(fds, 1, READER_PAUSE_MS);
    }
    return NULL;
}

static void choose(struct capture *capture, struct tracepoint tracepoint)
{
    *ARRAY_APPEND(capture->chosen, capture->chosen_count) = tracepoint;
}

static void choose_perf_tracepoints(struct capture *capture, bool with_stacks)
{
    uint64_t period_timer = kernel_function_address(capture->symbols, "sched_cfs_period_timer");

    for (size_t i = 0; i < ARRAY_SIZE(perf_tracepoints); i++)
        choose(capture, perf_tracepoints[i]);
    if (!instance_has(capture->instance, 0))
        choose(capture, (struct tracepoint){TRACEPOINT_FAULT_BEGIN, .tag = EVENT_FAULT});
    if (with_stacks)
        choose(capture, (struct tracepoint){TRACEPOINT_MAPPING, .tag = EVENT_MAPPING});
    if (!period_timer)
        return;

    /* The second timer hands out what other CPUs have left unused of the quota. */
    capture->refill_filter =
        xasprintf("function == %#" PRIx64 " || function == %#" PRIx64, period_timer,
                  kernel_function_address(capture->symbols, "sched_cfs_slack_timer"));
    choose(capture, (struct tracepoint){"timer/hrtimer_expire_entry",
                                        {"function"},
                                        capture->refill_filter,
                                        .optional = true,
                                        .tag = EVENT_QUOTA_REFILL});
}

static int open_sources(struct capture *capture, struct workspace *workspace,
                        const struct capture_settings *settings, struct error *err)
{
    const struct tracer_settings for_instance = {
        instance_tracepoints, ARRAY_SIZE(instance_tracepoints), settings->ring_bytes};

    if (capture->stop_fd < 0)
        return error_errno(err, "cannot start tracing");
    if (instance_open(workspace, &for_instance, &capture->instance, err) < 0)
        return error_code(err);
    capture->symbols = kernel_symbols_read();
    choose_perf_tracepoints(capture, settings->frequency_hz > 0);

    const struct tracer_settings for_perf = {capture->chosen, capture->chosen_count,
                                             settings->ring_bytes};
    if (tracer_open(&for_perf, &capture->tracer, err) < 0)
        return error_code(err);
    return settings->frequency_hz ? sampler_open(settings->frequency_hz, 2 * settings->ring_bytes,
                                                 &capture->sampler, err)
                                  : 0;
}

int capture_open(struct workspace *workspace, const struct capture_settings *settings,
                 struct names *names, struct capture **capture, struct error *err)
{
    struct capture *opened = xcalloc(1, sizeof(*opened));

    opened->names = names;
    opened->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (open_sources(opened, workspace, settings, err) < 0) {
        capture_close(opened);
        return error_code(err);
    }
    *capture = opened;
    return 0;
}

void capture_close(struct capture *capture)
{
    if (!capture)
        return;
    instance_close(capture->instance);
    tracer_close(capture->sampler);
    tracer_close(capture->tracer);
    kernel_symbols_free(capture->symbols);
    fd_close(&capture->stop_fd);
    clear_log(capture);
    pids_clear(&capture->log.ignored);
    free(capture->chosen);
    free(capture->refill_filter);
    free(capture);
}

bool capture_sees_paths(const struct capture *capture)
{
    for (size_t i = 0; i < ARRAY_SIZE(instance_tracepoints); i++)
        if (instance_tracepoints[i].tag == EVENT_PATH && instance_has(capture->instance, i))
            return true;
    return false;
}

const struct kernel_symbols *capture_kernel_symbols(const struct capture *capture)
{
    return capture->symbols;
}

static void enable(struct capture *capture, bool enabled)
{
    if (!enabled)
        instance_enable(capture->instance, false);
    if (capture->sampler)
        tracer_enable(capture->sampler, enabled);
    tracer_enable(capture->tracer, enabled);
    if (enabled)
        instance_enable(capture->instance, true);
}

int capture_begin(struct capture *capture, struct error *err)
{
    clear_log(capture);
    capture->observer_tid = gettid();
    if (thread_start(&capture->reader, run_reader, capture, err) < 0)
        return error_code(err);
    enable(capture, true);
    return 0;
}

static int by_time(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

const struct event_log *capture_end(struct capture *capture)
{
    struct event_log *log = &capture->log;

    enable(capture, false);
    eventfd_write(capture->stop_fd, 1);
    pthread_join(capture->reader, NULL);
    drain(capture);
    if (log->count)
        qsort(log->events, log->count, sizeof(*log->events), by_time);
    return log;
}

int capture_ignore_thread(struct capture *capture, pid_t tid, struct error *err)
{
    if (instance_ignore_thread(capture->instance, tid, err) < 0)
        return error_code(err);
    pids_add(&capture->log.ignored, tid);
    return 0;
}
