/* Finds the Unix sockets that the host's processes listen on. No connection is made. */
#pragma once

#include <pthread.h>

#include "check/inspection.h"

struct listener {
    uint64_t inode; /* of the socket, not of its file */
    char *path;     /* absolute, but it may contain links; NULL if it is not known */
    const struct nsi_task *engine, *root_daemon; /* a process that has it open, or NULL */
};

struct listeners {
    struct inspection *inspection;
    struct listener *items; /* sorted by inode */
    size_t count;

    pthread_mutex_t lock; /* guards the next three, and each `engine` and `root_daemon` */
    bool engines_read, daemons_read;
    bool incomplete; /* the descriptors of some process could not be read */
};

struct listeners *listeners_read(struct inspection *inspection);
void listeners_free(struct listeners *listeners);

/* Whether an engine listens on the socket. Thread-safe. */
bool listener_is_engine(struct listeners *listeners, const struct listener *listener);

/*
 * If a host process that runs as root listens on the socket, returns its name, and otherwise NULL.
 * Returns "" if some processes are unreadable and root owns the socket's file. Thread-safe. The
 * first call reads the descriptors of all root's processes, which is slow on a large host.
 */
const char *listener_root_daemon(struct listeners *listeners, const struct listener *listener);
