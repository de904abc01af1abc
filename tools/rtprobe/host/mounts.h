/* Mounts in a run's own mount namespace. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Both create the mount point. */
int mount_tmpfs(const char *path, uint64_t size_bytes, struct error *err);
/* A writable view of `lower` at `path`, whose changes go to memory. */
int mount_overlay(const char *lower, const char *path, struct error *err);

/* A mount that is kept in a descriptor, and is in the mount table only while it is needed. */
struct held_mount {
    char *path; /* NULL if there is no mount; the functions below then do nothing */
    int fd;
};

/* Keeps the top mount at `path`, and takes every mount there out of the table. */
int mount_hold(const char *path, struct held_mount *held, struct error *err);
/* Mounts it at its path again. This works once. */
int held_mount_attach(const struct held_mount *held, struct error *err);
/* This is quick, since the file system is freed only by held_mount_clear(). */
void held_mount_detach(const struct held_mount *held);
void held_mount_clear(struct held_mount *held);

/* Detaches whatever is mounted at or below one of our directories. NULL does nothing. */
void mounts_detach_below(const char *dir);
