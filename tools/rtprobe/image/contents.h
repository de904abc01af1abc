/* Says what a file is, when it was given as an image but is none. */
#pragma once

#include <stddef.h>

#include "common/error.h"

/* Enough to reach the superblock of every filesystem that is recognised. */
#define CONTENTS_HEAD_BYTES (68 << 10)

struct file_head {
    unsigned char bytes[CONTENTS_HEAD_BYTES];
    size_t length;
};

/* Such as "an ext2, ext3 or ext4 filesystem image". NULL for an archive that we read, or unknown.
 */
const char *contents_foreign_kind(const struct file_head *head);

/*
 * Fails if the unpacked archive cannot be meant as a root filesystem: it is empty, or only wraps
 * another archive, a disk image or a directory that is the real root.
 */
int contents_check_root(int dir_fd, const struct file_head *head, struct error *err);
