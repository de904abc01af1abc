/* The directories, cgroup and mount namespace of one run. Closing the workspace removes them. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "common/cgroup.h"
#include "host/journal.h"

/* What rtprobe had when it was started, and has since changed. A user's command gets it back. */
struct inheritance {
    int mounts_fd; /* the mount namespace; set only with `private_mounts` */
    mode_t umask;
    struct rlimit open_files;
    struct strings environment;
};

struct workspace {
    char name[32];   /* "rtprobe-" and 12 hex digits: the prefix of every name that we create */
    char *work_dir;  /* on disk */
    char *state_dir; /* under /run: runtimes' state, sockets */
    char *rootfs;
    bool rootless;
    /*
     * Whether we have our own mount namespace, which keeps our mounts off the host. Always true for
     * root.
     */
    bool private_mounts;
    struct inheritance inherited;
    struct cgroup_layout layout;
    char *cgroup; /* NULL if we are not allowed to create one */
    char *no_cgroup_why;
    struct systemd *systemd; /* NULL unless the run has slices: see host/slices.h */
    bool has_weight;         /* `cgroup` has been given the highest CPU weight */
    bool is_real_time;       /* our own thread has been made real-time */
    struct journal journal;
    unsigned next_serial;
    size_t live_containers;
};

/* First cleans up after killed runs. Call workspace_close() whether or not it succeeds. */
int workspace_open(struct workspace *workspace, struct error *err);
/* Gives a rootless run private mounts too, inside a user namespace. */
int workspace_own_mounts(struct workspace *workspace, struct error *err);
int workspace_close(struct workspace *workspace, struct error *err);

/*
 * Part of workspace_open(). Creates the run's cgroup under $RTPROBE_CGROUP_PARENT, if that is set.
 * Otherwise root creates it at the top of the hierarchy, and other users in the subtree delegated
 * to them. A rootless run succeeds even if it cannot create one.
 */
int run_cgroup_make(struct workspace *workspace, struct error *err);
