/* The root filesystem that every target gets. It may already hold an image: links stay inside. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

#define ROOTFS_BIN "/rtprobe"
#define ROOTFS_PAYLOAD ROOTFS_BIN "/payload"

/* Replaces ROOTFS_BIN, and adds the mount points, a few files of /etc, and the payload. */
int rootfs_populate(const char *rootfs, struct error *err);

/* One of our static executables, as ROOTFS_BIN/NAME. */
int rootfs_add_helper(const char *rootfs, const char *name, struct error *err);

/*
 * A program of the host, by name or path, as ROOTFS_BIN/BASENAME, with its libraries where the
 * host has them. If it is missing, the error names `package` (which may be NULL).
 */
int rootfs_add_program(const char *rootfs, const char *name, const char *package,
                       struct error *err);

/* `path` is as the container sees it. */
int rootfs_add_file(const char *rootfs, const char *source, const char *path, struct error *err);
int rootfs_add_directory(const char *rootfs, const char *path, struct error *err);

/* open() of a path inside; links stay inside too. -1 and errno. */
int rootfs_open(const char *rootfs, const char *path, int flags, mode_t mode);
