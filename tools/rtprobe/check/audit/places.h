/* The host's sensitive directories and engines' sockets, and where on the host a mount comes from.
 */
#pragma once

#include "check/inspection.h"

enum place_kind {
    PLACE_ROOT,   /* itself only */
    PLACE_TREE,   /* and all below it */
    PLACE_LISTED, /* as a tree, from the policy: nothing below it is excused */
    PLACE_SOCKET,
};

struct place {
    char *path; /* without links */
    enum place_kind kind;
    dev_t device; /* as mountinfo has it; 0 if it does not exist */
};

struct places {
    struct place *items;
    size_t count;
    const struct nsi_mounts *ours;
    struct nsi_mounts *inits; /* PID 1's, if they are not ours; or NULL */
};

void places_read(struct places *places, struct inspection *inspection, const struct strings *listed,
                 bool init_differs);
void places_clear(struct places *places);

/* Every path at which the host sees the mounted directory, or a part of it. */
void places_trace(const struct places *places, const struct nsi_mount *mount,
                  struct strings *paths);

/* Whether a file has the name that an engine gives its socket. */
bool is_engine_socket_name(const char *path);
