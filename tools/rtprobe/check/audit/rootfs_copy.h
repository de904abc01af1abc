/* A copy of a root filesystem that another program can safely walk. */
#pragma once

#include "common/alloc.h"
#include "common/error.h"

/*
 * Copies the directories, regular files and links of one mount into the new directory `copy`. Links
 * are rewritten to stay inside it. The paths of files over 1 GiB, left out, are added to `skipped`.
 */
int rootfs_copy(int root_fd, const char *copy, struct strings *skipped, struct error *err);

/* The relative target for a link in `directory` ("" is the root) to `target`. The caller frees it.
 */
char *rootfs_copy_link_target(const char *dir, const char *target);
