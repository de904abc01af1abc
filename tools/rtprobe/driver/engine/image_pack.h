/* Our root filesystem in the forms that engines take. Each has the label IMAGE_LABEL=`owner`. */
#pragma once

#include "common/error.h"

#define IMAGE_LABEL "io.rtprobe.owner"

/* As `docker save` writes it. Its command waits for ever, so that it can hold a pod too. */
int image_pack(const char *rootfs, const char *name, const char *owner, const char *archive,
               struct error *err);

/* A build context whose Dockerfile copies the root filesystem into an empty image. */
int image_pack_context(const char *rootfs, const char *owner, const char *archive,
                       struct error *err);
