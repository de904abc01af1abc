#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/text.h"

#define MAX_ENGINE_DESCRIPTORS 65536
#define MAX_SOCKET_TABLE_BYTES (64 << 20)
#define LISTENING 0x10000 /* among the flags of /proc/net/unix */

static const char *const trees[] = {
    "/etc",
    "/proc",
    "/sys",
    "/dev",
    "/root",
    "/boot",
    "/var/lib/kubelet",
    "/var/lib/k0s/kubelet",
    "/var/lib/rancher/k3s/agent/kubelet",
    "/var/snap/microk8s/common/var/lib/kubelet",
};

static const char *const sockets[] = {
    "/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/run/podman/podman.sock",
    "/run/crio/crio.sock",
    "/run/cri-dockerd.sock",
    "/run/dockershim.sock",
    "/run/buildkit/buildkitd.sock",
    "/run/docker/containerd/containerd.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/user/*/docker.sock",
    "/run/user/*/podman/podman.sock",
};

static const char *const engines[] = {"dockerd", "containerd",  "podman",
                                      "crio",    "cri-dockerd", "buildkitd"};

bool is_engine_socket_name(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(sockets); i++) {
        const char *name = strrchr(sockets[i], '/'), *at = strstr(path, name);

        if (at && (!at[strlen(name)] || strcmp(at + strlen(name), "//deleted") == 0))
            return true;
    }
    return false;
}

static void add(struct sensitive_paths *sensitive, const char *path, enum sensitive_kind kind)
{
    char *resolved = realpath(path, NULL);
    const struct nsi_mount *mount = NULL;
    struct statx file;

    if (!resolved && errno == ENOENT)
        return;
    if (resolved && file_identify(AT_FDCWD, resolved, 0, &file) == 0)
        mount = nsi_mounts_find(sensitive->ours, file.stx_mnt_id);
    *ARRAY_APPEND(sensitive->items, sensitive->count) = (struct sensitive_path){
        resolved ? resolved : xstrdup(path), kind, mount ? mount->device : 0};
}

static void add_matches(struct sensitive_paths *sensitive, const char *pattern,
                        enum sensitive_kind kind)
{
    glob_t found = {0};

    glob(pattern, GLOB_NOCHECK, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add(sensitive, found.gl_pathv[i], kind);
    globfree(&found);
}

static void list_socket_inodes(int task_fd, struct strings *inodes)
{
    AUTO_CLOSE int dir = openat(task_fd, "fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};

    dir_list(dir, ".", MAX_ENGINE_DESCRIPTORS, &names);
    for (size_t i = 0; i < names.count; i++) {
        char link[40] = "", digits[24];

        if (readlinkat(dir, names.items[i], link, sizeof(link) - 1) > 0 &&
            sscanf(link, "socket:[%23[0-9]", digits) == 1)
            strings_add(inodes, digits);
    }
}

/* Adds the sockets that an engine listens on, which may be at any path. No connection is made. */
static void add_listening(struct sensitive_paths *sensitive, int task_fd)
{
    AUTO_CLOSE int fd = openat(task_fd, "net/unix", O_RDONLY | O_CLOEXEC);
    AUTO_STRINGS struct strings inodes = {0};
    AUTO_FREE char *table = NULL;

    if (fd < 0 || fd_read_all(fd, MAX_SOCKET_TABLE_BYTES, &table, NULL) < 0)
        return;
    list_socket_inodes(task_fd, &inodes);
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        char flags[12], inode[24];
        int path_at = 0;

        if (sscanf(line, "%*s %*s %*s %11s %*s %*s %23s %n", flags, inode, &path_at) == 2 &&
            strtoul(flags, NULL, 16) & LISTENING && line[path_at] == '/' &&
            strings_contain(&inodes, inode))
            add(sensitive, line + path_at, SENSITIVE_SOCKET);
    }
}

static void add_running_engines(struct sensitive_paths *sensitive, struct inspection *inspection)
{
    const struct nsi_task *task;

    for (size_t i = 0; (task = nsi_snapshot_task(inspection->snapshot, i)); i++) {
        if (task->pid != task->tid || nsi_check_owner(inspection->check, task) >= 0 ||
            nsi_snapshot_load(inspection->snapshot, task, NSI_READ_STAT, 0) < 0)
            continue;
        for (size_t j = 0; j < ARRAY_SIZE(engines); j++) {
            if (strcmp(task->name, engines[j]) != 0)
                continue;
            AUTO_CLOSE int fd = nsi_task_open(inspection->snapshot, task);
            add_listening(sensitive, fd < 0 ? -1 : fd);
        }
    }
}

void sensitive_paths_read(struct sensitive_paths *sensitive, struct inspection *inspection,
                          const struct strings *listed, bool init_differs)
{
    AUTO_CLOSE int init_fd = init_differs ? open("/proc/1", O_PATH | O_CLOEXEC) : -1;

    sensitive->ours = inspection->discovery.mounts;
    if (init_fd >= 0)
        nsi_mounts_read(init_fd, &sensitive->inits);
    add(sensitive, "/", SENSITIVE_ROOT);
    for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
        add(sensitive, trees[i], SENSITIVE_TREE);
    for (size_t i = 0; i < listed->count; i++)
        add_matches(sensitive, listed->items[i], SENSITIVE_LISTED);
    for (size_t i = 0; i < ARRAY_SIZE(sockets); i++)
        add_matches(sensitive, sockets[i], SENSITIVE_SOCKET);
    add_running_engines(sensitive, inspection);
}

void sensitive_paths_clear(struct sensitive_paths *sensitive)
{
    for (size_t i = 0; i < sensitive->count; i++)
        free(sensitive->items[i].path);
    free(sensitive->items);
    nsi_mounts_free(sensitive->inits);
}

static const char *without_root_slash(const char *path)
{
    return strcmp(path, "/") == 0 ? "" : path;
}

static void add_host_paths(const struct nsi_mounts *table, const struct nsi_mount *mount,
                           struct strings *paths)
{
    const struct nsi_mount *host_mount;

    for (size_t i = 0; table && (host_mount = nsi_mounts_get(table, i)); i++) {
        if (host_mount->device != mount->device)
            continue;
        if (path_below(host_mount->root, mount->root))
            strings_add(paths, host_mount->path);
        else if (path_below(mount->root, host_mount->root))
            strings_addf(paths, "%s%s", without_root_slash(host_mount->path),
                         mount->root + strlen(without_root_slash(host_mount->root)));
    }
}

/* An overlay exposes its layers, as with Podman's `--volume /etc:/data:O`. */
static void add_overlay_layers(const struct nsi_mount *mount, struct strings *paths)
{
    AUTO_FREE char *options = xstrdup(mount->super_options);

    for (char *rest = options, *option; (option = strsep(&rest, ","));) {
        const char *key = strsep(&option, "=");

        if (!text_starts_with(key, "lowerdir") && strcmp(key, "upperdir") != 0)
            continue;
        for (const char *layer; (layer = strsep(&option, ":"));) {
            AUTO_FREE char *resolved = *layer == '/' ? realpath(layer, NULL) : NULL;
            if (resolved)
                strings_add(paths, resolved);
        }
    }
}

void mount_find_host_paths(const struct sensitive_paths *sensitive, const struct nsi_mount *mount,
                           struct strings *paths)
{
    add_host_paths(sensitive->ours, mount, paths);
    add_host_paths(sensitive->inits, mount, paths);
    if (strcmp(mount->type, "overlay") == 0 && strcmp(mount->root, "/") == 0)
        add_overlay_layers(mount, paths);
    /* The kernel appends "//deleted" if the host has replaced the file, as with resolv.conf. */
    for (size_t i = 0; i < paths->count; i++)
        if (text_ends_with(paths->items[i], "//deleted"))
            paths->items[i][strlen(paths->items[i]) - strlen("//deleted")] = '\0';
}
