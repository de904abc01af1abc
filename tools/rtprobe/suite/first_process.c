#include "suite/first_process.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"

/* The kernel sets this task flag in fork(), and clears it in execve(). */
#define PF_FORKNOEXEC 0x40
#define FIELDS_BEFORE_FLAGS 6 /* in /proc/PID/stat, after the name */
#define LONGEST_SCAN 4096

/* The last field of /proc/loadavg is the PID that was given out last in our PID namespace. */
static pid_t newest_pid(void)
{
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read("/proc/loadavg", 256, &text, NULL, &ignored) < 0 || !strrchr(text, ' '))
        return 0;
    return (pid_t)strtol(strrchr(text, ' '), NULL, 10);
}

void first_process_init(struct first_process *process, const char *engine_id)
{
    pid_t newest = engine_id ? newest_pid() : 0;

    *process = (struct first_process){0, -1, -1, engine_id, {newest, newest}};
}

void first_process_clear(struct first_process *process)
{
    fd_close(&process->pidfd);
    fd_close(&process->stat_fd);
    pids_clear(&process->candidates);
}

void first_process_set(struct first_process *process, pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/stat", (int)pid);

    first_process_clear(process);
    process->pid = pid;
    process->pidfd = process_open(pid);
    process->stat_fd = open(path, O_RDONLY | O_CLOEXEC);
}

/*
 * Whether the process is PID 1 of a PID namespace. That sets the container's process apart from the
 * runtime's helpers, which may join its cgroup too. NSpid ends with the innermost PID.
 */
static bool is_init_of_inner_namespace(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", (int)pid);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read(path, 1 << 20, &text, NULL, &ignored) < 0)
        return false;
    const char *line = strstr(text, "\nNSpid:"), *end = line ? strchr(line + 1, '\n') : NULL;
    return end && strncmp(end - 2, "\t1", 2) == 0;
}

static bool cgroup_mentions(pid_t pid, const char *id)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", (int)pid);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    return file_read(path, 1 << 16, &text, NULL, &ignored) == 0 && strstr(text, id);
}

void first_process_search(struct first_process *process)
{
    if (!process->engine_id)
        return;

    /* A PID is given out before it appears in /proc, so each is looked at in two scans. */
    pid_t newest = newest_pid(), from = process->scanned[0];
    if (from > newest || newest - from > LONGEST_SCAN) /* the PIDs have wrapped around */
        from = newest > LONGEST_SCAN ? newest - LONGEST_SCAN : 1;
    for (pid_t pid = from + 1; pid <= newest; pid++)
        if (is_init_of_inner_namespace(pid))
            pids_add(&process->candidates, pid);
    process->scanned[0] = process->scanned[1];
    process->scanned[1] = newest;

    /* A runtime may move the process into its cgroup only after the fork, so keep looking. */
    for (size_t i = 0; i < process->candidates.count; i++) {
        if (cgroup_mentions(process->candidates.items[i], process->engine_id)) {
            first_process_set(process, process->candidates.items[i]);
            return;
        }
    }
}

bool first_process_has_executed(const struct first_process *process)
{
    char text[512];
    ssize_t length = pread(process->stat_fd, text, sizeof(text) - 1, 0);

    if (length <= 0)
        return true;
    text[length] = '\0';

    const char *field = strrchr(text, ')');
    for (size_t i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return !field || !(strtoul(field, NULL, 10) & PF_FORKNOEXEC);
}
