/*
 * Fills the root filesystem that all targets share. It may hold an untrusted image, so symlinks are
 * resolved inside it.
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"

#define ROOTFS_BIN "/rtprobe"
#define ROOTFS_PAYLOAD ROOTFS_BIN "/payload"
/* Mount points for --vary. Elsewhere they could be made in a directory that a user has mounted. */
#define ROOTFS_MOUNTS ROOTFS_BIN "/mounts"
#define ROOTFS_MASKS ROOTFS_BIN "/masks" /* empty directories, for containers to mask */

/* Replaces ROOTFS_BIN, and adds the mount points, a few files of /etc, and the payload. */
int rootfs_populate(const char *rootfs, struct error *err);

/* Copies one of our static executables to ROOTFS_BIN/NAME. */
int rootfs_add_helper(const char *rootfs, const char *name, struct error *err);

/*
 * Copies a host program, given by name or path, to ROOTFS_BIN/BASENAME, and its libraries to the
 * paths that they have on the host. If it is missing, the error names `package` (which may be
 * NULL).
 */
int rootfs_add_program(const char *rootfs, const char *name, const char *package,
                       struct error *err);

/* `path` is as the container sees it. */
int rootfs_add_file(const char *rootfs, const char *source, const char *path, struct error *err);
int rootfs_add_directory(const char *rootfs, const char *path, struct error *err);

/* open() with `rootfs` as the root directory. Returns a descriptor, or -1 and errno. */
int rootfs_open(const char *rootfs, const char *path, int flags, mode_t mode);
