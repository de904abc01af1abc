/* --image: from an archive to a root filesystem. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* Whether `image` stands for a file of ours, and not for a name that an engine looks up. */
bool image_is_file(const char *image);
/* Whether a directory is an OCI layout or an unpacked `docker save`, and so no root filesystem. */
bool image_is_layout(int dir_fd);

/*
 * Fills the empty directory `rootfs` from a `docker save` archive, an OCI archive or layout, or a
 * tar of a root filesystem; each may be compressed. Uses ROOTFS.image as scratch space. -EBADMSG if
 * the image is at fault.
 */
int image_unpack(const char *image, const char *rootfs, struct error *err);

/* This machine's, as images name it: "amd64". */
const char *image_architecture(void);
