/*
 * The internals of a snapshot. scan.c reads each process, then namespace.c builds the table of
 * namespaces from the results.
 */
#pragma once

#include "procfs.h"

struct holder {
    struct nsi_holder view;
    uint64_t inode;
    int kind;                    /* -1 for a descriptor, until it is opened */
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

struct nsi_snapshot {
    struct nsi_query query;  /* without its pointers */
    unsigned unlisted_kinds; /* read for main threads only, and left out of `namespaces` */
    int proc_fd;
    dev_t nsfs_device;
    uint64_t end_ticks; /* a process that started later is not in the snapshot */
    bool partial;
    bool pids_are_ours; /* see nsip_procfs_is_ours(); set only if descriptors are read */

    struct task **processes; /* NULL where one was gone */
    size_t process_count;
    struct task **tasks;
    size_t task_count;

    struct namespace_node **namespaces;
    size_t namespace_count;
    struct namespace_node **buckets; /* a hash table by inode, with open addressing */
    size_t bucket_count;
};

/* nsi_snapshot_take(), with `unlisted_kinds`. */
int nsip_snapshot_take(const struct nsi_query *query, unsigned unlisted_kinds,
                       struct nsi_snapshot **snapshot);
/* Fills `processes` with those of `pids`, or with all if that is NULL. */
int nsip_scan_processes(struct nsi_snapshot *snapshot, const pid_t *pids, size_t count);
/* Fills `namespaces` from `tasks`. */
int nsip_join_namespaces(struct nsi_snapshot *snapshot);

/*
 * Each adds to the task's holders. `twin` is a process in the same network namespace that is known
 * to hold no namespace, or 0.
 */
int nsip_find_descriptors(const struct nsi_snapshot *snapshot, struct task_dir dir,
                          struct task *task, pid_t twin);
int nsip_find_for_children(const struct nsi_snapshot *snapshot, struct task_dir dir,
                           struct task *task);
int nsip_find_bind_mounts(const struct nsi_snapshot *snapshot, struct task *task);

/* Returns a descriptor of the namespace, or -ESRCH if the holder no longer holds it. */
int nsip_holder_open(const struct nsi_snapshot *snapshot, const struct holder *holder);
