/* Waits on tracepoints and inotify, and ignores the events that cannot change a verdict. */
#include "check/triggers.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/file.h"
#include "trace/tracepoint.h"
#include "util/quantity.h"
#include "util/stop.h"

#define RING_BYTES (256 << 10)
#define BATCH_NS (5 * NS_PER_MS) /* between reads, to limit wake-ups on a busy host */
#define DIR_CHANGES (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE | IN_ONLYDIR)

enum {
    TRACE_SETNS,
    TRACE_UNSHARE,
    TRACE_CGROUP_MOVE,
    TRACE_CHROOT,
    TRACE_PIVOT_ROOT,
    TRACE_CHDIR,
    TRACE_FCHDIR,
    TRACE_NEW_TASK,
};

static const struct tracepoint tracepoints[] = {
    [TRACE_SETNS] = {"syscalls/sys_exit_setns", .filter = "ret == 0"},
    [TRACE_UNSHARE] = {"syscalls/sys_exit_unshare", .filter = "ret == 0"},
    [TRACE_CGROUP_MOVE] = {"cgroup/cgroup_attach_task"},
    [TRACE_CHROOT] = {"syscalls/sys_exit_chroot", .filter = "ret == 0"},
    [TRACE_PIVOT_ROOT] = {"syscalls/sys_exit_pivot_root", .filter = "ret == 0"},
    [TRACE_CHDIR] = {"syscalls/sys_exit_chdir", .filter = "ret == 0"},
    [TRACE_FCHDIR] = {"syscalls/sys_exit_fchdir", .filter = "ret == 0"},
    /* Skip CLONE_THREAD: a new thread has its creator's namespaces and cgroups. */
    [TRACE_NEW_TASK] = {"task/task_newtask", {"clone_flags"}, "!(clone_flags & 0x10000)"},
};

/* Every CLONE_NEW* flag, and CLONE_INTO_CGROUP. */
#define NAMESPACE_OR_CGROUP_FLAGS UINT64_C(0x27e020080)

struct triggers {
    struct tracer *tracer;
    int inotify_fd;
    int newest_watch;
    uint64_t own_mount_namespace;
    pid_t last_seen; /* the last thread whose chdir() was examined */
    bool due;
};

static uint64_t namespace_of(pid_t tid, const char *link)
{
    char path[64], text[64] = "";

    snprintf(path, sizeof(path), "/proc/%d/ns/%s", tid, link);
    if (readlink(path, text, sizeof(text) - 1) < 0 || !strchr(text, '['))
        return 0;
    return strtoull(strchr(text, '[') + 1, NULL, 10);
}

struct triggers *triggers_open(struct error *why_not)
{
    struct tracer_settings settings = {tracepoints, ARRAY_SIZE(tracepoints), RING_BYTES, true};
    struct triggers *triggers = xcalloc(1, sizeof(*triggers));

    triggers->own_mount_namespace = namespace_of(getpid(), "mnt");
    triggers->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (tracer_open(&settings, &triggers->tracer, why_not) == 0)
        tracer_enable(triggers->tracer, true);
    return triggers;
}

void triggers_close(struct triggers *triggers)
{
    if (triggers->tracer)
        tracer_close(triggers->tracer);
    fd_close(&triggers->inotify_fd);
    free(triggers);
}

bool triggers_are_tracing(const struct triggers *triggers)
{
    return triggers->tracer;
}

static bool follow(struct triggers *triggers, const char *dir, uint32_t changes)
{
    int watch = inotify_add_watch(triggers->inotify_fd, dir, changes | IN_MASK_ADD);

    /* A new watch gets a higher number than all before it; an existing watch keeps its number. */
    if (watch <= triggers->newest_watch)
        return false;
    triggers->newest_watch = watch;
    return true;
}

bool triggers_follow(struct triggers *triggers, const struct discovery *discovery)
{
    bool fresh = false;

    for (size_t i = 0; i < discovery->dirs.count; i++)
        fresh |= follow(triggers, discovery->dirs.items[i], DIR_CHANGES);
    for (size_t i = 0; i < discovery->unfinished.count; i++)
        fresh |= follow(triggers, discovery->unfinished.items[i], DIR_CHANGES);
    return fresh;
}

static bool may_change_verdict(struct triggers *triggers, const struct trace_record *record)
{
    /*
     * A tid of 0 is a task outside our PID namespace, and it can affect a process that we see only
     * by moving that process to another cgroup. A negative tid means that the task is unknown, so
     * the event triggers a check.
     */
    if (record->tid <= 0)
        return record->tracepoint == TRACE_CGROUP_MOVE || record->tid < 0;
    if (record->pid == getpid())
        return false;

    switch (record->tracepoint) {
    case TRACE_CHDIR:
    case TRACE_FCHDIR: {
        /*
         * Ignore a chdir() in the host's mount namespace. A container's process in that namespace
         * is already reported.
         */
        if (record->tid == triggers->last_seen)
            return false;
        uint64_t mounts = namespace_of(record->tid, "mnt");
        triggers->last_seen = record->tid;
        return mounts && mounts != triggers->own_mount_namespace;
    }
    case TRACE_NEW_TASK:
        /* setns() into a PID namespace takes effect only at a later fork. */
        return ((uint64_t)trace_number(record, 0) & NAMESPACE_OR_CGROUP_FLAGS) ||
               namespace_of(record->tid, "pid_for_children") != namespace_of(record->tid, "pid");
    default:
        return true;
    }
}

static void take(const struct trace_record *record, void *context)
{
    struct triggers *triggers = context;

    triggers->due = triggers->due || may_change_verdict(triggers, record);
}

int triggers_wait(struct triggers *triggers, uint64_t deadline_ns, uint64_t *lost)
{
    struct pollfd fds[] = {
        {triggers->inotify_fd, POLLIN},
        {triggers->tracer ? tracer_fd(triggers->tracer) : -1, POLLIN},
    };
    _Alignas(struct inotify_event) char changes[4096];

    for (triggers->due = false;;) {
        int r = poll_until(fds, ARRAY_SIZE(fds), deadline_ns);
        uint64_t dropped = 0;

        if (r < 0)
            return r;
        while (fds[0].revents && read(triggers->inotify_fd, changes, sizeof(changes)) > 0)
            triggers->due = true;
        triggers->last_seen = 0;
        if (triggers->tracer)
            dropped = tracer_drain(triggers->tracer, take, triggers);
        *lost += dropped;
        if (triggers->due || dropped)
            return 0;
        if (nsi_clock_now_ns() >= deadline_ns)
            return -ETIMEDOUT;
        if (sleep_for(BATCH_NS) < 0)
            return -ECANCELED;
    }
}
