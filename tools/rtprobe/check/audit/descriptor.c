/* descriptor.outside, and block devices that are held open. */
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"

#define MAX_DESCRIPTORS (1 << 20)
#define MAX_DEPTH 4096
#define CONFIRM_US 20000
#define MAX_PAUSES 5

static bool is_inside(const struct subject *subject, const struct statx *dir)
{
    for (size_t i = 0; i < subject->view_count; i++)
        if (file_is_same(dir, &subject->views[i].root) ||
            nsi_mounts_find(subject->views[i].mounts, dir->stx_mnt_id))
            return true;
    return false;
}

/* A mount may be newer than our table, and a chroot's is in none: so follow "..". 1, 0 or errno. */
static int leads_outside(const struct subject *subject, int table_fd, const char *number)
{
    AUTO_CLOSE int fd = openat(table_fd, number, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statx here, below = {0};

    if (fd < 0)
        return errno == ENOTDIR ? 0 : -errno;
    for (int depth = 0; depth < MAX_DEPTH; depth++, below = here) {
        int r = file_identify(fd, "", 0, &here);

        if (r < 0 || is_inside(subject, &here))
            return r;
        int above = openat(fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        close(fd);
        fd = above;
        if (above < 0 || file_is_same(&here, &below))
            return 1;
    }
    return -ELOOP;
}

static void report(struct subject *subject, const struct nsi_task *task, int table_fd,
                   const char *number, bool device)
{
    char path[PATH_MAX] = "";

    if (readlinkat(table_fd, number, path, sizeof(path) - 1) < 0)
        return;
    AUTO_FREE char *predicate =
        xasprintf("has %s open as descriptor %s, %s", path, number,
                  device ? "a block device" : "a directory outside the container's root");
    subject_report(subject, device ? "device.block" : "descriptor.outside", path, task, predicate);
}

static int judge_table(struct subject *subject, const struct nsi_task *task, int *pauses_left)
{
    AUTO_CLOSE int task_fd = nsi_task_open(subject->snapshot, task);
    if (task_fd < 0)
        return task_fd;
    AUTO_CLOSE int table_fd = openat(task_fd, "fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings numbers = {0};
    int r = table_fd < 0 ? -errno : dir_list(table_fd, ".", MAX_DESCRIPTORS, &numbers);

    for (size_t i = 0; i < numbers.count; i++) {
        struct statx file;
        int found = file_identify(table_fd, numbers.items[i], 0, &file);

        if (found == 0 && S_ISBLK(file.stx_mode))
            report(subject, task, table_fd, numbers.items[i], true);
        if (found == 0 && S_ISDIR(file.stx_mode) && !is_inside(subject, &file)) {
            /* An exec shows its new program a moment before it closes the runtime's directories. */
            if ((*pauses_left)-- > 0)
                usleep(CONFIRM_US);
            found = leads_outside(subject, table_fd, numbers.items[i]);
        }
        if (found > 0)
            report(subject, task, table_fd, numbers.items[i], false);
        else if (found < 0 && found != -ENOENT)
            r = found;
    }
    return r;
}

void audit_descriptors(struct subject *subject)
{
    int pauses_left = MAX_PAUSES;
    pid_t judged = 0;

    for (size_t i = 0; subject->view_count && i < subject->thread_count; i++) {
        const struct nsi_task *task = subject->threads[i];

        /* Threads nearly always share one table, but need not. */
        if (judged && syscall(SYS_kcmp, judged, task->tid, KCMP_FILES, 0, 0) == 0)
            continue;
        int r = judge_table(subject, task, &pauses_left);
        subject_missed_in(subject, task, r, "its descriptors");
        judged = r == 0 ? task->tid : 0;
    }
}
