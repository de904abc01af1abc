/* Low-level readers of procfs files, directories and namespace links. */
#include "procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <time.h>

static const struct {
    const char *link;
    int clone_flag;
} kind_table[NSI_KIND_COUNT] = {
    [NSI_CGROUP] = {"ns/cgroup", CLONE_NEWCGROUP}, [NSI_IPC] = {"ns/ipc", CLONE_NEWIPC},
    [NSI_MNT] = {"ns/mnt", CLONE_NEWNS},           [NSI_NET] = {"ns/net", CLONE_NEWNET},
    [NSI_PID] = {"ns/pid", CLONE_NEWPID},          [NSI_TIME] = {"ns/time", CLONE_NEWTIME},
    [NSI_USER] = {"ns/user", CLONE_NEWUSER},       [NSI_UTS] = {"ns/uts", CLONE_NEWUTS},
};

const char *nsi_kind_name(enum nsi_kind kind)
{
    return (unsigned)kind < NSI_KIND_COUNT ? kind_table[kind].link + strlen("ns/") : NULL;
}

const char *nsip_kind_link(enum nsi_kind kind)
{
    return kind_table[kind].link;
}

int nsip_kind_clone_flag(enum nsi_kind kind)
{
    return kind_table[kind].clone_flag;
}

unsigned nsi_kinds_to_clone_flags(unsigned kinds)
{
    unsigned flags = 0;

    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        if (kinds & NSI_KIND_BIT(kind))
            flags |= (unsigned)nsip_kind_clone_flag(kind);
    return flags;
}

unsigned nsi_version(void)
{
    return NSI_VERSION;
}

static char *put_number(char *to, unsigned number)
{
    if (number >= 10)
        to = put_number(to, number / 10);
    *to = (char)('0' + number % 10);
    return to + 1;
}

char *nsip_put_task_dir(char *to, pid_t pid, pid_t tid)
{
    to = put_number(to, (unsigned)pid);
    return pid == tid ? to : put_number(stpcpy(to, "/task/"), (unsigned)tid);
}

int nsip_grow(void *array, size_t count, size_t size)
{
    void **slot = array, *items = *slot;

    if (items && (count < 8 || (count & (count - 1))))
        return 0;
    items = reallocarray(items, count < 8 ? 8 : 2 * count, size);
    if (!items)
        return -ENOMEM;
    *slot = items;
    return 0;
}

int nsip_copy_sized(void *ours, size_t our_size, const void *theirs)
{
    size_t size = *(const size_t *)theirs;

    if (size <= sizeof(size))
        return -EINVAL;
    /*
     * A caller built against a later release may have set a field that this release does not know.
     */
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return -E2BIG;
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return 0;
}

static int read_text(int dir_fd, const char *name, bool one_record, char **text, size_t *length)
{
    SCOPED_FD int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
    SCOPED_MEMORY char *buffer = NULL;
    size_t capacity = 0, used = 0;

    if (fd < 0)
        return nsip_errno();
    for (bool more = true; more;) {
        if (used + 1 >= capacity) {
            char *larger = realloc(buffer, capacity = capacity ? 2 * capacity : 4096);
            if (!larger)
                return -ENOMEM;
            buffer = larger;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer + used, capacity - used - 1));
        if (got < 0)
            return nsip_errno();
        used += (size_t)got;
        more = one_record ? used + 1 == capacity : got > 0;
    }
    buffer[used] = '\0';
    *text = buffer;
    *length = used;
    buffer = NULL;
    return 0;
}

int nsip_read_file(int dir_fd, const char *name, char **text)
{
    return read_text(dir_fd, name, false, text, &(size_t){0});
}

int nsip_read_bytes(int dir_fd, const char *name, char **bytes, size_t *length)
{
    return read_text(dir_fd, name, false, bytes, length);
}

int nsip_read_record(int dir_fd, const char *name, char **text)
{
    return read_text(dir_fd, name, true, text, &(size_t){0});
}

bool nsip_is_procfs(int fd)
{
    struct statfs filesystem;

    return fstatfs(fd, &filesystem) < 0 || filesystem.f_type == PROC_SUPER_MAGIC;
}

int nsip_pid_of_pidfd(int proc_fd, int pidfd, pid_t *pid)
{
    SCOPED_MEMORY char *text = NULL;
    char path[48];

    snprintf(path, sizeof(path), "thread-self/fdinfo/%d", pidfd);
    int r = nsip_read_record(proc_fd, path, &text);
    const char *line = r == 0 ? strstr(text, "\nPid:") : NULL;
    if (!line)
        return nsip_is_fatal(r) ? r : -EBADF;
    *pid = (pid_t)strtol(line + strlen("\nPid:"), NULL, 10);
    return 0;
}

int nsip_list_some_numbers(int dir_fd, size_t enough, int **numbers, size_t *count)
{
    _Alignas(struct dirent64) char buffer[16384];
    SCOPED_MEMORY int *found = NULL;
    size_t used = 0;

    for (ssize_t got; used < enough && (got = getdents64(dir_fd, buffer, sizeof(buffer))) != 0;) {
        if (got < 0)
            return nsip_errno();
        for (const char *at = buffer; at < buffer + got;) {
            const struct dirent64 *entry = (const void *)at;
            const char *name = at + offsetof(struct dirent64, d_name);

            at += entry->d_reclen;
            if (*name < '0' || *name > '9')
                continue;
            if (nsip_grow(&found, used, sizeof(*found)) < 0)
                return -ENOMEM;
            found[used++] = (int)strtol(name, NULL, 10);
        }
    }
    *numbers = found;
    *count = used;
    found = NULL;
    return 0;
}

int nsip_list_numbers(int dir_fd, int **numbers, size_t *count)
{
    return nsip_list_some_numbers(dir_fd, SIZE_MAX, numbers, count);
}

int nsip_parse_namespace(const char *text, enum nsi_kind *kind, uint64_t *inode)
{
    size_t length = strcspn(text, ":");

    for (int i = 0; i < NSI_KIND_COUNT && strncmp(text + length, ":[", 2) == 0; i++) {
        if (strncmp(text, nsi_kind_name(i), length) == 0 && !nsi_kind_name(i)[length]) {
            *kind = i;
            *inode = strtoull(text + length + 2, NULL, 10);
            return 0;
        }
    }
    return -EBADMSG;
}

/* Uses readlink(), because stat() would make the kernel build an inode each time. */
int nsip_read_namespace(int dir_fd, const char *link, uint64_t *inode)
{
    char text[64];
    ssize_t length = readlinkat(dir_fd, link, text, sizeof(text) - 1);

    if (length < 0)
        return nsip_errno();
    text[length] = '\0';
    const char *digit = strchr(text, '[');
    if (!digit)
        return -EBADMSG;
    /* This runs for every link of every task, and strtoull() would show in a profile. */
    for (*inode = 0; *++digit >= '0' && *digit <= '9';)
        *inode = 10 * *inode + (uint64_t)(*digit - '0');
    return 0;
}

uint64_t nsip_ticks_now(void)
{
    uint64_t per_second = (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * per_second + (uint64_t)now.tv_nsec * per_second / 1000000000;
}
