/* Declarations that the files of the oci driver share. */
#pragma once

#include "common/cgroup_members.h"
#include "driver/known_runtimes.h"
#include "driver/local.h"
#include "host/mounts.h"

struct oci_target {
    char *path;
    const struct known_runtime *known;
    const struct strings *flags; /* the runtime flags that the user gave */
    char *state_root;
    /* Whether `create` has ever left a container inside, or outside, the cgroups that we made. */
    bool seen_inside, seen_outside;
};

struct oci_container {
    struct oci_target *runtime;
    struct local local;
    char *id; /* the container's ID as the runtime gets it, which may be padded */
    char *bundle;
    struct held_mount root_view, bundle_view; /* the overlays of a user's program */
    json_object *process; /* from its config.json; an exec gets the same, but for the arguments */
    /* The processes that we inherited when `create` exited: init, and helpers such as a gofer. */
    struct member *orphans;
    size_t orphan_count;
    int events_fd; /* an epoll set of the orphans, and of the runtime call in progress */
    bool may_exist;
};

static inline const struct oci_target *oci_runtime_of(const struct container *container)
{
    return ((const struct oci_container *)container->data)->runtime;
}

static inline const char *oci_id_of(const struct container *container)
{
    return ((const struct oci_container *)container->data)->id;
}

/* oci_target.c */
void oci_discover(struct strings *found);
char *oci_version(const char *runtime);
int oci_open(struct target *target, struct error *err);
void oci_close(struct target *target);

/* Prepares a runtime that has its own network stack to join `spec.netns_path`. */
int oci_prepare_network(struct container *container, struct workspace *workspace,
                        struct error *err);

/* Appends the runtime's path and global flags, which come before the subcommand. */
void oci_command(const struct container *container, struct strings *argv);

/* oci_affinity.c: call it after each operation that succeeded. */
void oci_keep_affinity(struct container *container, enum op op);

/* oci_cgroup.c: sets the container's `cgroup` and `bill`, after `create` and after `run`. */
int oci_locate(struct container *container, struct error *err);
void oci_locate_after_run(struct container *container);

/* oci_verify.c: checks that a call that exited with 0 had its effect. */
int oci_adopt(struct container *container, struct error *err);
int oci_verify_paused(const struct container *container, bool paused, struct error *err);
int oci_verify_deleted(const struct container *container, struct error *err);
