/* A task's mount table. */
#ifndef NSINSPECT_MOUNT_H
#define NSINSPECT_MOUNT_H

#include <nsinspect/base.h>

/* Owned by its table; later releases add fields at the end. Escapes such as \040 are decoded. */
struct nsi_mount {
    uint64_t id, parent_id;
    dev_t device;
    const char *root;        /* the directory of the filesystem that is mounted */
    const char *path;        /* where, from the task's root */
    const char *options;     /* of the mount: "rw,nosuid" */
    const char *propagation; /* "shared:1 master:2", or "" */
    const char *type;
    const char *source;        /* may be "" */
    const char *super_options; /* of the filesystem; not decoded, as commas separate them */
    bool read_only;            /* the mount or the filesystem */
};

struct nsi_mounts;

/* `task_fd` is a task's directory in procfs, as from nsi_task_open(), or -1 for the caller. */
NSI_API int nsi_mounts_read(int task_fd, struct nsi_mounts **mounts);
/* From the text of a mountinfo file; -EBADMSG if it is not one. */
NSI_API int nsi_mounts_parse(const char *text, struct nsi_mounts **mounts);
NSI_API void nsi_mounts_free(struct nsi_mounts *mounts);

/* In the kernel's order. NULL past the end. */
NSI_API const struct nsi_mount *nsi_mounts_get(const struct nsi_mounts *mounts, size_t index);
NSI_API size_t nsi_mounts_count(const struct nsi_mounts *mounts);
NSI_API const struct nsi_mount *nsi_mounts_find(const struct nsi_mounts *mounts, uint64_t id);

#endif
