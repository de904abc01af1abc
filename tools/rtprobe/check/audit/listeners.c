#include "check/audit/listeners.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/text.h"

#define MAX_DESCRIPTORS 65536
#define MAX_TABLE_BYTES (64 << 20)
#define LISTENING 0x10000 /* among the flags of /proc/net/unix */

static const char *const engines[] = {"dockerd",     "containerd", "podman", "crio",
                                      "cri-dockerd", "buildkitd",  NULL};

static int by_inode(const void *first, const void *second)
{
    const struct listener *a = first, *b = second;

    return (a->inode > b->inode) - (a->inode < b->inode);
}

static bool is_host_process(const struct inspection *inspection, const struct nsi_task *task)
{
    return task->pid == task->tid && nsi_check_owner(inspection->check, task) < 0 &&
           nsi_snapshot_load(inspection->snapshot, task, NSI_READ_STAT, 0) == 0 &&
           !task->kernel_thread;
}

/* Reads net/unix for the task's network namespace. Returns false if the task is gone. */
static bool read_table(struct listeners *listeners, const struct nsi_task *task)
{
    AUTO_CLOSE int task_fd = nsi_task_open(listeners->inspection->snapshot, task);
    AUTO_CLOSE int fd = task_fd < 0 ? -1 : openat(task_fd, "net/unix", O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *table = NULL;

    if (fd < 0 || fd_read_all(fd, MAX_TABLE_BYTES, &table, NULL) < 0)
        return false;
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        char flags[12], inode[24];
        int path_at = 0;

        if (sscanf(line, "%*s %*s %*s %11s %*s %*s %23s %n", flags, inode, &path_at) != 2 ||
            !(strtoul(flags, NULL, 16) & LISTENING))
            continue;
        const char *path = line + path_at;
        /* An abstract socket has no file, and a path in /proc/self/fd cannot be resolved now. */
        if (*path && *path != '@' && !path_below(path, "/proc"))
            *ARRAY_APPEND(listeners->items, listeners->count) =
                (struct listener){strtoull(inode, NULL, 10), xstrdup(path)};
    }
    return true;
}

static void read_tables(struct listeners *listeners)
{
    struct inspection *inspection = listeners->inspection;
    AUTO_FREE uint64_t *seen = NULL;
    size_t seen_count = 0;
    const struct nsi_task *task;

    for (size_t i = 0; (task = nsi_snapshot_task(inspection->snapshot, i)); i++) {
        if (task->pid != task->tid ||
            nsi_snapshot_load(inspection->snapshot, task, 0, NSI_KIND_BIT(NSI_NET)) < 0)
            continue;
        size_t at = 0;
        while (at < seen_count && seen[at] != task->namespaces[NSI_NET])
            at++;
        if (at == seen_count && is_host_process(inspection, task) && read_table(listeners, task))
            *ARRAY_APPEND(seen, seen_count) = task->namespaces[NSI_NET];
    }
    if (listeners->count)
        qsort(listeners->items, listeners->count, sizeof(*listeners->items), by_inode);
}

/* Records the task in each listener that it has open. Returns 0 or a negative errno. */
static int mark_holder(struct listeners *listeners, const struct nsi_task *task, bool as_engine)
{
    AUTO_CLOSE int task_fd = nsi_task_open(listeners->inspection->snapshot, task);
    if (task_fd < 0)
        return task_fd;
    AUTO_CLOSE int dir = openat(task_fd, "fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    int r = dir < 0 ? -errno : dir_list(dir, ".", MAX_DESCRIPTORS, &names);

    for (size_t i = 0; i < names.count; i++) {
        char link[40] = "";

        if (readlinkat(dir, names.items[i], link, sizeof(link) - 1) < 0 && errno == EACCES)
            return -EACCES;
        if (!text_starts_with(link, "socket:["))
            continue;
        struct listener key = {strtoull(link + strlen("socket:["), NULL, 10)};
        struct listener *held =
            bsearch(&key, listeners->items, listeners->count, sizeof(key), by_inode);
        if (held)
            *(as_engine ? &held->engine : &held->root_daemon) = task;
    }
    return r;
}

static void mark_engines(struct listeners *listeners)
{
    struct inspection *inspection = listeners->inspection;
    const struct nsi_task *task;

    if (listeners->engines_read)
        return;
    listeners->engines_read = true;
    for (size_t i = 0; (task = nsi_snapshot_task(inspection->snapshot, i)); i++)
        if (is_host_process(inspection, task) && text_is_among(task->name, engines))
            mark_holder(listeners, task, true);
}

/*
 * Sets each `root_daemon`. systemd also holds the sockets of the daemons that it activates. The
 * holder with the highest PID is kept, so that the daemon is named and not systemd.
 */
static void mark_root_daemons(struct listeners *listeners)
{
    struct inspection *inspection = listeners->inspection;
    const struct nsi_task *task;

    if (listeners->daemons_read)
        return;
    listeners->daemons_read = true;
    listeners->incomplete = nsi_snapshot_is_partial(inspection->snapshot);
    for (size_t i = 0; (task = nsi_snapshot_task(inspection->snapshot, i)); i++) {
        if (!is_host_process(inspection, task) ||
            nsi_snapshot_load(inspection->snapshot, task, NSI_READ_STATUS, 0) < 0 ||
            (task->uids[0] && task->uids[1] && task->uids[2]) || task->exiting)
            continue;
        int r = mark_holder(listeners, task, false);
        listeners->incomplete |= r < 0 && r != -ESRCH && r != -ENOENT;
    }
}

/* Some daemons, such as Postfix, bind to paths that are relative to their working directory. */
static void resolve_relative(struct listeners *listeners, struct listener *listener)
{
    mark_engines(listeners);
    if (!listener->engine)
        mark_root_daemons(listeners);
    const struct nsi_task *holder = listener->engine ? listener->engine : listener->root_daemon;
    char *path = holder ? xasprintf("/proc/%d/cwd/%s", holder->pid, listener->path) : NULL;

    free(listener->path);
    listener->path = path;
}

struct listeners *listeners_read(struct inspection *inspection)
{
    struct listeners *listeners = xcalloc(1, sizeof(*listeners));

    *listeners = (struct listeners){inspection, .lock = PTHREAD_MUTEX_INITIALIZER};
    read_tables(listeners);
    for (size_t i = 0; i < listeners->count; i++)
        if (*listeners->items[i].path != '/')
            resolve_relative(listeners, &listeners->items[i]);
    return listeners;
}

void listeners_free(struct listeners *listeners)
{
    for (size_t i = 0; listeners && i < listeners->count; i++)
        free(listeners->items[i].path);
    if (listeners)
        free(listeners->items);
    free(listeners);
}

bool listener_is_engine(struct listeners *listeners, const struct listener *listener)
{
    pthread_mutex_lock(&listeners->lock);
    mark_engines(listeners);
    pthread_mutex_unlock(&listeners->lock);
    return listener->engine;
}

const char *listener_root_daemon(struct listeners *listeners, const struct listener *listener)
{
    struct stat file;

    pthread_mutex_lock(&listeners->lock);
    mark_root_daemons(listeners);
    pthread_mutex_unlock(&listeners->lock);
    if (listener->root_daemon)
        return listener->root_daemon->name;
    if (!listeners->incomplete || stat(listener->path, &file) < 0)
        return NULL;
    return S_ISSOCK(file.st_mode) && file.st_uid == 0 ? "" : NULL;
}
