/* Recognises containers in a cgroup's path. This looks only at the text. */
#pragma once

#include "procfs.h"

#define MAX_NESTING 8 /* a container that is nested more deeply counts as part of this one */

/* A piece of a path, which does not end with a NUL. */
struct span {
    const char *text;
    size_t length;
};

/* A container that a path names. */
struct match {
    struct span id;  /* may have systemd's \xNN escapes, if `escaped` */
    struct span pod; /* empty if there is none; may have "_" for "-" */
    size_t end;      /* the length of the path up to the end of the container's cgroup */
    enum nsi_engine engine;
    enum nsi_qos qos;
    enum nsi_certainty certainty;
    uid_t owner_uid;
    bool escaped;
    bool ambiguous; /* the path also fits something that is no container */
    /* A process with this path that is in the host's PID namespace is not in the container. */
    bool may_be_monitor;
};

struct matches {
    struct match items[MAX_NESTING]; /* outermost first */
    size_t count;
};

/*
 * `certainty` is that of a container directly below the first `trusted_length` bytes of the path.
 * Nothing in those bytes lowers it.
 */
void nsip_match_path(const char *path, size_t trusted_length, enum nsi_certainty certainty,
                     struct matches *matches);
