/*
 * Tells which container a process or a cgroup is in, and lists the running containers. The answers
 * come from the names that engines give to cgroups, so they need no daemon and no privilege.
 */
#ifndef NSINSPECT_CONTAINER_H
#define NSINSPECT_CONTAINER_H

#include <nsinspect/check.h>

/* Later releases may add values. */
enum nsi_engine {
    NSI_ENGINE_UNKNOWN, /* the cgroup's name is a bare id, as under Kubernetes' cgroupfs driver */
    NSI_ENGINE_DOCKER,
    NSI_ENGINE_PODMAN,
    NSI_ENGINE_CONTAINERD,
    NSI_ENGINE_CRIO,
    NSI_ENGINE_KATA,
    NSI_ENGINE_LXC,
    NSI_ENGINE_NSPAWN,
    NSI_ENGINE_LIBVIRT,
    NSI_ENGINE_GARDEN,
};

/* A Kubernetes pod's quality-of-service class. */
enum nsi_qos {
    NSI_QOS_UNKNOWN, /* also for a container outside Kubernetes */
    NSI_QOS_GUARANTEED,
    NSI_QOS_BURSTABLE,
    NSI_QOS_BEST_EFFORT,
};

/*
 * Whoever may create a cgroup may give it any name, including that of another container. This says
 * who could have chosen the name. Base a security decision only on NSI_CERTAIN.
 */
enum nsi_certainty {
    NSI_CLAIMED,    /* the enclosing container, or an ordinary user */
    NSI_UNVERIFIED, /* not known: a cgroup above it is unfamiliar, or is hidden from the caller */
    NSI_CERTAIN,    /* only the host's root */
};

/* Each returns a static string, such as "cri-o", "burstable" or "certain"; NULL if invalid. */
NSI_API const char *nsi_engine_name(enum nsi_engine engine);
NSI_API const char *nsi_qos_name(enum nsi_qos qos);
NSI_API const char *nsi_certainty_name(enum nsi_certainty certainty);

/* Names one container. Later releases may add fields at the end. */
struct nsi_identity {
    const char *id;      /* 64 hex digits, or a name, which must be escaped before printing */
    const char *cgroup;  /* the container's top cgroup, as the caller sees it in /proc/PID/cgroup */
    const char *pod_uid; /* the UID of its Kubernetes pod, the id of its Podman pod, or NULL */
    const struct nsi_identity *enclosing; /* the container that this one runs in, or NULL */
    enum nsi_engine engine;
    enum nsi_qos qos;
    enum nsi_certainty certainty;
    uid_t owner_uid; /* the user whose engine runs it; 0 unless `rootless` */
    bool rootless;
};

/* Initialise it with NSI_RESOLVER_OPTIONS_INIT. */
struct nsi_resolver_options {
    size_t size;
    const char *proc_root; /* NULL for /proc */
    /*
     * More cgroups in which only a trusted engine creates children, such as the one given to
     * `dockerd --cgroup-parent`. The array ends with NULL, and may itself be NULL.
     */
    const char *const *trusted_parents;
};

#define NSI_RESOLVER_OPTIONS_INIT                                                                  \
    {                                                                                              \
        sizeof(struct nsi_resolver_options), NULL, NULL                                            \
    }

/*
 * Holds what all look-ups share: procfs, the cgroup mounts and the caller's cgroup namespace. It
 * remembers no answers, so it may be kept for as long as those stay the same. Threads may share it.
 */
struct nsi_resolver;

/*
 * `options` may be NULL. The caller frees `*resolver` with nsi_resolver_free(). Fails with -ENOENT
 * if `proc_root` does not exist, and -EINVAL if a trusted parent does not start with a slash.
 */
NSI_API int nsi_resolver_new(const struct nsi_resolver_options *options,
                             struct nsi_resolver **resolver);
/* Accepts NULL. */
NSI_API void nsi_resolver_free(struct nsi_resolver *resolver);

/*
 * These four give the innermost container of a process or a cgroup. The caller frees `*identity`
 * with nsi_identity_free(). They fail with:
 *
 *   -ENOENT   it is in no container, or in none whose cgroup has a known kind of name
 *   -ESRCH    the process, or the cgroup with that id, is gone
 *   -ENODATA  it is in the caller's own container, whose name a cgroup namespace hides
 */

/*
 * `pid` may also be a thread's id. Fails with -ENAMETOOLONG if the process has moved to a cgroup
 * whose path is too long for the kernel to show. Cgroup v1 does not show where an exiting process
 * was, so such a process can give -ESRCH before it is reaped.
 */
NSI_API int nsi_container_identify(struct nsi_resolver *resolver, pid_t pid,
                                   struct nsi_identity **identity);
/* Is never misled by a reused PID. Fails with -EBADF if `pidfd` is not a pidfd. */
NSI_API int nsi_container_identify_pidfd(struct nsi_resolver *resolver, int pidfd,
                                         struct nsi_identity **identity);
/*
 * `controller` selects a v1 hierarchy ("memory", "name=systemd"), and NULL selects v2. `path` is as
 * in /proc/PID/cgroup, and need not exist. Fails with -EINVAL if it does not start with a slash.
 */
NSI_API int nsi_container_identify_cgroup(struct nsi_resolver *resolver, const char *controller,
                                          const char *path, struct nsi_identity **identity);
/*
 * `id` is the inode number of the cgroup's directory, as from bpf_get_current_cgroup_id(). Without
 * CAP_DAC_READ_SEARCH, this searches the hierarchy. Fails with -ENODEV if that is not mounted.
 */
NSI_API int nsi_container_identify_cgroup_id(struct nsi_resolver *resolver, const char *controller,
                                             uint64_t id, struct nsi_identity **identity);
/* Frees the identity and those that enclose it. Accepts NULL. */
NSI_API void nsi_identity_free(struct nsi_identity *identity);

/*
 * Returns a descriptor of a cgroup's directory, which the caller closes. `controller` and `path`
 * are as for nsi_container_identify_cgroup(). Fails with -ENODEV if the hierarchy is not mounted,
 * and -ENOENT if its mount has no such cgroup.
 */
NSI_API int nsi_cgroup_open(struct nsi_resolver *resolver, const char *controller,
                            const char *path);

/* A running container. Its list owns it. Later releases may add fields at the end. */
struct nsi_listed_container {
    const struct nsi_identity *identity;
    /*
     * For nsi_check_run(). It is `untrusted` unless the identity is certain. It is `sandboxed` for
     * Kata, and if init is in the host's mount namespace, as a hypervisor is. The caller may change
     * it, for example to set `context_only` or to add what the container's configuration says.
     */
    struct nsi_container *record;
    const struct nsi_task *init;           /* the oldest member */
    const struct nsi_task *const *members; /* the main thread of each process, sorted by PID */
    size_t member_count;
    const struct nsi_pod *pod; /* or NULL */
};

/* The running containers of one pod. Its list owns it. Later releases may add fields at the end. */
struct nsi_pod {
    const char *uid;
    const struct nsi_listed_container *const *containers;
    size_t container_count;
};

/* Initialise it with NSI_LIST_OPTIONS_INIT. */
struct nsi_list_options {
    size_t size;
    size_t max_threads; /* as in struct nsi_query */
    /*
     * A snapshot to use instead of a new one, which must outlive the list. Only its tasks that have
     * NSI_READ_CGROUPS count. The call loads more fields into them.
     */
    struct nsi_snapshot *snapshot;
    /* If not NULL, is asked once about each container, and returns true to leave it out. */
    bool (*skip)(const char *id, const char *cgroup, void *context);
    void *context;
    /* List nested containers too. Otherwise their processes are members of the outermost one. */
    bool nested;
};

#define NSI_LIST_OPTIONS_INIT                                                                      \
    {                                                                                              \
        sizeof(struct nsi_list_options), 1, NULL, NULL, NULL, false                                \
    }

struct nsi_containers;

/*
 * Lists the containers that have a live process. A container that PID 1 is in counts as the host,
 * and is left out. `options` may be NULL. The caller frees `*list` with nsi_containers_free().
 * Fails as nsi_snapshot_take() does.
 *
 * A process whose cgroups cannot be read is in no container of the list, even if it is a
 * container's only process. In nsi_containers_snapshot(), it is `denied` and has no `cgroups`.
 */
NSI_API int nsi_containers_list(struct nsi_resolver *resolver,
                                const struct nsi_list_options *options,
                                struct nsi_containers **list);
/* Accepts NULL. */
NSI_API void nsi_containers_free(struct nsi_containers *list);

/* Returns a container, or NULL if `index` is past the last. They are sorted by lowest PID. */
NSI_API const struct nsi_listed_container *nsi_containers_get(const struct nsi_containers *list,
                                                              size_t index);
/* Returns the number of containers. */
NSI_API size_t nsi_containers_count(const struct nsi_containers *list);
/* Returns the container that process `pid` is a member of, or NULL. */
NSI_API const struct nsi_listed_container *nsi_containers_find(const struct nsi_containers *list,
                                                               pid_t pid);
/* Returns a pod, or NULL if `index` is past the last. */
NSI_API const struct nsi_pod *nsi_containers_pod(const struct nsi_containers *list, size_t index);
/*
 * Returns the `record` of every container, in the list's order. Pass them all to nsi_check_run(),
 * so that it can tell a container that shares another's namespaces from an intruder.
 */
NSI_API const struct nsi_container *const *
nsi_containers_records(const struct nsi_containers *list);
/* Returns the snapshot that the members are from. If it is partial, so is the list. */
NSI_API struct nsi_snapshot *nsi_containers_snapshot(const struct nsi_containers *list);

#endif
