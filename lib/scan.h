/*
 * The internals of a snapshot. scan.c reads each process, then namespace.c builds the table of
 * namespaces from the results.
 */
#pragma once

#include "procfs.h"

struct holder {
    struct nsi_holder view;
    uint64_t inode;
    int kind;                    /* an enum nsi_kind; -1 for a descriptor until it is opened */
    struct holder *next_of_task; /* owned */
};

struct task {
    struct nsi_task view;
    struct task *next_thread; /* owned */
    struct holder *holders;
    bool mounts_read; /* bind mounts were searched for through this task */
};

struct namespace_node {
    struct nsi_namespace view;
    _Atomic bool related; /* its parent and owner have been read */
    pid_t last_pid;       /* the last process counted, so that its threads count once */
    const struct nsi_task *first_task;
    struct task *searcher; /* for a mount namespace, the task to read its mounts through */
};

/* The first file that a scan failed on. */
struct failure {
    _Atomic bool noted;
    struct nsi_failure *callers;
};

struct nsi_snapshot {
    struct nsi_query query; /* a copy, without the caller's pointers */
    /* More namespace types to read for main threads; not put in `namespaces`. */
    unsigned unlisted_kinds;
    /* The kinds of which the host has one namespace, so that no task's link need be read. */
    unsigned single_kinds;
    uint64_t single_inodes[NSI_KIND_COUNT];
    int proc_fd;
    dev_t nsfs_device;
    uint64_t end_ticks; /* a process that started later is not in the snapshot */
    bool lists_all;     /* it is not limited to given PIDs; only then is `partial` set */
    bool partial;
    bool is_fixture;         /* see struct task_dir */
    struct failure *failure; /* may be NULL; set only while the snapshot is being taken */
    bool pids_are_ours;      /* see nsip_procfs_is_ours(); set only if descriptors are read */

    struct task **processes; /* an entry is NULL if that process had exited */
    size_t process_count;
    struct task **tasks;
    size_t task_count;

    struct namespace_node **namespaces;
    size_t namespace_count;
    struct namespace_node **buckets; /* a hash table by inode, with open addressing */
    size_t bucket_count;
};

/* Like nsi_snapshot_take(), but also sets the snapshot's `unlisted_kinds`. */
int nsip_snapshot_take(const struct nsi_query *query, unsigned unlisted_kinds,
                       struct nsi_snapshot **snapshot);
/*
 * Opens PID or PID/ns below `dir_fd`, whichever is cheaper for reading the namespace types in
 * `kinds`. On failure, the result's `fd` is a negative errno.
 */
struct task_dir nsip_dir_open(const struct nsi_snapshot *snapshot, int dir_fd, pid_t pid, pid_t tid,
                              unsigned kinds);
/* If `r` must stop the scan, notes that the task's `file` was the cause. Returns `r`. */
int nsip_note_failure(const struct nsi_snapshot *snapshot, const struct nsi_task *task,
                      const char *file, int r);
/* Whether the caller has the capability in the initial user namespace. It must be below 32. */
bool nsip_has_host_capability(unsigned capability);
/* Returns some of `kinds` of which the host has only one namespace; 0 if the kernel cannot tell. */
unsigned nsip_find_single_kinds(unsigned kinds);
/* Fills `processes` with the processes in `pids`, or with every process if `pids` is NULL. */
int nsip_scan_processes(struct nsi_snapshot *snapshot, const pid_t *pids, size_t count);
/* Fills `namespaces` from `tasks`. */
int nsip_join_namespaces(struct nsi_snapshot *snapshot);

/*
 * Each finds one way in which the task keeps namespaces alive, and adds to the task's holders.
 * `twin` is 0, or a process in the same network namespace whose descriptors keep none alive.
 */
int nsip_find_descriptors(const struct nsi_snapshot *snapshot, struct task_dir dir,
                          struct task *task, pid_t twin);
int nsip_find_for_children(const struct nsi_snapshot *snapshot, struct task_dir dir,
                           struct task *task);
int nsip_find_bind_mounts(const struct nsi_snapshot *snapshot, struct task *task);

/* Returns a descriptor of the namespace, or -ESRCH if the holder no longer holds it. */
int nsip_holder_open(const struct nsi_snapshot *snapshot, const struct holder *holder);
/* Returns a descriptor of the namespace, or -ESRCH if the task has exited or left it. */
int nsip_open_through_task(const struct nsi_snapshot *snapshot, const struct nsi_namespace *ns,
                           const struct nsi_task *task);
