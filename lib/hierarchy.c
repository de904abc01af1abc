/* Finds each cgroup hierarchy's mount, and converts between cgroup paths, ids and directories. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "resolver.h"

#define ROOT_CGROUP_INODE 1
#define FILEID_KERNFS 0xfe /* the type of a file handle that holds only a cgroup's id */

/* Whether the mount is of the hierarchy that has the first of `controllers`. */
static bool mounts_hierarchy(const struct nsi_mount *mount, const char *controllers)
{
    size_t length = controllers ? strcspn(controllers, ",") : 0;

    if (strcmp(mount->type, length ? "cgroup" : "cgroup2") != 0)
        return false;
    for (const char *option = mount->super_options; length && option;
         option = strchr(option + 1, ',')) {
        const char *name = option + (*option == ',');

        if (strncmp(name, controllers, length) == 0 && (name[length] == ',' || !name[length]))
            return true;
    }
    return !length;
}

/* Removes each leading "/.." from `*path`, and returns their number. */
static size_t take_steps_up(const char **path)
{
    size_t steps = 0;

    for (; nsip_path_is_within(*path, "/.."); *path += strlen("/.."))
        steps++;
    return steps;
}

const char *nsip_full_path(const char *root, const char *path, char *buffer)
{
    if (!root)
        return NULL;
    size_t length = strlen(root);
    for (size_t steps = take_steps_up(&path); steps; steps--) {
        if (!length)
            return NULL;
        length = (size_t)((const char *)memrchr(root, '/', length) - root);
    }
    if (!length)
        return *path ? path : "/";
    if (length + strlen(path) >= PATH_MAX)
        return NULL;
    stpcpy(mempcpy(buffer, root, length), path[0] && path[1] ? path : "");
    return buffer;
}

char *nsip_namespace_path(const char *root, const char *full, size_t length, char *buffer)
{
    size_t shared = root ? strlen(root) : 0;
    char *end = buffer;

    while (shared && (shared > length || memcmp(root, full, shared) != 0 ||
                      (shared < length && full[shared] != '/'))) {
        end = stpcpy(end, "/..");
        shared = (size_t)((const char *)memrchr(root, '/', shared) - root);
    }
    end = mempcpy(end, full + shared, length - shared);
    return stpcpy(end, end == buffer ? "/" : "");
}

const char *nsip_path_in_mount(const struct hierarchy *hierarchy, const char *full)
{
    if (!nsip_path_is_within(full, hierarchy->top))
        return NULL;
    const char *below = full + strlen(hierarchy->top);
    for (const char *slash = below; (slash = strchr(slash, '/')); slash++)
        if (nsip_path_is_within(slash, "/.."))
            return NULL;
    below += strspn(below, "/");
    return *below ? below : ".";
}

/* A search of a hierarchy for one cgroup. */
struct search {
    size_t max_depth;
    uint64_t id;          /* the cgroup to find, or 0 to find the root of the caller's namespace */
    const char *own_path; /* the caller's cgroup, from that root */
    char *path;           /* PATH_MAX bytes, for the result */
};

/* cgroup.procs gives the PIDs of the reader's PID namespace, so getpid() is the one to find. */
static bool holds_caller(int dir_fd, const char *name, const char *own_path)
{
    SCOPED_MEMORY char *text = NULL;
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s%s/cgroup.procs", name, own_path);
    if (nsip_read_file(dir_fd, path, &text) < 0)
        return false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (strtol(line, NULL, 10) == getpid())
            return true;
    return false;
}

/* Searches below the directory `name`, whose path is the first `length` bytes of `search->path`. */
static bool search_below(const struct search *search, int parent_fd, const char *name,
                         size_t length, size_t depth)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    bool found = false;

    if (!dir) {
        nsip_close(&fd);
        return false;
    }
    for (const struct dirent64 *entry; !found && (entry = readdir64(dir));) {
        size_t longer = length + 1 + strlen(entry->d_name);

        if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
            strcmp(entry->d_name, "..") == 0 || longer >= PATH_MAX)
            continue;
        stpcpy(stpcpy(search->path + length, "/"), entry->d_name);
        found = search->id ? entry->d_ino == search->id
                           : depth == search->max_depth &&
                                 holds_caller(fd, entry->d_name, search->own_path);
        if (!found && depth < search->max_depth)
            found = search_below(search, fd, entry->d_name, longer, depth + 1);
    }
    closedir(dir);
    return found;
}

/* Asks the kernel for the cgroup. That needs CAP_DAC_READ_SEARCH. */
static int find_by_handle(const struct hierarchy *hierarchy, uint64_t id, char *buffer)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + sizeof(id)];
    } file = {{sizeof(id), FILEID_KERNFS}};
    char link[48], dir[PATH_MAX] = "";
    struct stat found;

    memcpy(file.room + sizeof(file.handle), &id, sizeof(id));
    SCOPED_FD int fd =
        open_by_handle_at(hierarchy->fd, &file.handle, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ESTALE || errno == ENOTDIR ? -ESRCH : -EACCES;
    snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
    if (readlink(link, dir, sizeof(dir) - 1) < 0 ||
        !nsip_path_is_within(dir, hierarchy->mount->path) ||
        snprintf(buffer, PATH_MAX, "%s%s", hierarchy->top, dir + strlen(hierarchy->mount->path)) >=
            PATH_MAX)
        return -EACCES;
    /* The link is misleading if the cgroup is outside the mount, or has just been removed. */
    return stat(dir, &found) == 0 && found.st_ino == id ? 0 : -EACCES;
}

int nsip_find_cgroup(const struct hierarchy *hierarchy, uint64_t id, char *buffer)
{
    const struct search search = {SIZE_MAX, id, NULL, buffer};
    int r = id ? find_by_handle(hierarchy, id, buffer) : -ESRCH;
    struct stat top;

    if (r != -EACCES)
        return r;
    snprintf(buffer, PATH_MAX, "%s", hierarchy->top);
    if (fstat(hierarchy->fd, &top) == 0 && top.st_ino == id)
        return 0;
    return search_below(&search, hierarchy->fd, ".", strlen(buffer), 1) ? 0 : -ESRCH;
}

/*
 * A mount from outside the caller's namespace, such as the host's /sys/fs/cgroup in an agent's
 * container, has a root of "/.." repeated. That tells how deep the namespace's root is, but not its
 * path. So look for the cgroup at that depth which has the caller below it.
 */
static char *find_namespace_root(const struct hierarchy *hierarchy, const struct nsi_task *self,
                                 size_t depth)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < self->cgroup_count; i++) {
        const struct search search = {depth, 0, self->cgroups[i].path, path};

        if (mounts_hierarchy(hierarchy->mount, self->cgroups[i].controllers) &&
            !nsip_path_is_within(search.own_path, "/..") &&
            search_below(&search, hierarchy->fd, ".", 0, 1))
            return strdup(path);
    }
    return NULL;
}

/* How much of its hierarchy a mount shows. More is better. */
static ptrdiff_t reach_of(const struct nsi_mount *mount)
{
    const char *rest = mount->root;
    size_t steps = take_steps_up(&rest);

    return *rest ? 1 - (ptrdiff_t)strlen(mount->root) : (ptrdiff_t)steps;
}

static void add_mount(struct nsi_resolver *resolver, const struct nsi_mount *mount)
{
    struct hierarchy *slot = resolver->hierarchies, *end = slot + resolver->hierarchy_count;
    struct statx top;

    if (!resolver->in_cgroup_namespace && nsip_path_is_within(mount->root, "/.."))
        return;
    while (slot < end && slot->mount->device != mount->device)
        slot++;
    if (slot < end ? reach_of(slot->mount) >= reach_of(mount)
                   : resolver->hierarchy_count == MAX_HIERARCHIES)
        return;
    int fd = open(mount->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A later mount may cover this one. */
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_UID | STATX_INO | STATX_MNT_ID, &top) < 0 ||
        top.stx_mnt_id != mount->id) {
        nsip_close(&fd);
        return;
    }
    if (slot < end)
        close(slot->fd);
    else
        resolver->hierarchy_count++;
    *slot =
        (struct hierarchy){mount, fd, top.stx_uid, .is_whole = top.stx_ino == ROOT_CGROUP_INODE};
}

static void locate(struct hierarchy *hierarchy, const struct nsi_task *self, bool in_namespace)
{
    ptrdiff_t reach = reach_of(hierarchy->mount);

    if (reach > 0)
        hierarchy->namespace_root = find_namespace_root(hierarchy, self, (size_t)reach);
    else if (!in_namespace || (reach == 0 && hierarchy->is_whole))
        hierarchy->namespace_root = strdup("");
    hierarchy->top = strdup(
        reach == 0 || (reach > 0 && hierarchy->namespace_root) ? "" : hierarchy->mount->root);
}

static void load(struct nsi_resolver *resolver)
{
    const struct nsi_mount *mount;
    struct nsi_task self = {0};

    SCOPED_FD int self_fd = nsip_open_self(resolver);
    if (self_fd < 0 || nsi_mounts_read(self_fd, &resolver->mounts) < 0)
        return;
    for (size_t i = 0; (mount = nsi_mounts_get(resolver->mounts, i)); i++)
        if (strcmp(mount->type, "cgroup") == 0 || strcmp(mount->type, "cgroup2") == 0)
            add_mount(resolver, mount);
    if (resolver->in_cgroup_namespace)
        nsip_task_read((struct task_dir){self_fd}, &self, NSI_READ_CGROUPS, 0);
    for (size_t i = 0; i < resolver->hierarchy_count; i++)
        locate(&resolver->hierarchies[i], &self, resolver->in_cgroup_namespace);
    nsip_task_clear(&self);
}

void nsip_load_hierarchies(struct nsi_resolver *resolver)
{
    if (resolver->loaded)
        return;
    pthread_mutex_lock(&resolver->lock);
    if (!resolver->loaded)
        load(resolver);
    resolver->loaded = true;
    pthread_mutex_unlock(&resolver->lock);
}

const struct hierarchy *nsip_find_hierarchy(struct nsi_resolver *resolver, const char *controllers)
{
    nsip_load_hierarchies(resolver);
    for (size_t i = 0; i < resolver->hierarchy_count; i++)
        if (resolver->hierarchies[i].top &&
            mounts_hierarchy(resolver->hierarchies[i].mount, controllers))
            return &resolver->hierarchies[i];
    return NULL;
}

int nsi_cgroup_open(struct nsi_resolver *resolver, const char *controller, const char *path)
{
    const struct hierarchy *hierarchy = nsip_find_hierarchy(resolver, controller);
    char buffer[PATH_MAX];

    if (*path != '/')
        return -EINVAL;
    if (!hierarchy)
        return -ENODEV;
    const char *full = nsip_full_path(hierarchy->namespace_root, path, buffer);
    const char *below = full || !hierarchy->namespace_root
                            ? nsip_path_in_mount(hierarchy, full ? full : path)
                            : NULL;
    if (!below)
        return -ENOENT;
    int fd = openat(hierarchy->fd, below, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
