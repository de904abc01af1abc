/* The parts of the driver for runtimes with the OCI command line. */
#pragma once

#include "common/cgroup_members.h"
#include "driver/known_runtimes.h"
#include "driver/local.h"

struct oci_target {
    char *path;
    const struct known_runtime *known;
    const struct strings *flags; /* the user's */
    char *state_root;
    /* Whether `create` has ever left a container inside, or outside, the cgroups that we made. */
    bool seen_inside, seen_outside;
};

struct oci_container {
    struct oci_target *runtime;
    struct local local;
    char *bundle;
    /* What fell to us when `create` exited: init, and helpers such as a file server. */
    struct member *orphans;
    size_t orphan_count;
    int events_fd; /* an epoll set of those, and of the call in hand */
    bool may_exist;
};

static inline const struct oci_target *oci_runtime_of(const struct container *container)
{
    return ((const struct oci_container *)container->data)->runtime;
}

/* oci_target.c: finding a runtime, and all that we know of particular ones. */
void oci_discover(struct strings *found);
char *oci_version(const char *runtime);
int oci_open(struct target *target, struct error *err);
void oci_close(struct target *target);

/* What a runtime needs before it can join `spec.netns_path`. */
int oci_prepare_network(struct container *container, struct workspace *workspace,
                        struct error *err);

/* The command line up to the verb. */
void oci_command(const struct container *container, struct strings *argv);

/* oci_cgroup.c: sets the container's `cgroup` and `bill`, after `create` and after `run`. */
int oci_locate(struct container *container, struct error *err);
void oci_locate_after_run(struct container *container);

/* oci_verify.c: whether a call that exited with 0 did its job. */
int oci_adopt(struct container *container, struct error *err);
int oci_verify_paused(const struct container *container, bool paused, struct error *err);
int oci_verify_deleted(const struct container *container, struct error *err);
