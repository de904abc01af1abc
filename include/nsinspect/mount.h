/* Reads a task's mount table from /proc/PID/mountinfo. */
#ifndef NSINSPECT_MOUNT_H
#define NSINSPECT_MOUNT_H

#include <nsinspect/base.h>

/*
 * One mount, owned by its table. Escapes such as \040 are decoded. Later releases may add fields at
 * the end.
 */
struct nsi_mount {
    uint64_t id, parent_id;
    dev_t device;
    const char *root;        /* the directory within the filesystem that is mounted */
    const char *path;        /* the mount point, relative to the task's root */
    const char *options;     /* of the mount: "rw,nosuid" */
    const char *propagation; /* "shared:1 master:2", or "" */
    const char *type;
    const char *source;        /* may be "" */
    const char *super_options; /* of the filesystem; still escaped, to keep commas unambiguous */
    bool read_only;            /* true if the mount or the filesystem is read-only */
};

struct nsi_mounts;

/*
 * Reads a task's mount table. `task_fd` is from nsi_task_open(), or -1 for the calling thread. The
 * caller frees `*mounts` with nsi_mounts_free(). Fails with -ESRCH if the task has exited, and
 * -EACCES if permission is denied.
 */
NSI_API int nsi_mounts_read(int task_fd, struct nsi_mounts **mounts);
/* Like nsi_mounts_read(), but parses a copy of `text`. Fails with -EBADMSG if it is malformed. */
NSI_API int nsi_mounts_parse(const char *text, struct nsi_mounts **mounts);
/* Frees the table and its mounts. Accepts NULL. */
NSI_API void nsi_mounts_free(struct nsi_mounts *mounts);

/* Returns a mount, in the kernel's order, or NULL if `index` is past the last. */
NSI_API const struct nsi_mount *nsi_mounts_get(const struct nsi_mounts *mounts, size_t index);
/* Returns the number of mounts. */
NSI_API size_t nsi_mounts_count(const struct nsi_mounts *mounts);
/* Returns the mount with that id, or NULL. statx() gives a file's mount id as stx_mnt_id. */
NSI_API const struct nsi_mount *nsi_mounts_find(const struct nsi_mounts *mounts, uint64_t id);

#endif
