/*
 * A throw-away engine with one runtime. It has mount and network namespaces of its own, keeps its
 * data in the sandbox and lives in the sandbox's cgroup, so the journal needs no entry for it.
 */
#pragma once

#include "driver/engine/subreaper.h"

enum daemon_kind {
    DAEMON_DOCKER,
    DAEMON_PODMAN,
    DAEMON_CONTAINERD,
    DAEMON_CRI
};

struct daemon_spec {
    enum daemon_kind kind;
    const char *name; /* unique in the sandbox */
    const char *runtime_name;
    const char *runtime_path; /* an OCI runtime, or NULL for */
    const char *shim;         /* a containerd shim */
    const struct strings *flags;
    const char *pod_image;
    const char *cpus; /* to pin it to, or NULL */
};

struct daemon {
    struct subreaper subreaper;
    char *socket;
    char *dir;
    struct container_cgroups cgroups; /* its containers go under `cgroups.container` */
};

/* Returns once the socket is there. Call daemon_stop() on a zeroed `daemon` or after any outcome.
 */
int daemon_start(struct daemon *daemon, const struct workspace *workspace,
                 const struct daemon_spec *spec, struct error *err);

/* Kills it and its containers. */
void daemon_stop(struct daemon *daemon);
