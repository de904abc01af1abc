/* The descriptor.* rules, and device.block for block devices that a process has open. */
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"

#define MAX_DESCRIPTORS (1 << 20)
#define MAX_DEPTH 4096
#define CONFIRM_US 20000
#define MAX_PAUSES 5

static bool is_inside(const struct container_audit *audit, const struct statx *dir)
{
    for (size_t i = 0; i < audit->view_count; i++)
        if (file_is_same(dir, &audit->views[i].root) ||
            nsi_mounts_find(audit->views[i].mounts, dir->stx_mnt_id))
            return true;
    return false;
}

/*
 * Returns 1 if descriptor `number` is a directory outside the container, 0 if not, or a negative
 * errno. It follows ".." upwards instead of looking up the descriptor's mount, which may be newer
 * than our mount tables or hidden by a chroot.
 */
static int leads_outside(const struct container_audit *audit, int table_fd, const char *number)
{
    AUTO_CLOSE int fd = openat(table_fd, number, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statx here, below = {0};

    if (fd < 0)
        return errno == ENOTDIR ? 0 : -errno;
    for (int depth = 0; depth < MAX_DEPTH; depth++, below = here) {
        int r = file_identify(fd, "", 0, &here);

        if (r < 0 || is_inside(audit, &here))
            return r;
        int above = openat(fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        close(fd);
        fd = above;
        if (above < 0 || file_is_same(&here, &below))
            return 1;
    }
    return -ELOOP;
}

/* Whether one of the standard streams in a descriptor table, such as /proc/PID/fd, is `file`. */
static bool is_standard_stream(int dir_fd, const char *table, const struct statx *file)
{
    for (int number = 0; number <= STDERR_FILENO; number++) {
        AUTO_FREE char *name = xasprintf("%s/%d", table, number);
        struct statx stream;

        if (file_identify(dir_fd, name, 0, &stream) == 0 && file_is_same(&stream, file))
            return true;
    }
    return false;
}

/* A memfd is on no mounted filesystem. Namespaces and message queues only look like files. */
static bool is_on_hosts_filesystem(const struct container_audit *audit, const struct statx *file)
{
    const struct nsi_mount *mount;

    for (size_t i = 0; (mount = nsi_mounts_get(audit->host->sensitive.ours, i)); i++)
        if (mount->id == file->stx_mnt_id ||
            mount->device == makedev(file->stx_dev_major, file->stx_dev_minor))
            return strcmp(mount->type, "nsfs") != 0 && strcmp(mount->type, "mqueue") != 0;
    return false;
}

/*
 * Whether descriptor `number` is a regular file that was opened outside the container. Standard
 * streams and their copies do not count, because they are often redirected to a log on the host.
 */
static bool is_hosts_file(const struct container_audit *audit, int table_fd, const char *number)
{
    struct statx file;

    if (file_identify(table_fd, number, 0, &file) < 0 || !S_ISREG(file.stx_mode) ||
        is_inside(audit, &file) || !is_on_hosts_filesystem(audit, &file))
        return false;
    AUTO_FREE char *inits = xasprintf("/proc/%d/fd", audit->inspected->container->record.init_pid);
    return !is_standard_stream(table_fd, ".", &file) && !is_standard_stream(AT_FDCWD, inits, &file);
}

/*
 * During exec, /proc shows the new program just before the runtime's close-on-exec descriptors are
 * closed. So a suspect descriptor is examined again after this pause.
 */
static void pause_for_exec(int *pauses_left)
{
    if ((*pauses_left)-- > 0)
        usleep(CONFIRM_US);
}

static void report(struct container_audit *audit, const struct nsi_task *task, int table_fd,
                   const char *number, enum rule_id rule, const char *what)
{
    char path[PATH_MAX] = "";

    if (readlinkat(table_fd, number, path, sizeof(path) - 1) < 0)
        return;
    AUTO_FREE char *predicate = xasprintf("has %s open as descriptor %s, %s", path, number, what);
    audit_report_task(audit, rule, path, task, predicate);
}

static int check_descriptor_table(struct container_audit *audit, const struct nsi_task *task,
                                  int *pauses_left)
{
    AUTO_CLOSE int task_fd = audit_open_task(audit, task);
    if (task_fd < 0)
        return task_fd;
    AUTO_CLOSE int table_fd = openat(task_fd, "fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings numbers = {0};
    int r = table_fd < 0 ? -errno : dir_list(table_fd, ".", MAX_DESCRIPTORS, &numbers);

    for (size_t i = 0; i < numbers.count; i++) {
        struct statx file;
        int found = file_identify(table_fd, numbers.items[i], 0, &file);

        if (found == 0 && S_ISBLK(file.stx_mode))
            report(audit, task, table_fd, numbers.items[i], RULE_DEVICE_BLOCK, "a block device");
        if (found == 0 && S_ISREG(file.stx_mode) && !is_inside(audit, &file) &&
            is_hosts_file(audit, table_fd, numbers.items[i])) {
            pause_for_exec(pauses_left);
            if (is_hosts_file(audit, table_fd, numbers.items[i]))
                report(audit, task, table_fd, numbers.items[i], RULE_DESCRIPTOR_HOST_FILE,
                       "a file of the host");
        }
        if (found == 0 && S_ISDIR(file.stx_mode) && !is_inside(audit, &file)) {
            pause_for_exec(pauses_left);
            found = leads_outside(audit, table_fd, numbers.items[i]);
        }
        if (found > 0)
            report(audit, task, table_fd, numbers.items[i], RULE_DESCRIPTOR_OUTSIDE,
                   "a directory outside the container's root");
        else if (found < 0 && found != -ENOENT)
            r = found;
    }
    return r;
}

void audit_descriptors(struct container_audit *audit)
{
    int pauses_left = MAX_PAUSES;
    pid_t checked_tid = 0;

    for (size_t i = 0; audit->view_count && i < audit->thread_count; i++) {
        const struct nsi_task *task = audit->threads[i];

        /* Threads nearly always share one descriptor table, but they need not. */
        if (checked_tid && syscall(SYS_kcmp, checked_tid, task->tid, KCMP_FILES, 0, 0) == 0)
            continue;
        int r = check_descriptor_table(audit, task, &pauses_left);
        audit_note_task_error(audit, task, r, "its descriptors");
        checked_tid = r == 0 ? task->tid : 0;
    }
}
