/* Walks the state directories of runtimes and engines. state.c parses the files that it finds. */
#include "check/discovery.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "driver/known_runtimes.h"
#include "util/text.h"

#define CREATION_LIMIT_S 20
#define CONTAINERD_TASKS "io.containerd.runtime.v2.task"
#define MICROK8S_CONTAINERD "/var/snap/microk8s/common/run/containerd"

size_t scan_thread_count(void)
{
    cpu_set_t allowed;

    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

void for_each_container(size_t count, int (*step)(size_t index, void *context), void *context)
{
    nsi_for_each(count, CONTAINERS_PER_THREAD, scan_thread_count(), step, context);
}

struct nsi_snapshot *snapshot_of_process(pid_t pid, unsigned fields, unsigned kinds)
{
    struct nsi_query query = {sizeof(query), NULL, fields, kinds, &pid, 1, 1};
    struct nsi_snapshot *snapshot;

    if (pid <= 0 || nsi_snapshot_take(&query, &snapshot) < 0)
        return NULL;
    if (nsi_snapshot_task_count(snapshot))
        return snapshot;
    nsi_snapshot_free(snapshot);
    return NULL;
}

double task_age_s(const struct nsi_task *task)
{
    struct timespec uptime;

    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return (double)uptime.tv_sec + (double)uptime.tv_nsec / 1e9 -
           (double)task->start_ticks / (double)sysconf(_SC_CLK_TCK);
}

bool task_is_in_cgroup(const struct nsi_task *task, const char *path)
{
    for (size_t i = 0; i < task->cgroup_count; i++)
        if (path_below(task->cgroups[i].path, path))
            return true;
    return false;
}

struct found_container *found_new(const char *id)
{
    struct found_container *container = xcalloc(1, sizeof(*container));

    *container =
        (struct found_container){xstrdup(id), .listed = true, .record = NSI_CONTAINER_INIT};
    return container;
}

struct found_container *discovery_add(struct discovery *discovery, const char *id)
{
    return *ARRAY_APPEND(discovery->items, discovery->count) = found_new(id);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Compares inodes, because a link or a bind mount can give a directory a second path: Docker says
 * /var/run for /run. A match is checked again, since a removed directory's inode may be reused.
 */
static bool was_searched(const struct discovery *discovery, const struct stat *dir)
{
    struct stat now;

    for (size_t i = 0; i < discovery->dirs.count; i++)
        if (is_same_file(&discovery->dir_files[i], dir) &&
            stat(discovery->dirs.items[i], &now) == 0 && is_same_file(&now, dir))
            return true;
    return false;
}

/*
 * If an ancestor of `dir` denies access, `dir` may not even exist. So this names the ancestor, and
 * only once.
 */
static void note_unreadable(struct discovery *discovery, const char *dir, int code)
{
    AUTO_FREE char *path = xstrdup(dir);
    struct stat file;

    while (stat(path, &file) < 0 && errno == EACCES && strrchr(path, '/') > path)
        *strrchr(path, '/') = '\0';
    AUTO_FREE char *text = xasprintf("cannot read %s: %s", path, strerror(code));
    if (!strings_contain(&discovery->unreadable, text))
        strings_add(&discovery->unreadable, text);
}

void discovery_list_dir(struct discovery *discovery, const char *dir, struct strings *names)
{
    struct dirent **entries;
    struct stat file;
    int count = stat(dir, &file);

    if (count == 0 && was_searched(discovery, &file))
        return;
    if (count < 0 || (count = scandir(dir, &entries, NULL, alphasort)) < 0) {
        if (errno != ENOENT && errno != ENOTDIR)
            note_unreadable(discovery, dir, errno);
        return;
    }
    size_t known = discovery->dirs.count;
    *ARRAY_APPEND(discovery->dir_files, known) = file;
    strings_add(&discovery->dirs, dir);
    for (int i = 0; i < count; free(entries[i++]))
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            strings_add(names, entries[i]->d_name);
    free(entries);
}

struct root_reading {
    const struct discovery *discovery;
    const char *dir;
    struct strings names;
    struct state *states; /* one for each name */
};

static int read_state(size_t index, void *context)
{
    struct root_reading *root = context;

    root->states[index] = state_read(root->discovery, root->dir, root->names.items[index]);
    return 0;
}

static void read_root(struct discovery *discovery, const char *dir, int depth);

static void take_state(struct discovery *discovery, struct state state, const char *path, int depth)
{
    bool is_state = state.container || state.problem;
    struct stat file;

    if (state.container)
        *ARRAY_APPEND(discovery->items, discovery->count) = state.container;
    if (state.problem)
        strings_add(&discovery->unreadable, state.problem);
    free(state.problem);
    if ((state.container && state.container->running) || lstat(path, &file) < 0 ||
        !S_ISDIR(file.st_mode))
        return;
    /*
     * A recently modified directory without a state file is a container being created. If it has
     * subdirectories, though, it is only an intermediate directory below a --root.
     */
    if ((state.container ? state.container->creating : !is_state && file.st_nlink <= 2) &&
        time(NULL) - file.st_mtime < CREATION_LIMIT_S)
        discovery->creation_under_way = true;
    if (is_state || depth == 0)
        strings_add(&discovery->unfinished, path);
    else if (!text_ends_with(path, "/rootfs")) /* the container controls the files in there */
        read_root(discovery, path, depth - 1);
}

static void read_root(struct discovery *discovery, const char *dir, int depth)
{
    struct root_reading root = {discovery, dir};
    size_t searched = discovery->dirs.count;

    discovery_list_dir(discovery, dir, &root.names);
    if (discovery->dirs.count > searched)
        strings_add(&discovery->roots, dir);
    if (!root.names.count)
        return;
    root.states = xcalloc(root.names.count, sizeof(*root.states));
    for_each_container(root.names.count, read_state, &root);
    for (size_t i = 0; i < root.names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, root.names.items[i]);
        take_state(discovery, root.states[i], path, depth);
    }
    free(root.states);
    strings_clear(&root.names);
}

void discovery_read_late(struct discovery *discovery, const char *id)
{
    for (size_t i = 0; i < discovery->roots.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", discovery->roots.items[i], id);

        if (access(path, F_OK) < 0)
            continue;
        struct state state = state_read(discovery, discovery->roots.items[i], id);
        if (state.container)
            state.container->listed = !discovery->limited;
        take_state(discovery, state, path, 0);
        return;
    }
}

static bool is_known(const struct discovery *discovery, const char *id)
{
    for (size_t i = 0; i < discovery->count; i++)
        if (strcmp(discovery->items[i]->id, id) == 0)
            return true;
    return false;
}

/*
 * Reads a containerd task. Its options.json names the runtime's state directory, if that is not the
 * default one.
 */
static void read_task(struct discovery *discovery, const char *bundle, const char *namespace)
{
    AUTO_FREE char *path = xasprintf("%s/options.json", bundle);
    AUTO_JSON json_object *options = NULL;
    const char *id = strrchr(bundle, '/') + 1;
    struct error ignored;

    if (is_known(discovery, id))
        return;
    state_read_json(path, &options, &ignored);
    if (json_get_text(options, "root")) {
        AUTO_FREE char *root = xasprintf("%s/%s", json_get_text(options, "root"), namespace);
        read_root(discovery, root, 0);
    }
    if (!is_known(discovery, id))
        state_read_shim(discovery, bundle);
}

static void read_tasks(struct discovery *discovery, const char *state)
{
    AUTO_FREE char *top = xasprintf("%s/" CONTAINERD_TASKS, state);
    AUTO_STRINGS struct strings namespaces = {0};

    discovery_list_dir(discovery, top, &namespaces);
    for (size_t i = 0; i < namespaces.count; i++) {
        AUTO_FREE char *dir = xasprintf("%s/%s", top, namespaces.items[i]);
        AUTO_STRINGS struct strings ids = {0};

        discovery_list_dir(discovery, dir, &ids);
        for (size_t j = 0; j < ids.count; j++) {
            AUTO_FREE char *bundle = xasprintf("%s/%s", dir, ids.items[j]);
            read_task(discovery, bundle, namespaces.items[i]);
        }
    }
}

static void read_runtime_roots(struct discovery *discovery, const char *dir, int depth)
{
    for (const struct known_runtime *known = known_runtimes; known->name; known++) {
        AUTO_FREE char *root = xasprintf("%s/%s", dir, known->state_root ?: known->name);

        if (known->state_format)
            read_root(discovery, root, depth);
    }
}

static void read_docker(struct discovery *discovery, const char *exec_root)
{
    AUTO_STRINGS struct strings names = {0};

    discovery_list_dir(discovery, exec_root, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *root = xasprintf("%s/%s", exec_root, names.items[i]);
        if (text_starts_with(names.items[i], "runtime-"))
            read_root(discovery, root, 1);
    }
}

static void read_containerd(struct discovery *discovery, const char *state)
{
    /* One level deeper, for containerd's namespaces. */
    read_runtime_roots(discovery, state, 1);
    read_tasks(discovery, state);
}

/* Where engines keep state, below a directory such as /run. */
static const struct {
    const char *dir;
    void (*read)(struct discovery *, const char *);
} engine_dirs[] = {
    {KATA_SANDBOXES, discovery_read_kata}, /* before the engines, whose tasks say less */
    {"docker", read_docker},
    {"snap.docker", read_docker},
    {"containerd", read_containerd},
    {"docker/containerd/daemon", read_containerd}, /* a containerd started by dockerd */
    {"snap.docker/containerd/daemon", read_containerd},
    {"k3s/containerd", read_containerd}, /* also RKE2 */
    {"k0s/containerd", read_containerd},
    {"systemd/machines", discovery_read_machines},
};

static void read_usual_roots(struct discovery *discovery, const char *run)
{
    read_runtime_roots(discovery, run, 0);
    for (size_t i = 0; i < ARRAY_SIZE(engine_dirs); i++) {
        AUTO_FREE char *dir = xasprintf("%s/%s", run, engine_dirs[i].dir);
        engine_dirs[i].read(discovery, dir);
    }
}

static void read_users_roots(struct discovery *discovery)
{
    const char *own = getenv("XDG_RUNTIME_DIR");
    AUTO_STRINGS struct strings users = {0};

    if (own && *own == '/')
        read_usual_roots(discovery, own);
    if (geteuid() == 0)
        discovery_list_dir(discovery, "/run/user", &users);
    for (size_t i = 0; i < users.count; i++) {
        AUTO_FREE char *run = xasprintf("/run/user/%s", users.items[i]);
        read_usual_roots(discovery, run);
    }
}

int discovery_read(struct discovery *discovery, const struct strings *roots, struct error *err)
{
    size_t root_count = roots ? roots->count : 0;
    int r = nsi_mounts_read(-1, &discovery->mounts);

    if (r < 0)
        return error_set(err, EIO, "cannot read /proc/self/mountinfo: %s", strerror(-r));
    discovery->self = snapshot_of_process(getpid(), NSI_READ_CGROUPS, 0);
    for (size_t i = 0; i < root_count; i++) {
        AUTO_FREE char *root = realpath(roots->items[i], NULL);
        struct stat dir;

        if (!root || stat(root, &dir) < 0)
            return error_errno(err, "--root %s", roots->items[i]);
        if (!S_ISDIR(dir.st_mode))
            return error_set(err, ENOTDIR, "--root %s is not a directory", roots->items[i]);
        read_root(discovery, root, 2);
    }

    size_t given = discovery->count, unreadable = discovery->unreadable.count;
    read_usual_roots(discovery, "/run");
    read_containerd(discovery, MICROK8S_CONTAINERD);
    read_users_roots(discovery);
    if (root_count) {
        for (size_t i = given; i < discovery->count; i++)
            discovery->items[i]->listed = false;
        while (discovery->unreadable.count > unreadable) {
            char **last = &discovery->unreadable.items[--discovery->unreadable.count];
            free(*last);
            *last = NULL;
        }
        discovery->limited = true;
    }
    return 0;
}

bool found_has_ended(const struct found_container *container)
{
    const struct nsi_container *record = &container->record;
    /* Init's other threads may outlive its main thread, so they are read if it has exited. */
    const unsigned reads[] = {NSI_READ_STAT, NSI_READ_STAT | NSI_READ_THREADS};

    if (!container->running || record->init_pid <= 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(reads); i++) {
        AUTO_SNAPSHOT struct nsi_snapshot *snapshot =
            snapshot_of_process(record->init_pid, reads[i], 0);
        const struct nsi_task *task = snapshot ? nsi_snapshot_task(snapshot, 0) : NULL;

        if (!task || task->denied) /* gone, or behind hidepid */
            return kill(record->init_pid, 0) < 0 && errno == ESRCH;
        if (record->init_start_ticks && record->init_start_ticks != task->start_ticks)
            return true;
        for (size_t j = 0; (task = nsi_snapshot_task(snapshot, j)); j++)
            if (!task->exiting)
                return false;
    }
    return true;
}

json_object *found_config(struct found_container *container)
{
    /* Prefer crun's copy in the state directory, because the bundle may have been edited since. */
    const char *dirs[] = {container->state_dir, container->bundle};

    for (size_t i = 0; i < 2 && !container->config_read && !container->config; i++) {
        if (!dirs[i])
            continue;
        AUTO_FREE char *path = xasprintf("%s/config.json", dirs[i]);
        struct error ignored;
        state_read_config(path, &container->config, &ignored);
    }
    container->config_read = true;
    return container->config;
}

void found_drop_config(struct found_container *container)
{
    if (!container->runc_config)
        return;
    state_json_release(&container->config);
    container->config_read = false;
}

char *found_label(const struct found_container *container)
{
    if (container->name)
        return xstrdup(container->name);
    return xstrndup(container->id, strspn(container->id, "0123456789abcdef") == 64 ? 12 : 255);
}

static void found_free(struct found_container *container)
{
    for (size_t i = 0; i < container->record.cgroup_count; i++) {
        free((char *)container->record.cgroups[i].controllers);
        free((char *)container->record.cgroups[i].path);
    }
    free((void *)container->record.cgroups);
    free((char *)container->record.rootfs);
    json_object_put(container->config);
    json_object_put(container->excerpt);
    json_object_put(container->runc_config);
    json_object_put(container->ports);
    free(container->id);
    free(container->state_dir);
    free(container->bundle);
    free(container->name);
    free(container->image);
    free(container->pod_id);
    free(container->pod_name);
    free(container);
}

void discovery_clear(struct discovery *discovery)
{
    for (size_t i = 0; i < discovery->count; i++)
        found_free(discovery->items[i]);
    free(discovery->items);
    strings_clear(&discovery->unreadable);
    strings_clear(&discovery->dirs);
    free(discovery->dir_files);
    strings_clear(&discovery->roots);
    strings_clear(&discovery->unfinished);
    nsi_mounts_free(discovery->mounts);
    nsi_snapshot_free(discovery->self);
    nsi_resolver_free(discovery->resolver);
    json_object_put(discovery->stores);
    *discovery = (struct discovery){0};
}
