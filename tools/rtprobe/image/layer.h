/*
 * Unpacks an untrusted tar archive. The kernel resolves every path with `root_fd` as its root, so
 * no symlink can escape. Devices, extended attributes and set-ID bits are left out.
 */
#pragma once

#include "image/contents.h"

/*
 * Reads the archive once, from the current offset; it may be a pipe, opened with O_NONBLOCK.
 * Whiteouts are dropped. `head` gets the first bytes of the file.
 */
int layer_extract(int archive_fd, int root_fd, struct file_head *head, struct error *err);

/* Applies the whiteouts to the existing files, and then extracts. `archive_fd` must be seekable. */
int layer_apply(int archive_fd, int root_fd, struct error *err);

/* "./a//b/../c/" gives "a/c", "/" gives "", and "../a" gives NULL. The caller frees it. */
char *layer_clean_path(const char *path);
