/*
 * Helpers for reading procfs. Names shared between the library's files start with nsip_
 * ("private").
 */
#pragma once

#include <errno.h>
#include <nsinspect.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline void nsip_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
#define SCOPED_FD __attribute__((cleanup(nsip_close)))

static inline void nsip_free(void *pointer)
{
    free(*(void **)pointer);
}
#define SCOPED_MEMORY __attribute__((cleanup(nsip_free)))

static inline void nsip_mounts_free(struct nsi_mounts **mounts)
{
    nsi_mounts_free(*mounts);
}
#define SCOPED_MOUNTS __attribute__((cleanup(nsip_mounts_free)))

static inline void nsip_snapshot_free(struct nsi_snapshot **snapshot)
{
    nsi_snapshot_free(*snapshot);
}
#define SCOPED_SNAPSHOT __attribute__((cleanup(nsip_snapshot_free)))

/* Returns -errno, but maps ENOENT to -ESRCH (task gone) and EPERM to -EACCES (denied). */
static inline int nsip_errno(void)
{
    int negated = errno == ENOENT ? -ESRCH : errno == EPERM ? -EACCES : -errno;

    return negated < 0 ? negated : -EIO;
}

/* Whether an error must stop the scan. -ESRCH and -EACCES affect only one task, so they do not. */
static inline bool nsip_is_fatal(int r)
{
    return r < 0 && r != -ESRCH && r != -EACCES;
}

/*
 * Makes room for one more item in `*(T **)array`, which holds `count` items. The capacity is
 * derived from `count`, so only this function may allocate the array.
 */
int nsip_grow(void *array, size_t count, size_t size);

/* Copies a caller's struct, which starts with its size, over the defaults in `ours`. */
int nsip_copy_sized(void *ours, size_t our_size, const void *theirs);

static inline void nsip_clear_failure(struct nsi_failure *failure)
{
    if (failure)
        *failure->path = '\0';
}

/* Whether `path` is `top` or is below it. */
static inline bool nsip_path_is_within(const char *path, const char *top)
{
    size_t length = strlen(top);

    return strncmp(path, top, length) == 0 && (path[length] == '/' || !path[length]);
}

/* Whether a line of /proc/PID/cgroup is for a v1 hierarchy that has a controller. */
static inline bool nsip_names_controller(const char *controllers)
{
    return *controllers && strncmp(controllers, "name=", 5) != 0;
}

/* Writes "PID" or "PID/task/TID" without a NUL, and returns its end. snprintf() is much slower. */
char *nsip_put_task_dir(char *to, pid_t pid, pid_t tid);

/* Reads a whole file. The caller frees `*text`. */
int nsip_read_file(int dir_fd, const char *name, char **text);
/* Like nsip_read_file(), for a file that may contain NULs. One more follows its `*length` bytes. */
int nsip_read_bytes(int dir_fd, const char *name, char **bytes, size_t *length);

/*
 * Like nsip_read_file(), for a file that the kernel formats in one piece, such as /proc/PID/stat. A
 * short read() then marks the end of the file.
 */
int nsip_read_record(int dir_fd, const char *name, char **text);

/*
 * Whether the procfs at `proc_fd` belongs to the caller's PID namespace, so that system calls
 * accept its PIDs.
 */
bool nsip_procfs_is_ours(int proc_fd);
/* False for an ordinary directory that stands in for procfs, such as a tree of test fixtures. */
bool nsip_is_procfs(int fd);
/*
 * Gives the PID that a pidfd's process has in this procfs, or -1 if the process is gone. Fails with
 * -EBADF if `pidfd` is not a pidfd.
 */
int nsip_pid_of_pidfd(int proc_fd, int pidfd, pid_t *pid);
/*
 * Asks the kernel whether `pid` is in the PID namespace of `viewer` or below it. That needs no
 * access to `pid`. Returns 1, 0 or a negative errno, which is -ENOTTY before Linux 6.11.
 */
int nsip_ask_if_visible(int proc_fd, pid_t viewer, pid_t pid);

/* Lists the directory's numeric entries. The caller frees `*numbers`. */
int nsip_list_numbers(int dir_fd, int **numbers, size_t *count);
/*
 * Like nsip_list_numbers(), but may stop after `enough` entries. The next call on `dir_fd`
 * continues from there.
 */
int nsip_list_some_numbers(int dir_fd, size_t enough, int **numbers, size_t *count);

/* Parses text such as "net:[4026531833]". */
int nsip_parse_namespace(const char *text, enum nsi_kind *kind, uint64_t *inode);
int nsip_read_namespace(int dir_fd, const char *link, uint64_t *inode);
/* Returns a path below /proc/PID, such as "ns/net". */
const char *nsip_kind_link(enum nsi_kind kind);
int nsip_kind_clone_flag(enum nsi_kind kind);

/* Each parses one /proc file into the matching fields of `*task`, or returns -EBADMSG. */
int nsip_parse_stat(const char *text, struct nsi_task *task);
int nsip_parse_status(const char *text, struct nsi_task *task);
int nsip_parse_cgroups(const char *text, struct nsi_task *task);
/* Stores up to `room` of the numbers on the line, and counts them all. */
size_t nsip_parse_ids(const char *line, uint32_t *ids, size_t room);
bool nsip_same_cgroups(const struct nsi_task *a, const struct nsi_task *b);

/*
 * A task's directory in procfs, or its `ns` subdirectory. The kernel revalidates every component of
 * every path, so it is cheaper to read many namespace links from the subdirectory.
 */
struct task_dir {
    int fd;
    bool is_ns;
    /* Not in a real procfs, so a missing file does not mean that the task is gone. */
    bool is_fixture;
    /* If not NULL, nsip_task_read() stores here the name of the file that it fails on. */
    const char **failed_file;
};

/* Converts a path relative to /proc/PID/ns, such as "../stat", to one relative to `dir`. */
static inline const char *nsip_path(struct task_dir dir, const char *from_ns)
{
    return dir.is_ns ? from_ns : from_ns + 3;
}

static inline void nsip_dir_close(const struct task_dir *dir)
{
    nsip_close(&dir->fd);
}
#define SCOPED_DIR __attribute__((cleanup(nsip_dir_close)))

/*
 * Reads the requested /proc fields and namespace types (`kinds`) that are not yet loaded into
 * `*task`. On -EACCES, those that could be read are still filled in.
 */
int nsip_task_read(struct task_dir dir, struct nsi_task *task, unsigned fields, unsigned kinds);
void nsip_task_clear(struct nsi_task *task);
/* Opens the task's /proc directory, never its `ns`. Returns a descriptor or a negative errno. */
int nsip_task_dir_open(int proc_fd, pid_t pid, pid_t tid);

/* The same for its `ns` subdirectory. */
int nsip_ns_dir_open(int proc_fd, pid_t pid, pid_t tid);

/* The time since boot, in the unit of `start_ticks`. */
uint64_t nsip_ticks_now(void);
