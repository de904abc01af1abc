/* containerd's images, snapshots and namespaces. */
#pragma once

#include "driver/engine/engine.h"

#define CTRD(method) "/containerd.services." method
#define SNAPSHOTTER "overlayfs"

/* Imports a `docker save` archive into that containerd namespace, by running ctr. */
int store_import(const struct engine *engine, const char *namespace, const char *archive,
                 struct error *err);

/* Makes our namespace and puts the image in it. */
int store_get_image(struct call *call, const char *archive, struct error *err);

/* Removes our namespace and its contents. Its containers must already be gone. */
engine_step store_sweep;
