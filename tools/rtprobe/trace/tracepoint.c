#include "trace/tracepoint.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "trace/perf_record.h"
#include "trace/ring.h"
#include "trace/tracefs.h"
#include "util/libtraceevent.h"

/* PERF_FORMAT_LOST, of Linux 6.0. */
#define FORMAT_LOST (1U << 4)
#define SPARE_DESCRIPTORS 512

struct source {
    struct trace_format format;
    enum perf_source kind;
};

/* The perf events of one CPU. They form a group, so that one ioctl() enables them all. */
struct group {
    unsigned cpu;
    int leader_fd;
    int *fds;
    uint64_t *ids;
    struct ring ring;
    const struct perf_event_header *next; /* NULL if the ring has no more */
    struct trace_record record;           /* `next`, decoded */
    uint64_t lost_by_records, lost_by_counters;
};

struct tracer {
    struct tracer_settings settings;
    struct tep_handle *parser;
    struct source *sources;
    struct group *groups;
    size_t group_count;
    int epoll_fd;
    uint64_t read_format;
    uint64_t lost_reported;
};

static int describe(struct tracer *tracer, int tracefs_fd, size_t index, struct error *err)
{
    static const struct {
        const char *name;
        int id;
        enum perf_source kind;
    } software_events[] = {
        {TRACEPOINT_FAULT_BEGIN, PERF_COUNT_SW_PAGE_FAULTS, SOURCE_FAULT},
        {TRACEPOINT_FAULT_END_MINOR, PERF_COUNT_SW_PAGE_FAULTS_MIN, SOURCE_FAULT},
        {TRACEPOINT_FAULT_END_MAJOR, PERF_COUNT_SW_PAGE_FAULTS_MAJ, SOURCE_FAULT},
        {TRACEPOINT_CPU_CLOCK, PERF_COUNT_SW_CPU_CLOCK, SOURCE_CPU_CLOCK},
        {TRACEPOINT_MAPPING, PERF_COUNT_SW_DUMMY, SOURCE_MAPPING},
    };
    const struct tracepoint *tracepoint = &tracer->settings.tracepoints[index];
    struct source *source = &tracer->sources[index];

    for (size_t i = 0; i < ARRAY_SIZE(software_events); i++)
        if (strcmp(tracepoint->name, software_events[i].name) == 0) {
            *source = (struct source){{true, software_events[i].id}, software_events[i].kind};
            return 0;
        }
    return tracefs_describe(tracefs_fd, tracer->parser, tracepoint, &source->format, err);
}

static int open_event(const struct tracer *tracer, struct perf_event_attr attr, unsigned cpu,
                      int leader_fd)
{
    attr.size = sizeof(attr);
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.read_format = tracer->read_format;
    return (int)syscall(SYS_perf_event_open, &attr, -1, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
}

static int open_error(const char *what, struct error *err)
{
    if (errno == EACCES || errno == EPERM)
        return error_set(err, EACCES, "no permission to trace %s: " TRACING_NEEDS, what);
    if (errno == ENOSYS)
        return error_set(err, EOPNOTSUPP, "this kernel has no perf events (CONFIG_PERF_EVENTS)");
    return error_errno(err, "cannot trace %s", what);
}

static int open_tracepoint(struct tracer *tracer, struct group *group, size_t index,
                           struct error *err)
{
    const struct tracepoint *tracepoint = &tracer->settings.tracepoints[index];
    const struct source *source = &tracer->sources[index];
    struct perf_event_attr attr =
        perf_record_attr(source->kind, source->format.id, tracepoint, &tracer->settings);

    int fd = open_event(tracer, attr, group->cpu, group->leader_fd);
    if (fd < 0 && errno == EINVAL && attr.build_id) {
        attr.build_id = 0; /* it needs Linux 5.12 */
        fd = open_event(tracer, attr, group->cpu, group->leader_fd);
    }
    group->fds[index] = fd;
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, group->leader_fd) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &group->ids[index]) < 0)
        return open_error(tracepoint->name, err);
    if (tracepoint->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, tracepoint->filter) < 0)
        return error_errno(err, "cannot filter %s by \"%s\"", tracepoint->name, tracepoint->filter);
    return 0;
}

static int open_group(struct tracer *tracer, unsigned cpu, struct error *err)
{
    const struct perf_event_attr leader = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    size_t count = tracer->settings.count;

    int fd = open_event(tracer, leader, cpu, -1);
    if (fd < 0 && errno == EINVAL && tracer->read_format) {
        tracer->read_format = 0;
        fd = open_event(tracer, leader, cpu, -1);
    }
    if (fd < 0)
        return errno == ENODEV ? 0 /* the CPU is offline */ : open_error("the CPUs", err);

    struct group *group = ARRAY_APPEND(tracer->groups, tracer->group_count);
    *group = (struct group){cpu, fd, xcalloc(count, sizeof(int)), xcalloc(count, sizeof(uint64_t))};
    memset(group->fds, -1, count * sizeof(int));

    int r = ring_map(&group->ring, fd, tracer->settings.ring_bytes);
    if (r == -EPERM)
        return error_set(err, EACCES, "no permission to lock the trace buffer: " TRACING_NEEDS);
    if (r < 0)
        return error_set(err, -r, "cannot map the trace buffer: %s", strerror(-r));
    if (epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) < 0)
        return error_errno(err, "cannot watch the trace buffer");
    for (size_t i = 0; i < count; i++)
        if (tracer->sources[i].format.present && open_tracepoint(tracer, group, i, err) < 0)
            return error_code(err);
    return 0;
}

static int set_up(struct tracer *tracer, struct error *err)
{
    unsigned cpu_count = (unsigned)sysconf(_SC_NPROCESSORS_CONF);

    if (tracer->epoll_fd < 0 || !tracer->parser)
        return error_errno(err, "cannot start tracing");
    AUTO_CLOSE int tracefs_fd = tracefs_open(false, err);
    if (tracefs_fd < 0)
        return error_code(err);
    for (size_t i = 0; i < tracer->settings.count; i++)
        if (describe(tracer, tracefs_fd, i, err) < 0)
            return error_code(err);
    /* With many CPUs, the events need more than the usual limit of 1,024 descriptors. */
    fd_allow(cpu_count * (tracer->settings.count + 1) + SPARE_DESCRIPTORS);
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        if (open_group(tracer, cpu, err) < 0)
            return error_code(err);
    return 0;
}

int tracer_open(const struct tracer_settings *settings, struct tracer **tracer, struct error *err)
{
    if (libtraceevent_load(err) < 0)
        return error_code(err);

    struct tracer *opened = xcalloc(1, sizeof(*opened));
    opened->settings = *settings;
    opened->parser = libtraceevent.tep_alloc();
    opened->sources = xcalloc(settings->count, sizeof(*opened->sources));
    opened->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    opened->read_format = FORMAT_LOST;
    if (set_up(opened, err) < 0) {
        tracer_close(opened);
        return error_code(err);
    }
    *tracer = opened;
    return 0;
}

void tracer_close(struct tracer *tracer)
{
    if (!tracer)
        return;
    tracer_enable(tracer, false);
    for (size_t i = 0; i < tracer->group_count; i++) {
        struct group *group = &tracer->groups[i];

        for (size_t j = 0; j < tracer->settings.count; j++)
            fd_close(&group->fds[j]);
        ring_unmap(&group->ring);
        fd_close(&group->leader_fd);
        free(group->fds);
        free(group->ids);
    }
    fd_close(&tracer->epoll_fd);
    libtraceevent.tep_free(tracer->parser);
    free(tracer->groups);
    free(tracer->sources);
    free(tracer);
}

void tracer_enable(struct tracer *tracer, bool enabled)
{
    for (size_t i = 0; i < tracer->group_count; i++)
        ioctl(tracer->groups[i].leader_fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0);
}

int tracer_fd(const struct tracer *tracer)
{
    return tracer->epoll_fd;
}

/*
 * Reads the perf events' counters of lost records. The ring buffer itself reports a loss only with
 * its next record, which may never come. If the kernel has no such counters, assumes that one more
 * record was lost than the ring buffer reported.
 */
static void count_losses(const struct tracer *tracer, struct group *group)
{
    if (!tracer->read_format) {
        group->lost_by_counters = group->lost_by_records + 1;
        return;
    }
    group->lost_by_counters = 0;
    for (size_t i = 0; i < tracer->settings.count; i++) {
        uint64_t values[2];

        if (group->fds[i] >= 0 && read(group->fds[i], values, sizeof(values)) == sizeof(values))
            group->lost_by_counters += values[1];
    }
}

static bool decode(const struct tracer *tracer, struct group *group)
{
    uint64_t id = perf_record_event_id(group->next);
    size_t index = 0;

    while (index < tracer->settings.count && group->ids[index] != id)
        index++;
    if (!id || index == tracer->settings.count)
        return false;

    const struct source *source = &tracer->sources[index];
    const struct tracepoint *tracepoint = &tracer->settings.tracepoints[index];
    group->record = (struct trace_record){index, .cpu = group->cpu, .tag = tracepoint->tag,
                                          .fields = source->format.fields};
    perf_record_decode(group->next, source->kind, tracepoint, &group->record);
    return true;
}

static void advance(const struct tracer *tracer, struct group *group)
{
    while ((group->next = ring_next(&group->ring))) {
        /* Such a record has an event's ID, and then the count. */
        if (group->next->type == PERF_RECORD_LOST)
            group->lost_by_records += ((const uint64_t *)(group->next + 1))[1];
        else if (decode(tracer, group))
            return;
    }
}

static struct group *earliest(const struct tracer *tracer)
{
    struct group *found = NULL;

    for (size_t i = 0; i < tracer->group_count; i++) {
        struct group *group = &tracer->groups[i];

        if (group->next && (!found || group->record.time_ns < found->record.time_ns))
            found = group;
    }
    return found;
}

uint64_t tracer_drain(struct tracer *tracer, trace_callback *take, void *context)
{
    uint64_t lost = 0;

    for (size_t i = 0; i < tracer->group_count; i++) {
        bool nearly_full = ring_begin(&tracer->groups[i].ring);

        advance(tracer, &tracer->groups[i]);
        if (nearly_full)
            count_losses(tracer, &tracer->groups[i]);
    }
    for (struct group *group; (group = earliest(tracer)); advance(tracer, group))
        take(&group->record, context);
    for (size_t i = 0; i < tracer->group_count; i++) {
        struct group *group = &tracer->groups[i];

        ring_end(&group->ring);
        lost += group->lost_by_records > group->lost_by_counters ? group->lost_by_records
                                                                 : group->lost_by_counters;
    }
    lost -= tracer->lost_reported;
    tracer->lost_reported += lost;
    return lost;
}
