/* Reading procfs. Names shared between the library's files start with nsip_, for "private". */
#pragma once

#include <errno.h>
#include <nsinspect.h>
#include <stdlib.h>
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

/* errno, negated, with one spelling each for "gone" (-ESRCH) and "denied" (-EACCES). */
static inline int nsip_errno(void)
{
    int negated = errno == ENOENT ? -ESRCH : errno == EPERM ? -EACCES : -errno;

    return negated < 0 ? negated : -EIO;
}

/* Whether a scan must stop, as opposed to going on without that task. */
static inline bool nsip_is_fatal(int r)
{
    return r < 0 && r != -ESRCH && r != -EACCES;
}

/* Makes room for one more in `*(T **)array`, which holds `count` and only this has sized. */
int nsip_grow(void *array, size_t count, size_t size);

/* Copies a caller's struct, which starts with its size, over the defaults in `ours`. */
int nsip_copy_sized(void *ours, size_t our_size, const void *theirs);

/* A whole file, as a new string. */
int nsip_read_file(int dir_fd, const char *name, char **text);

/* The same for a file that the kernel makes in one piece, where a short read is the last. */
int nsip_read_record(int dir_fd, const char *name, char **text);

/* Whether that procfs numbers processes as the caller's system calls do. */
bool nsip_procfs_is_ours(int proc_fd);

/* The entries of a directory that are numbers, as a new array. */
int nsip_list_numbers(int dir_fd, int **numbers, size_t *count);
/* The same, but it may stop once it has `enough`. The next call then goes on from there. */
int nsip_list_some_numbers(int dir_fd, size_t enough, int **numbers, size_t *count);

/* "net:[4026531833]" */
int nsip_parse_namespace(const char *text, enum nsi_kind *kind, uint64_t *inode);
int nsip_read_namespace(int dir_fd, const char *link, uint64_t *inode);
int nsip_kind_clone_flag(enum nsi_kind kind);

/* Each fills its part of the task, or returns -EBADMSG. */
int nsip_parse_stat(const char *text, struct nsi_task *task);
int nsip_parse_status(const char *text, struct nsi_task *task);
int nsip_parse_cgroups(const char *text, struct nsi_task *task);

/*
 * A task's directory in procfs, or else the directory `ns` in it. The kernel validates each part of
 * each path anew, so the second is the cheaper place to read many links from.
 */
struct task_dir {
    int fd;
    bool is_ns;
};

/* The path to a file from that directory, given the path from `ns`, such as "../stat". */
static inline const char *nsip_path(struct task_dir dir, const char *from_ns)
{
    return dir.is_ns ? from_ns : from_ns + 3;
}

static inline void nsip_dir_close(const struct task_dir *dir)
{
    nsip_close(&dir->fd);
}
#define SCOPED_DIR __attribute__((cleanup(nsip_dir_close)))

/* Whichever suits reading the links of `kinds`. On failure, `fd` is a negative errno. */
struct task_dir nsip_dir_open(int proc_fd, pid_t pid, pid_t tid, unsigned kinds);

/* Reads what the task lacks of these. After -EACCES, the rest has still been read. */
int nsip_task_read(struct task_dir dir, struct nsi_task *task, unsigned fields, unsigned kinds);
void nsip_task_clear(struct nsi_task *task);
/* Always the task's own directory. */
int nsip_task_dir_open(int proc_fd, pid_t pid, pid_t tid);

/* The time since boot, in the unit of `start_ticks`. */
uint64_t nsip_ticks_now(void);
