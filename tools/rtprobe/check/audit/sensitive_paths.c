#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/text.h"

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

/* These count even while nothing listens, and whichever user does. */
static const char *const system_sockets[] = {
    "/run/systemd/private",
    "/run/dbus/system_bus_socket",
    "/run/user/*/systemd/private",
    "/run/user/*/bus",
};

/* Root listens on these, but they only take log messages. */
static const char *const log_sockets[] = {"/run/systemd/journal/stdout", "/dev/log", NULL};

bool is_engine_socket_name(const char *path)
{
    for (size_t i = 0; strstr(path, ".sock") && i < ARRAY_SIZE(sockets); i++) {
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

static void add_listeners(struct sensitive_paths *sensitive)
{
    for (size_t i = 0; i < sensitive->listeners->count; i++) {
        const struct listener *listener = &sensitive->listeners->items[i];
        size_t known = sensitive->count;

        if (!listener->path || text_is_among(listener->path, log_sockets))
            continue;
        add(sensitive, listener->path, SENSITIVE_OTHER_SOCKET);
        if (sensitive->count > known)
            sensitive->items[known].listener = listener;
    }
}

static void add_trusted(struct sensitive_paths *sensitive, const char *path,
                        const struct trusted_path *trusted)
{
    size_t known = sensitive->count;

    /* A user may not look into every directory. Without a device, an entry would match too much. */
    if (access(path, F_OK) == 0)
        add(sensitive, path, SENSITIVE_TRUSTED);
    if (sensitive->count > known)
        sensitive->items[known].trusted = trusted;
}

/* Adds the directories in which runtimes keep state, wherever they were found. */
static void add_state_roots(struct sensitive_paths *sensitive, const struct discovery *discovery)
{
    AUTO_STRINGS struct strings roots = {0};

    for (size_t i = 0; i < discovery->count; i++) {
        const struct found_container *container = discovery->items[i];

        if (!container->state_dir || container->record.untrusted)
            continue;
        AUTO_FREE char *root = xstrdup(container->state_dir);
        if (strcmp(basename(root), container->id) == 0) /* runsc has no directory per container */
            *strrchr(root, '/') = '\0';
        if (strings_contain(&roots, root))
            continue;
        strings_add(&roots, root);
        add_trusted(sensitive, root, &trusted_state_root);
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
        add_matches(sensitive, sockets[i], SENSITIVE_ENGINE_SOCKET);
    for (size_t i = 0; i < ARRAY_SIZE(system_sockets); i++)
        add_matches(sensitive, system_sockets[i], SENSITIVE_SYSTEM_SOCKET);
    sensitive->listeners = listeners_read(inspection);
    add_listeners(sensitive);
    for (const struct trusted_path *trusted = trusted_paths; trusted->path; trusted++)
        add_trusted(sensitive, trusted->path, trusted);
    add_state_roots(sensitive, &inspection->discovery);
}

void sensitive_paths_clear(struct sensitive_paths *sensitive)
{
    for (size_t i = 0; i < sensitive->count; i++)
        free(sensitive->items[i].path);
    free(sensitive->items);
    listeners_free(sensitive->listeners);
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

/* As realpath(), which would make a system call for each part of the path. */
static void add_resolved(struct strings *paths, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char resolved[PATH_MAX] = "";

    if (fd >= 0 && readlink(link, resolved, sizeof(resolved) - 1) > 0)
        strings_add(paths, resolved);
}

/* An overlay exposes its layers, as with Podman's `--volume /etc:/data:O`. */
static void add_overlay_layers(const struct nsi_mount *mount, const char *option_prefix,
                               struct strings *paths)
{
    AUTO_FREE char *options = xstrdup(mount->super_options);

    for (char *rest = options, *option; (option = strsep(&rest, ","));) {
        const char *key = strsep(&option, "=");

        if (!text_starts_with(key, option_prefix))
            continue;
        for (const char *layer; (layer = strsep(&option, ":"));)
            if (*layer == '/')
                add_resolved(paths, layer);
    }
}

size_t mount_find_host_paths(const struct sensitive_paths *sensitive, const struct nsi_mount *mount,
                             struct strings *paths)
{
    bool is_overlay = strcmp(mount->type, "overlay") == 0 && strcmp(mount->root, "/") == 0;

    add_host_paths(sensitive->ours, mount, paths);
    add_host_paths(sensitive->inits, mount, paths);
    if (is_overlay)
        add_overlay_layers(mount, "upperdir", paths);
    size_t writable_count = mount->read_only ? 0 : paths->count;
    if (is_overlay)
        add_overlay_layers(mount, "lowerdir", paths);
    /* The kernel appends "//deleted" if the host has replaced the file, as with resolv.conf. */
    for (size_t i = 0; i < paths->count; i++)
        if (text_ends_with(paths->items[i], "//deleted"))
            paths->items[i][strlen(paths->items[i]) - strlen("//deleted")] = '\0';
    return writable_count;
}
