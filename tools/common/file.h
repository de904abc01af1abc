/* Reads, writes, creates and removes whole files and directory trees. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "common/error.h"

/* Closes `*fd` if it is open and sets it to -1. Keeps errno. */
void fd_close(int *fd);
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Returns the descriptor and sets `*fd` to -1, so that AUTO_CLOSE leaves it open. */
static inline int fd_take(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* Raises the soft limit on open files. Returns `wanted`, or the limit reached if that is less. */
uint64_t fd_allow(uint64_t wanted);

/*
 * Waits for poll() events on a pipe or terminal; `fd` may be -1, to pause briefly. The reads and
 * writes below wait only through this. By default it waits forever. A program that catches signals
 * or has a time limit installs a function that gives up with -ECANCELED or -ETIMEDOUT.
 */
int fd_wait(int fd, short events, uint64_t waited_ns);
void fd_wait_install(int (*wait)(int fd, short events, uint64_t waited_ns));
#define FD_PAUSE_MS 20

/* Describes a negative errno from a read or write, including the two from fd_wait(). */
const char *fd_strerror(int code);

/*
 * read() for a descriptor opened with O_NONBLOCK, which keeps the opening of a FIFO from blocking.
 * Returns the count, 0 at the end, or a negative errno.
 */
ssize_t fd_read(int fd, void *bytes, size_t length);

int fd_write_all(int fd, const void *bytes, size_t length);

/* Reads into a string that the caller frees; -EFBIG past `limit`. `length` may be NULL. */
int fd_read_all(int fd, size_t limit, char **text, size_t *length);
int file_read(const char *path, size_t limit, char **text, size_t *length, struct error *err);

/*
 * openat() that resolves ".." and links, also absolute ones, as if `root_fd` were the root.
 * `resolve` has further RESOLVE_ flags of openat2(). Returns a close-on-exec fd, or -1 and errno.
 */
int open_in_root(int root_fd, const char *path, int flags, mode_t mode, uint64_t resolve);

/* Creates or truncates. Only for kernel settings and scratch files; see file_save(). */
int file_write(const char *path, const char *text, struct error *err);

/*
 * Every file that we write for the user goes through this. Afterwards the file holds all the bytes,
 * or, on an error, is as it was. An existing file keeps its mode and owner, and a symlink keeps
 * pointing to it. /dev/stdout, a FIFO or a device is written to, and never replaced.
 */
int file_save(const char *path, const void *bytes, size_t length, struct error *err);

/* As file_save(), but the new file is under flock() from the moment that it has the name. */
int file_save_locked(const char *path, const void *bytes, size_t length, int *locked_fd,
                     struct error *err);

/* Fails now if file_save() is bound to fail later. Leaves nothing behind, and opens no FIFO. */
int file_check_savable(const char *path, struct error *err);

/*
 * Collects text in memory, for code that prints to a stream:
 *
 *     AUTO_DRAFT struct draft draft = {0};
 *     write_report(report, draft_open(&draft));
 *     return draft_save(&draft, path, err);
 */
struct draft {
    FILE *out;
    char *bytes;
    size_t length;
};

FILE *draft_open(struct draft *draft);
int draft_save(struct draft *draft, const char *path, struct error *err);
void draft_clear(struct draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_clear)))

/* Creates `path` and its missing parents. */
int directory_make(const char *path, mode_t mode, struct error *err);

/*
 * Removes a file or a tree. Follows no link and enters no mount, but unmounts a namespace that is
 * mounted on a file. A missing path is no error.
 */
int tree_remove(const char *path, struct error *err);
