/*
 * Lists the host's sensitive directories and sockets, and finds a mount's paths on the host.
 */
#pragma once

#include "check/audit/listeners.h"
#include "check/audit/trusted_paths.h"

enum sensitive_kind {
    SENSITIVE_ROOT,    /* the root directory, but not the paths below it */
    SENSITIVE_TREE,    /* a directory and everything below it */
    SENSITIVE_LISTED,  /* a tree listed in the policy; no exceptions apply below it */
    SENSITIVE_TRUSTED, /* a row of trusted_paths.c; it matters whether the mount is writable */
    SENSITIVE_ENGINE_SOCKET,
    SENSITIVE_SYSTEM_SOCKET, /* of systemd or D-Bus, which start programs on request */
    SENSITIVE_OTHER_SOCKET,  /* sensitive only if an engine or a process of root listens on it */
};

static inline bool is_socket_kind(enum sensitive_kind kind)
{
    return kind >= SENSITIVE_ENGINE_SOCKET;
}

struct sensitive_path {
    char *path; /* with links resolved */
    enum sensitive_kind kind;
    dev_t device;                       /* as in mountinfo; 0 if unknown */
    const struct listener *listener;    /* for SENSITIVE_OTHER_SOCKET */
    const struct trusted_path *trusted; /* for SENSITIVE_TRUSTED */
};

struct sensitive_paths {
    struct sensitive_path *items;
    size_t count;
    struct listeners *listeners;
    const struct nsi_mounts *ours;
    struct nsi_mounts *inits; /* PID 1's mounts if they differ from `ours`, else NULL */
};

void sensitive_paths_read(struct sensitive_paths *sensitive, struct inspection *inspection,
                          const struct strings *listed, bool init_differs);
void sensitive_paths_clear(struct sensitive_paths *sensitive);

/*
 * Lists every host path that shows the mounted directory, or a part of it. Returns how many of the
 * first paths a write to the mount can change. The rest are an overlay's lower layers.
 */
size_t mount_find_host_paths(const struct sensitive_paths *sensitive, const struct nsi_mount *mount,
                             struct strings *paths);

/* Whether the file has the same name as an engine's socket. */
bool is_engine_socket_name(const char *path);
