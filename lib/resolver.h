/*
 * The internals of a resolver. The kernel shows a cgroup's path from the root of the reader's
 * cgroup namespace, as in "/../b". Where that root's own path can be found, the resolver puts it in
 * front. The result, such as "/a/b", is called the full path.
 */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "cgroup_name.h"

#define MAX_HIERARCHIES 32

/* A mounted cgroup hierarchy. */
struct hierarchy {
    const struct nsi_mount *mount;
    int fd;
    uid_t owner_uid; /* of the mount's top directory */
    char *top;       /* the full path of that directory; "" for "/" */
    /* The full path of the root of the caller's cgroup namespace; "" for "/"; NULL if not known. */
    char *namespace_root;
    bool is_whole; /* the mount starts at the root of the hierarchy */
};

struct nsi_resolver {
    int proc_fd;
    bool is_fixture; /* see struct task_dir */
    char *proc_root;
    char **trusted_parents;
    size_t trusted_count;
    bool in_cgroup_namespace; /* false too if the caller trusts "/" */
    /* A cgroup name for the caller's own container, as its bind mounts suggest, or "". */
    char own_container[80];

    /* Most look-ups need none of the rest, so nsip_load_hierarchies() fills it on first use. */
    pthread_mutex_t lock;
    _Atomic bool loaded;
    struct nsi_mounts *mounts;
    struct hierarchy hierarchies[MAX_HIERARCHIES];
    size_t hierarchy_count;
};

/*
 * Opens the caller's directory in procfs, or returns a negative errno. The resolver does not keep
 * it, because a daemon may use the resolver after the process that made it has exited.
 */
int nsip_open_self(const struct nsi_resolver *resolver);
/* Fills `mounts` and `hierarchies`, unless that has been done. What cannot be read is left out. */
void nsip_load_hierarchies(struct nsi_resolver *resolver);
/* `controllers` is a list as in /proc/PID/cgroup, or NULL for v2. Returns NULL if not mounted. */
const struct hierarchy *nsip_find_hierarchy(struct nsi_resolver *resolver, const char *controllers);

/*
 * Returns the full path, which is either `path` or `buffer`, of PATH_MAX bytes. Returns NULL if
 * `root`, the full path of the namespace's root, is NULL or does not reach as far up as `path`.
 */
const char *nsip_full_path(const char *root, const char *path, char *buffer);
/*
 * The reverse, for the first `length` bytes of `full`. Returns the end of the text in `buffer`,
 * which needs nsip_namespace_path_bytes(). `root` may be NULL, if `full` is already from the
 * namespace.
 */
char *nsip_namespace_path(const char *root, const char *full, size_t length, char *buffer);

static inline size_t nsip_namespace_path_bytes(const char *root, size_t length)
{
    return (root ? 2 * strlen(root) : 0) + length + 2; /* each "/x" of the root may become "/.." */
}

/* The path from the hierarchy's `fd` to a cgroup, or NULL if the mount does not have it. */
const char *nsip_path_in_mount(const struct hierarchy *hierarchy, const char *full);
/* Writes the full path of the cgroup with that id into `buffer`, or returns -ESRCH. */
int nsip_find_cgroup(const struct hierarchy *hierarchy, uint64_t id, char *buffer);

/* The containers that one of a process's cgroups is in. Do not copy it: it points into itself. */
struct placement {
    struct matches matches;
    const char *controllers;
    const char *full_path;
    const char *root; /* what was put in front of the kernel's path, or NULL */
    bool disputed;    /* another of the process's cgroups is in a different container */
    char buffer[PATH_MAX];
};

/*
 * On v1, the kernel shows "/" for every cgroup of a thread that is exiting. A main thread stays in
 * that state until the process's other threads have ended. Returns true if the task's cgroups look
 * like that.
 */
bool nsip_may_hide_cgroups(const struct nsi_task *task);
/*
 * Reads the cgroups of thread `pid` into `*live`, or those of another thread of its process if it
 * is exiting. Fails with -ESRCH if they all are. The caller calls nsip_task_clear() even on
 * failure.
 */
int nsip_read_live_cgroups(const struct nsi_resolver *resolver, pid_t pid, struct nsi_task *live);

/*
 * Finds the containers in the most telling of a process's cgroups. Returns 0, -ENOENT or -ENODATA.
 * `*placement` points into `cgroups` too.
 */
int nsip_place(struct nsi_resolver *resolver, const struct nsi_cgroup *cgroups, size_t count,
               struct placement *placement);
/* Marks the containers as rootless if an ordinary user owns the cgroup above the outermost one. */
void nsip_check_owner(struct nsi_resolver *resolver, struct placement *placement);
/* Makes the identity of the first `count` matches. Fails with -ENOENT if `count` is 0. */
int nsip_identity_new(const struct placement *placement, size_t count,
                      struct nsi_identity **identity);
