/* A network namespace, held by a descriptor alone: it cannot outlive us and those who join it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

struct nl_msg;

/* Zeroed, it is closed. */
struct netns {
    struct nl_sock *netlink; /* talks to this namespace from wherever we are */
    int fd;
    char path[48]; /* for another process to join it by */
};

/* A new one, with loopback up and IPv6 off. */
int netns_create(struct netns *netns, struct error *err);

#define NETNS_OURS "/proc/self/ns/net"
int netns_open(struct netns *netns, const char *path, struct error *err);

void netns_close(struct netns *netns);
#define AUTO_NETNS __attribute__((cleanup(netns_close)))

/* Writes /proc/sys/net/NAME as that namespace sees it. */
int netns_set(const struct netns *netns, const char *name, const char *value, struct error *err);

/*
 * Covers /proc/sys/net/DIR of that namespace alone with an empty one, until the namespace goes.
 * Our mounts must be private.
 */
int netns_hide_settings(const struct netns *netns, const char *dir, struct error *err);

/* A non-blocking TCP socket in it. */
int netns_tcp_socket(const struct netns *netns, int *fd, struct error *err);

/* `header` is the fixed part that this type of message starts with. */
struct nl_msg *netns_new_request(int type, int flags, void *header, size_t size);

/* Takes each message of an answer. */
typedef int netns_reader(struct nl_msg *message, void *context);

/*
 * Sends the request, frees it and waits for the whole answer. `reader` may be NULL. The error holds
 * only the kernel's reason.
 */
int netns_request(const struct netns *netns, struct nl_msg *request, netns_reader *reader,
                  void *context, struct error *err);
