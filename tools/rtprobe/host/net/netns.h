/*
 * A network namespace that only a file descriptor keeps alive. It has no name or bind mount, so it
 * disappears when rtprobe and the processes that joined it have exited.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

/* A zeroed struct is a closed namespace. */
struct netns {
    struct nl_sock *netlink; /* configures this namespace, whichever one the caller is in */
    int fd;
    char path[48]; /* another process can open this path to join the namespace */
};

/* Creates a namespace with loopback up and IPv6 off. */
int netns_create(struct netns *netns, struct error *err);

#define NETNS_OURS "/proc/self/ns/net"
int netns_open(struct netns *netns, const char *path, struct error *err);

void netns_close(struct netns *netns);
#define AUTO_NETNS __attribute__((cleanup(netns_close)))

/* Writes /proc/sys/net/NAME as that namespace sees it. */
int netns_set(const struct netns *netns, const char *name, const char *value, struct error *err);

/*
 * Mounts an empty directory over /proc/sys/net/DIR, for this network namespace only. The mount
 * lasts as long as the namespace. The caller's mount namespace must be private.
 */
int netns_hide_settings(const struct netns *netns, const char *dir, struct error *err);

/* Creates a non-blocking TCP socket in the namespace. */
int netns_tcp_socket(const struct netns *netns, int *fd, struct error *err);

/*
 * Converts the result of a libnl request on `netns.netlink` into a negative errno, or 0. The error
 * message holds only the kernel's reason, so the caller should add which operation failed.
 */
int netlink_check(int result, struct error *err);
