#include "trace/instance.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "trace/tracefs.h"
#include "util/libtraceevent.h"
#include "util/text.h"

#define STATS_LIMIT 4096
#define SHORT_PAGE_RECORDS 4

struct cpu_pipe {
    unsigned cpu;
    int fd;
};

struct trace_instance {
    struct tracer_settings settings;
    char *name;
    int dir_fd, tracing_on_fd, free_buffer_fd, epoll_fd;
    struct tep_handle *parser;
    struct trace_format *formats;
    struct cpu_pipe *pipes;
    size_t pipe_count;
    struct kbuffer *decoder;
    void *page;
    size_t page_bytes;
    uint64_t lost_reported;
};

static int remove_instance(const char *name, struct error *err)
{
    if (!name || !text_starts_with(name, "rtprobe-") || strchr(name, '/'))
        return error_set(err, EINVAL, "the journal names a trace instance that is not rtprobe's");

    AUTO_FREE char *path = xasprintf("instances/%s", name);
    AUTO_CLOSE int tracefs_fd = tracefs_open(true, err);
    if (tracefs_fd < 0)
        return error_code(err);
    if (unlinkat(tracefs_fd, path, AT_REMOVEDIR) < 0 && errno != ENOENT)
        return error_errno(err, "cannot remove the trace instance %s", name);
    return 0;
}

static int undo(json_object *entry, struct error *err)
{
    return remove_instance(json_get_text(entry, "instance"), err);
}

const struct journal_kind trace_instance_journal_kind = {"trace_instance", undo};

static int set_control(const struct trace_instance *instance, const char *file, const char *text,
                       struct error *err)
{
    AUTO_CLOSE int fd = openat(instance->dir_fd, file, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return error_errno(err, "cannot set %s of the trace instance to %s", file, text);
    return 0;
}

static int make_dir(struct trace_instance *instance, struct workspace *workspace, int tracefs_fd,
                    struct error *err)
{
    json_object *entry = json_object_new_object();

    instance->name = xasprintf("%s-%u", workspace->name, workspace->next_serial++);
    json_set_text(entry, "instance", instance->name);
    if (journal_add(&workspace->journal, &trace_instance_journal_kind, entry, err) < 0)
        return error_code(err);

    AUTO_FREE char *path = xasprintf("instances/%s", instance->name);
    if (mkdirat(tracefs_fd, path, 0700) < 0 ||
        (instance->dir_fd = openat(tracefs_fd, path, O_PATH | O_CLOEXEC)) < 0)
        return error_errno(err, "cannot make a trace instance");

    /* If rtprobe is killed, closing `free_buffer` stops the tracing and frees the ring buffers. */
    instance->free_buffer_fd = openat(instance->dir_fd, "free_buffer", O_WRONLY | O_CLOEXEC);
    instance->tracing_on_fd = openat(instance->dir_fd, "tracing_on", O_WRONLY | O_CLOEXEC);
    if (instance->free_buffer_fd < 0 || instance->tracing_on_fd < 0)
        return error_errno(err, "cannot open the trace instance");
    instance_enable(instance, false);

    AUTO_FREE char *kibibytes = xasprintf("%zu", instance->settings.ring_bytes / 1024);
    if (set_control(instance, "options/disable_on_free", "1", err) < 0 ||
        set_control(instance, "trace_clock", "mono", err) < 0 ||
        set_control(instance, "buffer_percent", "50", err) < 0)
        return error_code(err);
    return set_control(instance, "buffer_size_kb", kibibytes, err);
}

static int open_pipes(struct trace_instance *instance, struct error *err)
{
    unsigned cpu_count = (unsigned)sysconf(_SC_NPROCESSORS_CONF);

    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        AUTO_FREE char *path = xasprintf("per_cpu/cpu%u/trace_pipe_raw", cpu);
        int fd = openat(instance->dir_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

        if (fd < 0 && (errno == ENOENT || errno == ENODEV))
            continue;
        if (fd < 0)
            return error_errno(err, "cannot open %s of the trace instance", path);
        *ARRAY_APPEND(instance->pipes, instance->pipe_count) = (struct cpu_pipe){cpu, fd};
        if (epoll_ctl(instance->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN}) < 0)
            return error_errno(err, "cannot watch the trace instance");
    }
    return 0;
}

static int set_up(struct trace_instance *instance, struct workspace *workspace, struct error *err)
{
    if (instance->epoll_fd < 0 || !instance->parser || !instance->decoder)
        return error_errno(err, "cannot start tracing");
    AUTO_CLOSE int tracefs_fd = tracefs_open(true, err);
    if (tracefs_fd < 0 || make_dir(instance, workspace, tracefs_fd, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < instance->settings.count; i++) {
        const struct tracepoint *tracepoint = &instance->settings.tracepoints[i];
        struct trace_format *format = &instance->formats[i];
        AUTO_FREE char *file = xasprintf("events/%s/enable", tracepoint->name);

        if (tracefs_describe(tracefs_fd, instance->parser, tracepoint, format, err) < 0 ||
            (format->present && set_control(instance, file, "1", err) < 0))
            return error_code(err);
    }
    return open_pipes(instance, err);
}

int instance_open(struct workspace *workspace, const struct tracer_settings *settings,
                  struct trace_instance **instance, struct error *err)
{
    if (libtraceevent_load(err) < 0)
        return error_code(err);

    struct trace_instance *opened = xcalloc(1, sizeof(*opened));
    opened->settings = *settings;
    opened->dir_fd = opened->tracing_on_fd = opened->free_buffer_fd = -1;
    opened->parser = libtraceevent.tep_alloc();
    opened->formats = xcalloc(settings->count, sizeof(*opened->formats));
    opened->decoder = libtraceevent.kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
    opened->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    opened->page = xcalloc(1, opened->page_bytes);
    opened->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (set_up(opened, workspace, err) < 0) {
        instance_close(opened);
        return error_code(err);
    }
    *instance = opened;
    return 0;
}

void instance_close(struct trace_instance *instance)
{
    struct error ignored; /* if this removal fails, the journal's clean-up retries it */

    if (!instance)
        return;
    fd_close(&instance->epoll_fd);
    for (size_t i = 0; i < instance->pipe_count; i++)
        fd_close(&instance->pipes[i].fd);
    fd_close(&instance->tracing_on_fd);
    fd_close(&instance->free_buffer_fd);
    fd_close(&instance->dir_fd);
    if (instance->name)
        remove_instance(instance->name, &ignored);
    if (instance->decoder)
        libtraceevent.kbuffer_free(instance->decoder);
    libtraceevent.tep_free(instance->parser);
    free(instance->page);
    free(instance->pipes);
    free(instance->formats);
    free(instance->name);
    free(instance);
}

bool instance_has(const struct trace_instance *instance, size_t tracepoint)
{
    return instance->formats[tracepoint].present;
}

void instance_enable(struct trace_instance *instance, bool enabled)
{
    fd_write_all(instance->tracing_on_fd, enabled ? "1" : "0", 1);
}

int instance_ignore_thread(struct trace_instance *instance, pid_t tid, struct error *err)
{
    AUTO_FREE char *text = xasprintf("%d", tid);

    /* Opened without O_TRUNC, the file keeps the TIDs that it has. */
    return set_control(instance, "set_event_notrace_pid", text, err);
}

int instance_fd(const struct trace_instance *instance)
{
    return instance->epoll_fd;
}

/* Returns the number of records in the page. */
static size_t decode_page(struct trace_instance *instance, unsigned cpu, trace_callback *take,
                          void *context)
{
    unsigned long long time_ns;
    size_t count = 0;

    for (void *raw = libtraceevent.kbuffer_read_event(instance->decoder, &time_ns); raw;
         raw = libtraceevent.kbuffer_next_event(instance->decoder, &time_ns)) {
        struct trace_record record = {.time_ns = time_ns, .cpu = cpu};
        int id = trace_record_set_raw(&record, raw,
                                      (size_t)libtraceevent.kbuffer_event_size(instance->decoder));

        count++;
        for (; record.tracepoint < instance->settings.count; record.tracepoint++) {
            const struct trace_format *format = &instance->formats[record.tracepoint];

            if (format->present && format->id == id) {
                record.tag = instance->settings.tracepoints[record.tracepoint].tag;
                record.fields = format->fields;
                take(&record, context);
                break;
            }
        }
    }
    return count;
}

/*
 * Each read() is traced, so on the reader's own CPU there is always more to read. The reader has
 * caught up when two pages in a row hold hardly more than that; one could be the rest of a page.
 * The limit on pages gives the other CPUs their turn.
 */
static void drain_pipe(struct trace_instance *instance, const struct cpu_pipe *pipe,
                       trace_callback *take, void *context)
{
    size_t max_pages = 2 * (instance->settings.ring_bytes / instance->page_bytes + 4);

    for (size_t page = 0, short_pages = 0; page < max_pages && short_pages < 2; page++) {
        if (read(pipe->fd, instance->page, instance->page_bytes) <= 0 ||
            libtraceevent.kbuffer_load_subbuffer(instance->decoder, instance->page) < 0)
            break;

        size_t records = decode_page(instance, pipe->cpu, take, context);
        short_pages = records <= SHORT_PAGE_RECORDS ? short_pages + 1 : 0;
    }
}

/* Returns how many of the CPU's records were dropped, or overwritten before they were read. */
static uint64_t count_losses(const struct trace_instance *instance, unsigned cpu)
{
    static const char *const keys[] = {"\noverrun: ", "\ncommit overrun: ", "\ndropped events: "};
    AUTO_FREE char *path = xasprintf("per_cpu/cpu%u/stats", cpu);
    AUTO_CLOSE int fd = openat(instance->dir_fd, path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = NULL;
    uint64_t lost = 0;

    if (fd < 0 || fd_read_all(fd, STATS_LIMIT, &text, NULL) < 0)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const char *line = strstr(text, keys[i]);

        lost += line ? strtoull(line + strlen(keys[i]), NULL, 10) : 0;
    }
    return lost;
}

uint64_t instance_drain(struct trace_instance *instance, trace_callback *take, void *context)
{
    uint64_t lost = 0;

    for (size_t i = 0; i < instance->pipe_count; i++) {
        drain_pipe(instance, &instance->pipes[i], take, context);
        lost += count_losses(instance, instance->pipes[i].cpu);
    }
    lost = lost > instance->lost_reported ? lost - instance->lost_reported : 0;
    instance->lost_reported += lost;
    return lost;
}
