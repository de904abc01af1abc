/* Adds what `rtprobe shell` needs to the root filesystem: a shell, utilities and resolv.conf. */
#pragma once

#include "common/error.h"

#define USERLAND_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/rtprobe"

/*
 * userland_add_shell() installs the host's busybox as /rtprobe/sh. userland_add_applets() links all
 * its applets in /bin.
 */
int userland_add_shell(const char *rootfs, struct error *err);
int userland_add_applets(const char *rootfs, struct error *err);

/* Copies the host's resolv.conf without its loopback and IPv6 servers, which are unreachable. */
int userland_add_resolver(const char *rootfs, const char *scratch_dir, struct error *err);

/* Looks a command up in USERLAND_PATH. Fails with -ENOENT, or -EACCES if it is not executable. */
int userland_find(const char *rootfs, const char *name, char **path, struct error *err);
