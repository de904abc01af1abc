/* Copies a container's root filesystem, so that no symbolic link can lead Grype to a host file. */
#pragma once

#include "common/alloc.h"
#include "common/error.h"

/*
 * Copies the directories, regular files and links of one mount into the new directory `copy`. Links
 * are rewritten to stay inside the copy. Files over 1 GiB are left out, and added to `skipped`.
 */
int rootfs_copy(int root_fd, const char *copy, struct strings *skipped, struct error *err);

/*
 * Rewrites `target` as a relative path, for a link in `dir` ("" is the root). The caller frees it.
 */
char *rootfs_copy_link_target(const char *dir, const char *target);
