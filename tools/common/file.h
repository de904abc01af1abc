/* Reads, writes, creates and removes whole files and directory trees. */
#pragma once

#include <stddef.h>
#include <stdint.h>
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

int fd_write_all(int fd, const void *bytes, size_t length);

/* Reads into a string that the caller frees; -EFBIG past `limit`. `length` may be NULL. */
int fd_read_all(int fd, size_t limit, char **text, size_t *length);
int file_read(const char *path, size_t limit, char **text, size_t *length, struct error *err);

/*
 * openat() that resolves ".." and links, also absolute ones, as if `root_fd` were the root.
 * `resolve` has further RESOLVE_ flags of openat2(). Returns a close-on-exec fd, or -1 and errno.
 */
int open_in_root(int root_fd, const char *path, int flags, mode_t mode, uint64_t resolve);

/* Creates or truncates. */
int file_write(const char *path, const char *text, struct error *err);

/* Creates `path` and its missing parents. */
int directory_make(const char *path, mode_t mode, struct error *err);

/* Removes a file or a tree. Follows no link and enters no mount; a missing path is no error. */
int tree_remove(const char *path, struct error *err);
