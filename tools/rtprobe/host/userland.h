/* What a person needs in the root filesystem, beyond what a measurement does. */
#pragma once

#include "common/error.h"

#define USERLAND_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/rtprobe"

/* The machine's busybox, as /rtprobe/sh and, for a root filesystem with no image, all of /bin. */
int userland_add_shell(const char *rootfs, struct error *err);
int userland_add_applets(const char *rootfs, struct error *err);

/* Gives it the machine's name servers, but for those on loopback, which it cannot reach. */
int userland_add_resolver(const char *rootfs, const char *scratch_dir, struct error *err);

/* The full path of a command inside, as a shell finds it: -ENOENT, or -EACCES if it cannot run. */
int userland_find(const char *rootfs, const char *name, char **path, struct error *err);
