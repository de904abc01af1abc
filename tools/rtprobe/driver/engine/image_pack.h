/* Packs our root filesystem into tar files for engines, with the label IMAGE_LABEL=`owner`. */
#pragma once

#include "common/error.h"

#define IMAGE_LABEL "io.rtprobe.owner"

/* Writes an image as `docker save` does. Its command never exits, so it can be a pod's sandbox. */
int image_pack(const char *rootfs, const char *name, const char *owner, const char *archive,
               struct error *err);

/* Writes a build context whose Dockerfile copies the root filesystem into an empty image. */
int image_pack_context(const char *rootfs, const char *owner, const char *archive,
                       struct error *err);
