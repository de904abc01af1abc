/* Takes and frees a snapshot, and finds and loads its tasks. */
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "scan.h"

#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU
#define HOLDER_FIELDS                                                                              \
    (NSI_READ_DESCRIPTORS | NSI_READ_SOCKETS | NSI_READ_BIND_MOUNTS | NSI_READ_FOR_CHILDREN)

bool nsip_has_host_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{0}};
    uint64_t user = 0;

    nsip_read_namespace(AT_FDCWD, "/proc/self/ns/user", &user);
    return user == INITIAL_USER_NAMESPACE && syscall(SYS_capget, &header, sets) == 0 &&
           (sets[0].effective & 1U << capability);
}

static bool hides_processes(int proc_fd)
{
    SCOPED_MOUNTS struct nsi_mounts *mounts = NULL;
    struct statx dir;

    if (faccessat(proc_fd, "1/stat", R_OK, AT_EACCESS) < 0)
        return true;
    if (nsip_has_host_capability(CAP_SYS_PTRACE) ||
        statx(proc_fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &dir) < 0 ||
        nsi_mounts_read(-1, &mounts) < 0)
        return false;
    const struct nsi_mount *mount = nsi_mounts_find(mounts, dir.stx_mnt_id);
    return mount && strstr(mount->super_options, "hidepid=");
}

static int by_pid(const void *first, const void *second)
{
    const struct task *a = *(struct task *const *)first, *b = *(struct task *const *)second;

    if (!a || !b)
        return !a - !b;
    return (a->view.pid > b->view.pid) - (a->view.pid < b->view.pid);
}

/* Fills `tasks` in PID order. A process that the query names twice is listed once. */
static int index_tasks(struct nsi_snapshot *snapshot)
{
    struct task **processes = snapshot->processes;

    /* procfs lists its processes in order, so most scans need no sorting. */
    size_t sorted = 1;
    while (sorted < snapshot->process_count &&
           by_pid(&processes[sorted - 1], &processes[sorted]) <= 0)
        sorted++;
    if (sorted < snapshot->process_count)
        qsort(processes, snapshot->process_count, sizeof(struct task *), by_pid);
    for (size_t i = 0; i < snapshot->process_count; i++) {
        if (i && by_pid(&processes[i - 1], &processes[i]) == 0)
            continue;
        for (struct task *task = processes[i]; task; task = task->next_thread) {
            if (nsip_grow(&snapshot->tasks, snapshot->task_count, sizeof(struct task *)) < 0)
                return -ENOMEM;
            task->view.index = snapshot->task_count;
            snapshot->tasks[snapshot->task_count++] = task;
        }
    }
    return 0;
}

static void free_process(struct task *task)
{
    for (struct task *next; task; task = next) {
        next = task->next_thread;
        for (struct holder *holder; (holder = task->holders); free(holder))
            task->holders = holder->next_of_task;
        nsip_task_clear(&task->view);
        free(task);
    }
}

static void find_single_namespaces(struct nsi_snapshot *snapshot)
{
    unsigned kinds = nsip_find_single_kinds(snapshot->query.kinds);
    char link[32];

    for (int kind = 0; kind < NSI_KIND_COUNT; kind++) {
        if (!(kinds & NSI_KIND_BIT(kind)))
            continue;
        snprintf(link, sizeof(link), "/proc/self/ns/%s", nsi_kind_name(kind));
        if (nsip_read_namespace(AT_FDCWD, link, &snapshot->single_inodes[kind]) == 0)
            snapshot->single_kinds |= NSI_KIND_BIT(kind);
    }
}

static int scan(struct nsi_snapshot *snapshot, const struct nsi_query *query)
{
    /* A task's mnt link then tells whether its other links are denied or already released. */
    if (!query->pids && !snapshot->is_fixture && (query->kinds & NSI_KIND_BIT(NSI_MNT)))
        find_single_namespaces(snapshot);
    int r = nsip_scan_processes(snapshot, query->pids, query->pid_count);

    if (r < 0 || !snapshot->single_kinds ||
        nsip_find_single_kinds(snapshot->single_kinds) == snapshot->single_kinds)
        return r;
    /* A second namespace was created during the scan, and any task may be in it. */
    while (snapshot->process_count)
        free_process(snapshot->processes[--snapshot->process_count]);
    snapshot->single_kinds = 0;
    if (lseek(snapshot->proc_fd, 0, SEEK_SET) < 0)
        return nsip_errno();
    return nsip_scan_processes(snapshot, NULL, 0);
}

static int fill(struct nsi_snapshot *snapshot, const struct nsi_query *query)
{
    struct stat own;

    if ((query->fields & HOLDER_FIELDS) && stat("/proc/self/ns/mnt", &own) == 0)
        snapshot->nsfs_device = own.st_dev;
    /* Snapshots of single processes are many, and are seldom asked whether they are partial. */
    snapshot->lists_all = !query->pids;
    snapshot->partial = snapshot->lists_all && hides_processes(snapshot->proc_fd);
    if (query->fields & (NSI_READ_DESCRIPTORS | NSI_READ_SOCKETS))
        snapshot->pids_are_ours = nsip_procfs_is_ours(snapshot->proc_fd);
    snapshot->end_ticks = UINT64_MAX;

    int r = scan(snapshot, query);
    snapshot->end_ticks = nsip_ticks_now();
    if (r == 0)
        r = index_tasks(snapshot);
    return r < 0 ? r : nsip_join_namespaces(snapshot);
}

int nsip_snapshot_take(const struct nsi_query *query, unsigned unlisted_kinds,
                       struct nsi_snapshot **snapshot)
{
    struct nsi_query ours = NSI_QUERY_INIT;
    int r = nsip_copy_sized(&ours, sizeof(ours), query);

    if (r < 0)
        return r;
    nsip_clear_failure(ours.failure);
    if (ours.fields & NSI_READ_BIND_MOUNTS)
        ours.kinds |= NSI_KIND_BIT(NSI_MNT);
    if (ours.fields & (NSI_READ_DESCRIPTORS | NSI_READ_SOCKETS))
        ours.kinds |= NSI_KIND_BIT(NSI_NET);

    SCOPED_SNAPSHOT struct nsi_snapshot *taken = calloc(1, sizeof(*taken));
    if (!taken)
        return -ENOMEM;
    taken->query = ours;
    taken->unlisted_kinds = unlisted_kinds;
    taken->query.proc_root = NULL;
    taken->query.pids = NULL;
    taken->query.failure = NULL;
    taken->proc_fd =
        open(ours.proc_root ? ours.proc_root : "/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (taken->proc_fd < 0)
        return errno == ENOENT ? -ENOENT : nsip_errno();
    taken->is_fixture = ours.proc_root && !nsip_is_procfs(taken->proc_fd);

    struct failure failure = {false, ours.failure};
    taken->failure = ours.failure ? &failure : NULL;
    r = fill(taken, &ours);
    taken->failure = NULL;
    if (r < 0)
        return r;
    *snapshot = taken;
    taken = NULL;
    return 0;
}

int nsi_snapshot_take(const struct nsi_query *query, struct nsi_snapshot **snapshot)
{
    return nsip_snapshot_take(query, 0, snapshot);
}

void nsi_snapshot_free(struct nsi_snapshot *snapshot)
{
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->process_count; i++)
        free_process(snapshot->processes[i]);
    for (size_t i = 0; i < snapshot->namespace_count; i++)
        free(snapshot->namespaces[i]);
    free(snapshot->processes);
    free(snapshot->tasks);
    free(snapshot->namespaces);
    free(snapshot->buckets);
    nsip_close(&snapshot->proc_fd);
    free(snapshot);
}

bool nsi_snapshot_is_partial(const struct nsi_snapshot *snapshot)
{
    return snapshot->lists_all ? snapshot->partial : hides_processes(snapshot->proc_fd);
}

const struct nsi_task *nsi_snapshot_task(const struct nsi_snapshot *snapshot, size_t index)
{
    return index < snapshot->task_count ? &snapshot->tasks[index]->view : NULL;
}

size_t nsi_snapshot_task_count(const struct nsi_snapshot *snapshot)
{
    return snapshot->task_count;
}

const struct nsi_task *nsi_snapshot_find_process(const struct nsi_snapshot *snapshot, pid_t pid)
{
    size_t low = 0, high = snapshot->task_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (snapshot->tasks[middle]->view.pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    const struct nsi_task *task = nsi_snapshot_task(snapshot, low);
    return task && task->pid == pid ? task : NULL;
}

/* Detects PID reuse by the start time. */
static bool is_same_task(const struct nsi_snapshot *snapshot, const struct nsi_task *known,
                         const struct nsi_task *now)
{
    return known->fields & NSI_READ_STAT ? now->start_ticks == known->start_ticks
                                         : now->start_ticks <= snapshot->end_ticks;
}

int nsi_task_open(const struct nsi_snapshot *snapshot, const struct nsi_task *task)
{
    struct nsi_task now = {0};
    int fd = nsip_task_dir_open(snapshot->proc_fd, task->pid, task->tid);

    if (fd < 0)
        return fd;
    int r = nsip_task_read((struct task_dir){fd, .is_fixture = snapshot->is_fixture}, &now,
                           NSI_READ_STAT, 0);
    if (r == 0 && is_same_task(snapshot, task, &now))
        return fd;
    close(fd);
    return r < 0 ? r : -ESRCH;
}

/* Frees the arrays that were read into `updated` and that `task` does not share. */
static void free_additions(struct nsi_task *updated, const struct nsi_task *task)
{
    if (task->fields & NSI_READ_CGROUPS)
        updated->cgroups = NULL;
    if (task->fields & NSI_READ_STATUS) {
        updated->ns_pids = NULL;
        updated->groups = NULL;
    }
    nsip_task_clear(updated);
}

int nsi_snapshot_load(struct nsi_snapshot *snapshot, const struct nsi_task *task, unsigned fields,
                      unsigned kinds)
{
    bool lacking = fields & ~task->fields & (NSI_READ_STAT | NSI_READ_STATUS | NSI_READ_CGROUPS);

    if (nsi_snapshot_task(snapshot, task->index) != task)
        return -EINVAL;
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++)
        lacking |= (kinds & NSI_KIND_BIT(kind)) && !task->namespaces[kind];
    if (!lacking)
        return 0;
    SCOPED_DIR struct task_dir dir =
        nsip_dir_open(snapshot, snapshot->proc_fd, task->pid, task->tid, kinds);
    if (dir.fd < 0)
        return dir.fd;

    struct nsi_task updated = *task;
    updated.fields &= ~(unsigned)NSI_READ_STAT;
    int r = nsip_task_read(dir, &updated, fields | NSI_READ_STAT, kinds);
    bool has_start = (updated.fields & NSI_READ_STAT) || (snapshot->is_fixture && r == 0);
    if (has_start && is_same_task(snapshot, task, &updated)) {
        /* Do not write the members before `fields`: another thread's search may be reading them. */
        const size_t fixed = offsetof(struct nsi_task, fields);

        memcpy((char *)&snapshot->tasks[task->index]->view + fixed, (char *)&updated + fixed,
               sizeof(updated) - fixed);
        return r;
    }
    free_additions(&updated, task);
    snapshot->tasks[task->index]->view.denied |= r == -EACCES;
    return r < 0 ? r : -ESRCH;
}
