/* Mounts in a run's own mount namespace. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Both create the mount point. */
int mount_tmpfs(const char *path, uint64_t size_bytes, struct error *err);
/* A writable view of `lower` at `path`, whose changes go to memory. */
int mount_overlay(const char *lower, const char *path, struct error *err);

/* Detaches whatever is mounted at or below one of our directories. NULL does nothing. */
void mounts_detach_below(const char *dir);
