/*
 * Reads every process for a snapshot. All files of a process are read through one descriptor of its
 * directory, so a reused PID cannot mix two processes.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "scan.h"

/* With fewer processes than this, a thread costs more than it saves. */
#define PROCESSES_PER_THREAD 32
#define FIRST_BATCH 500 /* processes to read while another thread lists the rest */
#define TWIN_SLOTS 1021

struct scan {
    const struct nsi_snapshot *snapshot;
    const pid_t *pids;   /* the PIDs of the current batch */
    struct task **slots; /* one for each of `pids` */
    pid_t *rest;         /* the PIDs of the second batch */
    size_t rest_count;
    /*
     * The last process found to keep no namespace alive through its descriptors, in a slot chosen
     * by hashing its network namespace. If another process shares a descriptor with this "twin",
     * that descriptor needs no check.
     */
    _Atomic(const struct nsi_task *) twins[TWIN_SLOTS];
};

/* All threads of a process share these namespaces. */
static const enum nsi_kind process_wide[] = {NSI_PID, NSI_TIME, NSI_USER};

struct task_dir nsip_dir_open(const struct nsi_snapshot *snapshot, int dir_fd, pid_t pid, pid_t tid,
                              unsigned kinds)
{
    int fd = __builtin_popcount(kinds) > 2 ? nsip_ns_dir_open(dir_fd, pid, tid) : -1;

    /* With hidepid, opening `ns` fails even though the task's directory can be opened. */
    return (struct task_dir){fd >= 0 ? fd : nsip_task_dir_open(dir_fd, pid, tid), fd >= 0,
                             snapshot->is_fixture};
}

int nsip_note_failure(const struct nsi_snapshot *snapshot, const struct nsi_task *task,
                      const char *file, int r)
{
    struct failure *failure = snapshot->failure;

    if (nsip_is_fatal(r) && r != -ENOMEM && failure && !atomic_exchange(&failure->noted, true))
        snprintf(failure->callers->path, sizeof(failure->callers->path),
                 task->pid == task->tid ? "%1$d/%2$s" : "%1$d/task/%3$d/%2$s", task->pid, file,
                 task->tid);
    return r;
}

static int read_task(const struct nsi_snapshot *snapshot, struct task_dir dir,
                     struct nsi_task *task, unsigned kinds)
{
    unsigned single = snapshot->single_kinds;
    int r = nsip_task_read(dir, task, snapshot->query.fields, kinds & ~single);

    if (!single || r < 0)
        return r;
    if (!task->namespaces[NSI_MNT]) /* it is exiting, and has released some namespaces */
        return nsip_task_read(dir, task, 0, single);
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        if (single & NSI_KIND_BIT(kind))
            task->namespaces[kind] = snapshot->single_inodes[kind];
    return 0;
}

/* `process` is NULL for a main thread. `*slot` stays NULL if the task is gone. */
static int scan_task(const struct nsi_snapshot *snapshot, struct task_dir dir,
                     const struct nsi_task *process, pid_t tid, struct task **slot)
{
    const struct nsi_query *query = &snapshot->query;
    struct task *task = calloc(1, sizeof(*task));
    const char *failed_file = "";

    if (!task)
        return -ENOMEM;
    task->view.pid = process ? process->pid : tid;
    task->view.tid = tid;
    for (size_t i = 0; process && i < sizeof(process_wide) / sizeof(*process_wide); i++)
        task->view.namespaces[process_wide[i]] = process->namespaces[process_wide[i]];
    dir.failed_file = &failed_file;
    int r = read_task(snapshot, dir, &task->view,
                      query->kinds | (process ? 0 : snapshot->unlisted_kinds));
    if (r < 0 && r != -EACCES) {
        nsip_note_failure(snapshot, &task->view, failed_file, r);
        nsip_task_clear(&task->view);
        free(task);
        return r;
    }
    *slot = task;
    if (r == 0 && (query->fields & NSI_READ_FOR_CHILDREN))
        return nsip_find_for_children(snapshot, dir, task);
    return 0;
}

static int scan_threads(const struct nsi_snapshot *snapshot, struct task_dir dir,
                        struct task *process)
{
    SCOPED_MEMORY pid_t *tids = NULL;
    const char *list_path = nsip_path(dir, "../task");
    pid_t pid = process->view.pid;
    struct stat list;
    size_t count = 0;

    /*
     * The directory's link count is 2 plus the number of threads, so 3 means there are no others.
     */
    if (fstatat(dir.fd, list_path, &list, 0) == 0 && list.st_nlink == 3)
        return 0;
    SCOPED_FD int list_fd = openat(dir.fd, list_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r = list_fd < 0 ? nsip_errno() : nsip_list_numbers(list_fd, &tids, &count);

    struct task *last = process;
    for (size_t i = 0; i < count && !nsip_is_fatal(r); i++) {
        if (tids[i] == pid)
            continue;
        SCOPED_DIR struct task_dir own =
            nsip_dir_open(snapshot, list_fd, tids[i], tids[i], snapshot->query.kinds);
        r = own.fd < 0 ? own.fd
                       : scan_task(snapshot, own, &process->view, tids[i], &last->next_thread);
        if (last->next_thread)
            last = last->next_thread;
    }
    return r;
}

static int scan_descriptors(const struct nsi_snapshot *snapshot, struct scan *scan,
                            struct task_dir dir, struct task *process)
{
    uint64_t net = process->view.namespaces[NSI_NET];
    struct task *thread = process->next_thread;

    if (!net && thread) { /* the main thread has exited, and shows no descriptors */
        SCOPED_FD int fd = nsi_task_open(snapshot, &thread->view);
        return fd < 0 ? fd : nsip_find_descriptors(snapshot, (struct task_dir){fd}, thread, 0);
    }
    const struct nsi_task *twin = scan->twins[net % TWIN_SLOTS];
    int r = nsip_find_descriptors(snapshot, dir, process,
                                  twin && twin->namespaces[NSI_NET] == net ? twin->pid : 0);
    if (r == 0 && !process->holders)
        scan->twins[net % TWIN_SLOTS] = &process->view;
    return r;
}

static int scan_process(size_t index, void *context)
{
    struct scan *scan = context;
    const struct nsi_snapshot *snapshot = scan->snapshot;
    pid_t pid = scan->pids[index];
    struct task **slot = &scan->slots[index];
    unsigned fields = snapshot->query.fields;
    SCOPED_DIR struct task_dir dir = nsip_dir_open(
        snapshot, snapshot->proc_fd, pid, pid, snapshot->query.kinds | snapshot->unlisted_kinds);
    int r = dir.fd < 0 ? dir.fd : scan_task(snapshot, dir, NULL, pid, slot);

    if (!*slot)
        return nsip_note_failure(snapshot, &(struct nsi_task){pid, pid}, "", r);
    if (r == 0 && (fields & NSI_READ_THREADS))
        r = nsip_note_failure(snapshot, &(*slot)->view, "task", scan_threads(snapshot, dir, *slot));
    if (!nsip_is_fatal(r) && !(*slot)->view.denied &&
        (fields & (NSI_READ_DESCRIPTORS | NSI_READ_SOCKETS)))
        r = nsip_note_failure(snapshot, &(*slot)->view, "fd",
                              scan_descriptors(snapshot, scan, dir, *slot));
    (*slot)->view.denied |= r == -EACCES;
    return r;
}

static int list_rest_or_scan(size_t index, void *context)
{
    struct scan *scan = context;

    if (index)
        return scan_process(index - 1, scan);
    int r = nsip_list_numbers(scan->snapshot->proc_fd, &scan->rest, &scan->rest_count);
    /* nsi_for_each() ignores -ESRCH and -EACCES, which here would silently drop processes. */
    return r == 0 || nsip_is_fatal(r) ? r : -EIO;
}

/* Appends a slot to `processes` for each PID, and fills it unless the process is gone. */
static int scan_batch(struct nsi_snapshot *snapshot, struct scan *scan, const pid_t *pids,
                      size_t count, bool list_rest)
{
    struct task **all = reallocarray(snapshot->processes, snapshot->process_count + count + 1,
                                     sizeof(struct task *));

    if (!all)
        return -ENOMEM;
    snapshot->processes = all;
    scan->pids = pids;
    scan->slots = memset(all + snapshot->process_count, 0, count * sizeof(struct task *));
    snapshot->process_count += count;
    return nsi_for_each(count + list_rest, PROCESSES_PER_THREAD, snapshot->query.max_threads,
                        list_rest ? list_rest_or_scan : scan_process, scan);
}

int nsip_scan_processes(struct nsi_snapshot *snapshot, const pid_t *pids, size_t count)
{
    struct scan scan = {snapshot};
    SCOPED_MEMORY pid_t *first = NULL;

    if (pids)
        return scan_batch(snapshot, &scan, pids, count, false);
    int r = nsip_list_some_numbers(snapshot->proc_fd, FIRST_BATCH, &first, &count);
    if (r == 0)
        r = scan_batch(snapshot, &scan, first, count, count >= FIRST_BATCH);
    if (r == 0 && scan.rest_count)
        r = scan_batch(snapshot, &scan, scan.rest, scan.rest_count, false);
    free(scan.rest);
    return r;
}
