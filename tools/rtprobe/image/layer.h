/*
 * Unpacking a tar that nobody vouches for. The kernel resolves every path with `root_fd` as its
 * root, so no link leads out. Devices, extended attributes and set-ID bits are left out.
 */
#pragma once

#include "common/error.h"

/* Reads once, from where `archive_fd` stands. Whiteouts are dropped. */
int layer_extract(int archive_fd, int root_fd, struct error *err);

/* Applies the whiteouts to what is there, and then extracts. `archive_fd` is a file. */
int layer_apply(int archive_fd, int root_fd, struct error *err);

/* As openat(), with `root_fd` as the root. */
int layer_open_inside(int root_fd, const char *path, int flags);

/* "./a//b/../c/" gives "a/c" and the root gives "". NULL if it climbs above the root. The caller
 * frees it. */
char *layer_clean_path(const char *path);
