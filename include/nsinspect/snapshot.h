/*
 * Processes, threads and namespaces, read from procfs.
 *
 * The structs that the library hands out belong to their snapshot and live as long as it does.
 * Later releases add fields at their ends, so keep pointers to them rather than copies. Any number
 * of threads may use a snapshot, as long as no other uses a task that is in nsi_snapshot_load().
 */
#ifndef NSINSPECT_SNAPSHOT_H
#define NSINSPECT_SNAPSHOT_H

#include <nsinspect/base.h>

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
#define NSI_KIND_SLOTS 16 /* the length of arrays by kind: room for kinds to come */
#define NSI_KIND_BIT(kind) (1U << (kind))
#define NSI_ALL_KINDS 0xffU

/* The name under /proc/PID/ns, or NULL. */
NSI_API const char *nsi_kind_name(enum nsi_kind kind);

/* What to read. Each costs system calls for every task, and nothing else is read. */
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

/* Start from NSI_QUERY_INIT. `size` lets later releases add fields. */
struct nsi_query {
    size_t size;
    const char *proc_root; /* NULL for /proc */
    unsigned fields;       /* enum nsi_field */
    unsigned kinds;        /* NSI_KIND_BIT()s: which namespaces of each task */
    const pid_t *pids;     /* NULL for every process */
    size_t pid_count;
    size_t max_threads; /* above 1, a large scan may use that many threads until it returns */
};

#define NSI_QUERY_INIT                                                                             \
    {                                                                                              \
        sizeof(struct nsi_query), NULL, 0, 0, NULL, 0, 1                                           \
    }

/* One line of /proc/PID/cgroup. */
struct nsi_cgroup {
    const char *controllers; /* "cpu,cpuacct", "name=systemd", or "" for cgroup v2 */
    const char *path;
};

/* A thread. The one whose `tid` equals its `pid` stands for the process. */
struct nsi_task {
    pid_t pid, tid;
    size_t index;    /* for nsi_snapshot_task() */
    unsigned fields; /* which of NSI_READ_STAT, _STATUS and _CGROUPS are filled */
    bool denied;     /* something asked for could not be read for lack of permission */

    /* Inode numbers by kind; 0 if not asked for, denied, or given up by an exiting thread. */
    uint64_t namespaces[NSI_KIND_SLOTS];

    /* NSI_READ_STAT */
    char name[64]; /* chosen by the task: any bytes */
    char state;    /* 'R', 'S', 'D', 'Z', ... */
    bool exiting;  /* this thread; others of the process may live on */
    bool kernel_thread;
    bool forked_only; /* it has not called exec since it was made; true of any later thread */
    pid_t parent_pid;
    uint32_t thread_count;
    uint32_t terminal;    /* the device number of the controlling terminal, or 0 */
    uint64_t start_ticks; /* since boot, in sysconf(_SC_CLK_TCK) */
    uint64_t cpu_ticks;   /* user and system time; for a main thread, of the whole process */

    /* NSI_READ_STATUS */
    const pid_t *ns_pids; /* `tid` in each PID namespace, from that of procfs inwards */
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

enum nsi_hold {
    NSI_HELD_BY_PROCESS = 1 << 0,
    NSI_HELD_BY_THREAD = 1 << 1, /* one that is not where its process's main thread is */
    NSI_HELD_BY_DESCRIPTOR = 1 << 2,
    NSI_HELD_BY_SOCKET = 1 << 3, /* of a process in another network namespace */
    NSI_HELD_BY_MOUNT = 1 << 4,
    NSI_HELD_FOR_CHILDREN = 1 << 5,
    NSI_HELD_BY_NAMESPACE = 1 << 6, /* as the parent or owner of another */
};

/* What keeps a namespace alive, other than a process in it. */
struct nsi_holder {
    enum nsi_hold how;
    const struct nsi_task *task;   /* for a mount, a task in whose mount namespace it is */
    int fd;                        /* for a descriptor or socket, else -1 */
    const char *path;              /* for a mount, as `task` sees it, else NULL */
    const struct nsi_holder *next; /* of the same namespace */
};

struct nsi_namespace {
    uint64_t inode;
    enum nsi_kind kind;
    unsigned held_by; /* enum nsi_hold */
    size_t process_count;
    const struct nsi_task *first_process; /* the one with the lowest PID, or NULL */
    const struct nsi_holder *holders;

    /* NSI_READ_RELATIONS. NULL where there is none, or it is outside the caller's namespaces. */
    const struct nsi_namespace *parent; /* PID and user namespaces have one */
    const struct nsi_namespace *owner;  /* a user namespace */
    uid_t creator_uid;                  /* of a user namespace, else (uid_t)-1 */
};

struct nsi_snapshot;

/* A process that exits meanwhile is left out, and one that may not be read is marked `denied`. */
NSI_API int nsi_snapshot_take(const struct nsi_query *query, struct nsi_snapshot **snapshot);
NSI_API void nsi_snapshot_free(struct nsi_snapshot *snapshot);

/* Whether procfs hides processes from the caller (hidepid). */
NSI_API bool nsi_snapshot_is_partial(const struct nsi_snapshot *snapshot);

/* By rising PID, each process followed by its other threads. NULL past the end. */
NSI_API const struct nsi_task *nsi_snapshot_task(const struct nsi_snapshot *snapshot, size_t index);
NSI_API size_t nsi_snapshot_task_count(const struct nsi_snapshot *snapshot);
NSI_API const struct nsi_task *nsi_snapshot_find_process(const struct nsi_snapshot *snapshot,
                                                         pid_t pid);

/* By rising inode number. NULL past the end. */
NSI_API const struct nsi_namespace *nsi_snapshot_namespace(const struct nsi_snapshot *snapshot,
                                                           size_t index);
NSI_API size_t nsi_snapshot_namespace_count(const struct nsi_snapshot *snapshot);
NSI_API const struct nsi_namespace *nsi_snapshot_find_namespace(const struct nsi_snapshot *snapshot,
                                                                uint64_t inode);

/*
 * Fills in more of one task: NSI_READ_STAT, _STATUS, _CGROUPS, and `namespaces` of these kinds
 * (which does not add to the snapshot's list of namespaces). If it reads anything, it reads
 * NSI_READ_STAT anew. -ESRCH if the task is gone or its PID has been reused, -EACCES if denied.
 */
NSI_API int nsi_snapshot_load(struct nsi_snapshot *snapshot, const struct nsi_task *task,
                              unsigned fields, unsigned kinds);

/*
 * Returns a descriptor of the task's directory in procfs, to be closed by the caller. What is
 * opened through it is that task's or fails, whatever becomes of the PID. -ESRCH as above.
 */
NSI_API int nsi_task_open(const struct nsi_snapshot *snapshot, const struct nsi_task *task);

/*
 * Calls `step` for each index below `count`, as a scan does: on one thread for every
 * `steps_per_thread`, but at most `max_threads`, the caller's among them. A step that returns a
 * negative errno other than -ESRCH or -EACCES ends the loop early, and that is the result.
 */
NSI_API int nsi_for_each(size_t count, size_t steps_per_thread, size_t max_threads,
                         int (*step)(size_t index, void *context), void *context);

#endif
