/* All that one run makes on the host lives under these, and goes when the sandbox is closed. */
#pragma once

#include "common/cgroup.h"
#include "host/journal.h"

struct workspace {
    char name[32];   /* "rtprobe-" and 12 random digits; starts the name of all that we make */
    char *work_dir;  /* on disk */
    char *state_dir; /* under /run: runtimes' state, sockets */
    char *rootfs;
    bool rootless;
    /* Root has a mount namespace of its own from here on, so its mounts never reach the host. */
    bool private_mounts;
    struct cgroup_layout layout;
    char *cgroup; /* NULL if we may make none */
    char *no_cgroup_why;
    struct journal journal;
    unsigned next_serial;
    size_t live_containers;
};

/* First undoes what dead runs left. Call sandbox_close() whether or not it succeeds. */
int workspace_open(struct workspace *workspace, struct error *err);
/* Gives a rootless run private mounts too, inside a user namespace. */
int workspace_own_mounts(struct workspace *workspace, struct error *err);
int workspace_close(struct workspace *workspace, struct error *err);
