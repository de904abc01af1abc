/* The host's sensitive directories and engines' sockets, and where on the host a mount comes from.
 */
#pragma once

#include "check/inspection.h"

enum sensitive_kind {
    SENSITIVE_ROOT,   /* itself only */
    SENSITIVE_TREE,   /* and all below it */
    SENSITIVE_LISTED, /* as a tree, from the policy: nothing below it is excused */
    SENSITIVE_SOCKET,
};

struct sensitive_path {
    char *path; /* without links */
    enum sensitive_kind kind;
    dev_t device; /* as mountinfo has it; 0 if it does not exist */
};

struct sensitive_paths {
    struct sensitive_path *items;
    size_t count;
    const struct nsi_mounts *ours;
    struct nsi_mounts *inits; /* PID 1's, if they are not ours; or NULL */
};

void sensitive_paths_read(struct sensitive_paths *sensitive, struct inspection *inspection,
                          const struct strings *listed, bool init_differs);
void sensitive_paths_clear(struct sensitive_paths *sensitive);

/* Every path at which the host sees the mounted directory, or a part of it. */
void mount_find_host_paths(const struct sensitive_paths *sensitive, const struct nsi_mount *mount,
                           struct strings *paths);

/* Whether a file has the name that an engine gives its socket. */
bool is_engine_socket_name(const char *path);
