/*
 * A snapshot lists processes, threads and namespaces, as read from procfs.
 *
 * A snapshot owns the structs that it returns, and they are valid until it is freed. Later releases
 * may add fields at their ends, so keep pointers to them rather than copies. Several threads may
 * use one snapshot, but while nsi_snapshot_load() fills a task, no other thread may use that task.
 */
#ifndef NSINSPECT_SNAPSHOT_H
#define NSINSPECT_SNAPSHOT_H

#include <nsinspect/base.h>

/* The kinds of namespace. */
enum nsi_kind {
    NSI_CGROUP,
    NSI_IPC,
    NSI_MNT,
    NSI_NET,
    NSI_PID,
    NSI_TIME,
    NSI_USER,
    NSI_UTS,
};

#define NSI_KIND_COUNT 8
#define NSI_KIND_SLOTS 16 /* length of arrays indexed by kind, with room for new kinds */
#define NSI_KIND_BIT(kind) (1U << (kind))
#define NSI_ALL_KINDS 0xffU

/* Returns the kind's name under /proc/PID/ns as a static string; NULL for an invalid kind. */
NSI_API const char *nsi_kind_name(enum nsi_kind kind);
/* Converts a mask of NSI_KIND_BIT()s to the CLONE_NEW* flags that setns() and cost.h take. */
NSI_API unsigned nsi_kinds_to_clone_flags(unsigned kinds);

/*
 * What a snapshot reads. Each flag costs system calls for every task, so ask only for what you
 * need.
 */
enum nsi_field {
    NSI_READ_STAT = 1 << 0,
    NSI_READ_STATUS = 1 << 1,
    NSI_READ_CGROUPS = 1 << 2,
    NSI_READ_THREADS = 1 << 3,      /* a task for each thread, not only for each process */
    NSI_READ_RELATIONS = 1 << 4,    /* the parent and owner of each namespace */
    NSI_READ_DESCRIPTORS = 1 << 5,  /* namespaces held by an open descriptor */
    NSI_READ_SOCKETS = 1 << 6,      /* network namespaces held by a socket; see libnsinspect(3) */
    NSI_READ_BIND_MOUNTS = 1 << 7,  /* namespaces held by a bind mount */
    NSI_READ_FOR_CHILDREN = 1 << 8, /* namespaces held for a task's future children */
};

/* Tells which file made a scan fail. */
struct nsi_failure {
    char path[128]; /* below the root of procfs, such as "12/status"; "" if no file was the cause */
};

/* Selects what a snapshot reads. Initialise it with NSI_QUERY_INIT, which sets `size`. */
struct nsi_query {
    size_t size;
    const char *proc_root; /* NULL for /proc */
    unsigned fields;       /* a mask of enum nsi_field */
    unsigned kinds;        /* NSI_KIND_BIT()s of the namespaces to read for each task */
    const pid_t *pids;     /* NULL for every process */
    size_t pid_count;
    size_t max_threads; /* a large scan may use this many threads, including the caller's */
    struct nsi_failure *failure; /* if not NULL, is filled when the scan fails */
};

#define NSI_QUERY_INIT                                                                             \
    {                                                                                              \
        sizeof(struct nsi_query), NULL, 0, 0, NULL, 0, 1, NULL                                     \
    }

/* One line of /proc/PID/cgroup. */
struct nsi_cgroup {
    const char *controllers; /* "cpu,cpuacct", "name=systemd", or "" for cgroup v2 */
    const char *path;
};

/* One thread. The main thread, whose `tid` equals its `pid`, represents the process. */
struct nsi_task {
    pid_t pid, tid;
    size_t index;    /* its position, as passed to nsi_snapshot_task() */
    unsigned fields; /* which of NSI_READ_STAT, _STATUS and _CGROUPS are filled */
    bool denied;     /* permission to read some requested field was denied */

    /*
     * Inode numbers by kind; 0 if not requested, denied, or already released by an exiting thread.
     */
    uint64_t namespaces[NSI_KIND_SLOTS];

    /* NSI_READ_STAT */
    char name[64]; /* set by the task itself, so escape it before printing */
    char state;    /* 'R', 'S', 'D', 'Z', ... */
    bool exiting;  /* applies to this thread; the process's others may still run */
    bool kernel_thread;
    bool forked_only; /* no exec since its fork; always true for threads other than the main one */
    pid_t parent_pid;
    uint32_t thread_count;
    uint32_t terminal;    /* the device number of the controlling terminal, or 0 */
    uint64_t start_ticks; /* since boot; a second has sysconf(_SC_CLK_TCK) ticks */
    uint64_t cpu_ticks;   /* user and system time; a main thread has the whole process's */

    /* NSI_READ_STATUS */
    const pid_t *ns_pids; /* `tid` in each PID namespace, from procfs's to the innermost */
    size_t ns_pid_count;
    uid_t uids[4]; /* real, effective, saved, filesystem */
    gid_t gids[4];
    const gid_t *groups;
    size_t group_count;
    uint64_t cap_inheritable, cap_permitted, cap_effective, cap_bounding, cap_ambient;
    int seccomp_mode; /* 0 off, 1 strict, 2 filter */
    bool no_new_privileges;

    /* NSI_READ_CGROUPS */
    const struct nsi_cgroup *cgroups;
    size_t cgroup_count;
};

/* The ways in which a namespace is kept alive. */
enum nsi_hold {
    NSI_HELD_BY_PROCESS = 1 << 0,
    NSI_HELD_BY_THREAD = 1 << 1, /* a thread whose main thread is in a different namespace */
    NSI_HELD_BY_DESCRIPTOR = 1 << 2,
    NSI_HELD_BY_SOCKET = 1 << 3, /* a socket that a process in another network namespace has open */
    NSI_HELD_BY_MOUNT = 1 << 4,
    NSI_HELD_FOR_CHILDREN = 1 << 5,
    NSI_HELD_BY_NAMESPACE = 1 << 6, /* by being the parent or owner of another namespace */
};

/* A thread, descriptor, socket or mount that keeps a namespace alive. */
struct nsi_holder {
    enum nsi_hold how;
    const struct nsi_task *task;   /* for a mount, some task in that mount namespace */
    int fd;                        /* for a descriptor or socket, else -1 */
    const char *path;              /* for a mount, as `task` sees it, else NULL */
    const struct nsi_holder *next; /* the namespace's next holder, or NULL */
};

struct nsi_namespace {
    uint64_t inode;
    enum nsi_kind kind;
    unsigned held_by; /* a mask of enum nsi_hold */
    size_t process_count;
    const struct nsi_task *first_process; /* the one with the lowest PID, or NULL */
    const struct nsi_holder *holders;

    /*
     * Filled by NSI_READ_RELATIONS. `parent` and `owner` are NULL if there is no such namespace, or
     * if it is outside the caller's namespaces.
     */
    const struct nsi_namespace *parent; /* only PID and user namespaces have a parent */
    const struct nsi_namespace *owner;  /* the user namespace that owns this one */
    uid_t creator_uid;                  /* for a user namespace, its creator; else (uid_t)-1 */
};

struct nsi_snapshot;

/*
 * Reads the processes that `query` selects. The caller frees `*snapshot` with nsi_snapshot_free().
 * A process that exits during the scan is left out. One that may not be read is marked `denied`.
 * If `proc_root` is an ordinary directory, a missing file only leaves its flag out of `fields`.
 *
 * Fails with -ENOENT if `proc_root` does not exist, -EBADMSG if a file is not in the format of
 * procfs, -EINVAL if `size` is not set, and -E2BIG if the query sets a field of a later release.
 */
NSI_API int nsi_snapshot_take(const struct nsi_query *query, struct nsi_snapshot **snapshot);
/* Frees the snapshot and everything that it owns. Accepts NULL. */
NSI_API void nsi_snapshot_free(struct nsi_snapshot *snapshot);

/* Returns true if procfs may hide processes from the caller (the hidepid mount option). */
NSI_API bool nsi_snapshot_is_partial(const struct nsi_snapshot *snapshot);

/*
 * Returns a task, or NULL if `index` is past the last. Tasks are sorted by PID, and each main
 * thread is followed by the other threads of its process.
 */
NSI_API const struct nsi_task *nsi_snapshot_task(const struct nsi_snapshot *snapshot, size_t index);
/* Returns the number of tasks. */
NSI_API size_t nsi_snapshot_task_count(const struct nsi_snapshot *snapshot);
/* Returns the main thread of process `pid`, or NULL if the snapshot does not have it. */
NSI_API const struct nsi_task *nsi_snapshot_find_process(const struct nsi_snapshot *snapshot,
                                                         pid_t pid);

/* Returns a namespace, or NULL if `index` is past the last. They are sorted by inode number. */
NSI_API const struct nsi_namespace *nsi_snapshot_namespace(const struct nsi_snapshot *snapshot,
                                                           size_t index);
/* Returns the number of namespaces. */
NSI_API size_t nsi_snapshot_namespace_count(const struct nsi_snapshot *snapshot);
/* Returns the namespace with that inode number, or NULL. */
NSI_API const struct nsi_namespace *nsi_snapshot_find_namespace(const struct nsi_snapshot *snapshot,
                                                                uint64_t inode);

/*
 * Reads more about one task. `fields` selects from NSI_READ_STAT, _STATUS and _CGROUPS, and `kinds`
 * selects namespace types. Only what the task lacks is read, but any read also refreshes the
 * NSI_READ_STAT fields. The snapshot's list of namespaces does not change.
 *
 * Fails with -ESRCH if the task is gone or its PID has been reused, -EACCES if permission is
 * denied, and -EINVAL if the task is from another snapshot.
 */
NSI_API int nsi_snapshot_load(struct nsi_snapshot *snapshot, const struct nsi_task *task,
                              unsigned fields, unsigned kinds);

/*
 * Returns an O_PATH descriptor of the task's directory in procfs. The caller closes it. Files
 * opened through it belong to that task, even if the PID is reused later. Fails with -ESRCH if the
 * task is gone or its PID has already been reused.
 */
NSI_API int nsi_task_open(const struct nsi_snapshot *snapshot, const struct nsi_task *task);
/*
 * Returns a pidfd of the task, which the caller closes. Fails as nsi_task_open() does. Also fails
 * with -EXDEV if the procfs is not that of the caller's PID namespace, and before Linux 6.9 with
 * -EOPNOTSUPP for a thread other than the main one.
 */
NSI_API int nsi_task_open_pidfd(const struct nsi_snapshot *snapshot, const struct nsi_task *task);
/*
 * Returns a descriptor of the namespace, for setns() or ioctl(). The caller closes it. Fails with
 * -ESRCH if nothing in the snapshot holds the namespace any longer, -EACCES if permission is
 * denied, and -EINVAL if the namespace is from another snapshot.
 */
NSI_API int nsi_namespace_open(const struct nsi_snapshot *snapshot, const struct nsi_namespace *ns);

/*
 * Calls `step` for each index below `count`, in parallel, and waits for the calls to finish. It
 * uses one thread for every `steps_per_thread` indexes. The number of threads, including the
 * calling thread, is at most `max_threads` and never above 8. If a step returns a negative errno
 * other than -ESRCH or -EACCES, the loop stops early and returns that error.
 */
NSI_API int nsi_for_each(size_t count, size_t steps_per_thread, size_t max_threads,
                         int (*step)(size_t index, void *context), void *context);

#endif
