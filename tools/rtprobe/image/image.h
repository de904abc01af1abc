/* Unpacks the archive or directory given with --image into a root filesystem. */
#pragma once

#include <stdbool.h>

#include "util/json.h"

/* Whether `image` is a local path, rather than a name for an engine to look up. */
bool image_is_file(const char *image);
/* Whether a directory is an OCI layout or an unpacked `docker save`, not a root filesystem. */
bool image_is_layout(int dir_fd);

/*
 * Fills the empty directory `rootfs` from a `docker save` archive, an OCI archive or layout, or a
 * tar of a root filesystem; each may be compressed. Uses ROOTFS.image as scratch space. Fails with
 * -EBADMSG if the image is invalid. Unless `config` is NULL, `*config` gets the image's
 * configuration, which the caller frees; a tar of a root filesystem has none.
 */
int image_unpack_with_config(const char *image, const char *rootfs, json_object **config,
                             struct error *err);

static inline int image_unpack(const char *image, const char *rootfs, struct error *err)
{
    return image_unpack_with_config(image, rootfs, NULL, err);
}

/* This machine's architecture as images name it, such as "amd64". */
const char *image_architecture(void);
