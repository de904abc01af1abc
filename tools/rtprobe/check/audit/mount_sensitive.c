/*
 * The rule mount.sensitive. A mount is identified by its device and its directory within that
 * filesystem, so neither its name in the container nor a link on the host can disguise it.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/text.h"

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ENGINE_ID "*/" HEX4 HEX4 HEX4 HEX4 HEX4 HEX4 HEX4 HEX4 "*/"

/* Host paths in sensitive directories that are routinely mounted, and are not reported. */
static const struct {
    const char *pattern;
    bool if_read_only;
} usual[] = {
    {"/etc/hosts", true},
    {"/etc/hostname", true},
    {"/etc/resolv.conf", true},
    {"/etc/localtime", true},
    {"/etc/timezone", true},
    {"/etc/ssl/certs", true},
    {"/etc/ssl/certs/*", true},
    {ENGINE_ID "hosts"},
    {ENGINE_ID "hostname"},
    {ENGINE_ID "resolv.conf"},
    {ENGINE_ID ".containerenv"},
    {ENGINE_ID "shm"},
    {"*/.empty-directory", true}, /* crun masks directories with this one, from its state root */
    {"/dev/shm"},
    {"/dev/shm/*"},
    {"/dev/mqueue"},
    {"/dev/hugepages"},
    {"*/kubelet/plugins/*/globalmount"},
    {"*/kubelet/plugins/*/globalmount/*"},
};

static const struct sensitive_path engine_socket = {.kind = SENSITIVE_ENGINE_SOCKET};

struct mount_check {
    struct container_audit *audit;
    const struct view *view;
    const struct nsi_mount *mount;
};

/*
 * Whether `path` is one that the kubelet creates for a pod, such as a volume. If the container's
 * annotations give its pod's UID, the path must belong to that pod.
 */
static bool is_pods_own(const struct mount_check *check, const char *path)
{
    static const char *const parts[] = {"etc-hosts", "containers/*/*", "volumes/*/*",
                                        "volume-subpaths/*/*"};
    json_object *annotations =
        json_get(found_config(check->audit->inspected->container), "annotations", json_type_object);
    const char *uid = json_get_text(annotations, "io.kubernetes.cri.sandbox-uid");
    const char *pods = strstr(path, "/kubelet/pods/");
    const char *pod = pods ? pods + strlen("/kubelet/pods/") : "", *below = strchr(pod, '/');

    if (!uid)
        uid = json_get_text(annotations, "io.kubernetes.pod.uid");
    for (size_t i = 0; below && (!uid || path_below(pod, uid)) && i < ARRAY_SIZE(parts); i++)
        if (fnmatch(parts[i], below + 1, 0) == 0)
            return true;
    return false;
}

static bool is_own_cgroup(const struct mount_check *check)
{
    const struct nsi_container *record = &check->audit->inspected->container->record;

    for (size_t i = 0; i < record->cgroup_count; i++)
        if (path_below(check->mount->root, record->cgroups[i].path))
            return true;
    return false;
}

/*
 * Whether the mount is a container's normal /sys or cgroup mount. Such a mount can be the same
 * filesystem as the host's, because there is only one sysfs for each network namespace and one
 * instance of each cgroup hierarchy. In a user namespace, a runtime may also have to bind-mount the
 * host's /sys.
 */
static bool is_usual_sys(const struct mount_check *check, const char *path)
{
    const struct nsi_mount *mount = check->mount;
    const struct audit_host *host = check->audit->host;
    bool in_place = strcmp(path, mount->path) == 0;

    if (in_place && !host_has_namespace(host, check->view->task, NSI_USER) &&
        check->view->task->uids[1] != 0)
        return true;
    if (text_starts_with(mount->type, "cgroup"))
        return is_own_cgroup(check) ||
               (mount->read_only && path_below(mount->path, "/sys/fs/cgroup"));
    return in_place && mount->read_only && strcmp(mount->type, "sysfs") == 0 &&
           host_has_namespace(host, check->view->task, NSI_NET);
}

/*
 * A mount of one device node is left to the rule device.block, unless the device exposes the host's
 * memory or I/O ports.
 */
static bool is_single_device(const char *path)
{
    struct statx file;

    return file_identify(AT_FDCWD, path, 0, &file) == 0 &&
           (S_ISCHR(file.stx_mode) || S_ISBLK(file.stx_mode)) && strcmp(path, "/dev/mem") != 0 &&
           strcmp(path, "/dev/kmem") != 0 && strcmp(path, "/dev/port") != 0;
}

static bool is_usual(const struct mount_check *check, const char *path)
{
    if (path_below(path, "/sys"))
        return is_usual_sys(check, path);
    for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
        if (fnmatch(usual[i].pattern, path, 0) == 0 &&
            (check->mount->read_only || !usual[i].if_read_only))
            return true;
    return path_below(path, "/dev") ? is_single_device(path) : is_pods_own(check, path);
}

/* The container's own root filesystem is not sensitive, even if its bundle is under /root. */
static bool is_own_root(const struct mount_check *check)
{
    const struct view *first = &check->audit->views[0];
    const struct nsi_mount *root = nsi_mounts_find(first->mounts, first->root.stx_mnt_id);

    return root && root->device == check->mount->device &&
           path_below(check->mount->root, root->root) &&
           (strcmp(check->mount->path, "/") == 0 || strcmp(root->root, "/") != 0);
}

/* Returns the part of the sensitive `entry` that a mount of the host's `path` exposes, or NULL. */
static const char *exposed(const struct mount_check *check, const struct sensitive_path *entry,
                           const char *path)
{
    bool same = strcmp(path, entry->path) == 0;

    if (same || (entry->kind != SENSITIVE_ROOT && path_below(path, entry->path))) {
        if (!same && is_own_root(check))
            return NULL;
        return entry->kind == SENSITIVE_TREE && is_usual(check, path) ? NULL : path;
    }
    /*
     * `entry` may be below the mounted `path`. If it is on another filesystem, though, this mount
     * does not expose it. The mount of that other filesystem is checked separately.
     */
    return path_below(entry->path, path) &&
                   (!entry->device || entry->device == check->mount->device)
               ? entry->path
               : NULL;
}

/* Says what `path` is, or returns NULL if it is not sensitive after all. The caller frees it. */
static char *describe(const struct mount_check *check, const char *path,
                      const struct sensitive_path *entry)
{
    if (entry->kind == SENSITIVE_ENGINE_SOCKET)
        return xasprintf("the engine's socket %s", path);
    if (entry->kind == SENSITIVE_SYSTEM_SOCKET)
        return xasprintf("%s socket %s", strstr(path, "/systemd/") ? "systemd's" : "D-Bus's", path);
    if (entry->kind != SENSITIVE_OTHER_SOCKET)
        return xasprintf("the host's %s", path);
    const char *daemon =
        listener_root_daemon(check->audit->host->sensitive.listeners, entry->listener);
    if (daemon && *daemon)
        return xasprintf("the socket %s, where \"%s\" listens as root,", path, daemon);
    return daemon ? xasprintf("root's socket %s", path) : NULL;
}

/* Whether this mount has a finding for `path`. With `or_above`, one for a parent counts too. */
static bool is_reported(const struct mount_check *check, const char *path, bool or_above)
{
    const struct inspected *inspected = check->audit->inspected;
    AUTO_FREE char *subject = text_valid_utf8(path);
    AUTO_FREE char *destination = text_valid_utf8(check->mount->path);

    for (size_t i = 0; i < inspected->finding_count; i++) {
        json_object *details = inspected->findings[i].details;

        if (inspected->findings[i].rule == &rules[RULE_MOUNT_SENSITIVE] &&
            (or_above ? path_below(subject, json_get_text(details, "subject")) != NULL
                      : strcmp(json_get_text(details, "subject"), subject) == 0) &&
            strcmp(json_get_text(details, "destination"), destination) == 0 &&
            json_object_get_boolean(json_get(details, "read_only", json_type_boolean)) ==
                check->mount->read_only)
            return true;
    }
    return false;
}

static struct finding *add_finding(const struct mount_check *check, const char *path,
                                   const char *text)
{
    struct finding *finding =
        finding_add(check->audit->inspected, RULE_MOUNT_SENSITIVE, path, "%s", text);

    finding_add_process(finding, check->view->task,
                        audit_container_pid(check->audit, check->view->task));
    json_set_text(finding->details, "destination", check->mount->path);
    json_set_bool(finding->details, "read_only", check->mount->read_only);
    return finding;
}

/* Reports `path`, which is all or part of `entry`. Returns false if it is not sensitive. */
static bool report(const struct mount_check *check, const char *path,
                   const struct sensitive_path *entry)
{
    const struct nsi_mount *mount = check->mount;

    if (is_reported(check, path, false))
        return true;
    if (entry->listener &&
        listener_is_engine(check->audit->host->sensitive.listeners, entry->listener))
        entry = &engine_socket;
    AUTO_FREE char *what = describe(check, path, entry);
    if (!what)
        return false;
    AUTO_FREE char *text =
        xasprintf("%s is in the mount at %s, %s", what, mount->path,
                  !mount->read_only             ? "writable"
                  : is_socket_kind(entry->kind) ? "read-only, which does not stop a connection"
                                                : "read-only");
    struct finding *finding = add_finding(check, path, text);
    json_set_text(finding->details, "cis", entry->kind == SENSITIVE_ENGINE_SOCKET ? "5.32" : NULL);
    return true;
}

/* Reports what a mount of the host's `path` exposes of `entry`, which is SENSITIVE_TRUSTED. */
static void check_trusted(const struct mount_check *check, const struct sensitive_path *entry,
                          const char *path, bool writable)
{
    const char *part = exposed(check, entry, path);
    struct trusted_use use = {0};

    if (part)
        use = trusted_path_use(entry->trusted, part, part + strlen(entry->path));
    if (!use.text || (!writable && !use.secret) || is_reported(check, part, true))
        return;
    AUTO_FREE char *text =
        xasprintf("the host's %s, which holds %s, is in the mount at %s, %s", part, use.text,
                  check->mount->path, writable ? "writable" : "readable");
    add_finding(check, part, text)->severity = writable ? SEVERITY_VIOLATION : SEVERITY_WARNING;
}

/*
 * Each mount of procfs has its own device number, so it cannot be matched by device. A procfs is
 * the host's if its `self` link can be read, since it then shows rtprobe's process.
 */
static bool is_hosts_procfs(const struct mount_check *check)
{
    char link[16];

    if (strcmp(check->mount->type, "proc") != 0 || strcmp(check->mount->root, "/") != 0)
        return false;
    AUTO_CLOSE int fd = root_open(check->view->root_fd, check->mount->path, RESOLVE_NO_SYMLINKS);
    struct statx file;

    audit_note_path_error(check->audit, fd, "its mounts of procfs");
    return fd >= 0 && file_identify(fd, "", 0, &file) == 0 && file.stx_mnt_id == check->mount->id &&
           readlinkat(fd, "self", link, sizeof(link)) > 0;
}

/* A quick first test, since a host with many containers has hundreds of sockets. */
static bool one_starts_with_other(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return !*a || !*b;
}

static void check_mount(const struct mount_check *check)
{
    static const struct sensitive_path tree = {.kind = SENSITIVE_TREE};
    const struct sensitive_paths *sensitive = &check->audit->host->sensitive;
    AUTO_STRINGS struct strings paths = {0};
    bool any = false;

    size_t writable_count = mount_find_host_paths(sensitive, check->mount, &paths);
    for (size_t i = 0; paths.count && i < sensitive->count; i++) {
        for (size_t j = 0; j < paths.count; j++) {
            if (!one_starts_with_other(paths.items[j], sensitive->items[i].path))
                continue;
            if (sensitive->items[i].kind == SENSITIVE_TRUSTED) {
                check_trusted(check, &sensitive->items[i], paths.items[j], j < writable_count);
                continue;
            }
            const char *path = exposed(check, &sensitive->items[i], paths.items[j]);

            if (!path || !report(check, path, &sensitive->items[i]))
                continue;
            if (sensitive->items[i].kind == SENSITIVE_ROOT)
                return;
            any = true;
        }
    }
    if (any)
        return;
    if (is_engine_socket_name(check->mount->root))
        report(check, paths.count ? paths.items[0] : check->mount->root, &engine_socket);
    else if (is_hosts_procfs(check))
        report(check, "/proc", &tree);
    else if (strcmp(check->mount->type, "devtmpfs") == 0 && strcmp(check->mount->root, "/") == 0)
        report(check, "/dev", &tree);
}

void audit_sensitive_mounts(struct container_audit *audit)
{
    for (size_t i = 0; i < audit->view_count; i++) {
        struct mount_check check = {audit, &audit->views[i]};

        for (size_t j = 0; (check.mount = nsi_mounts_get(check.view->mounts, j)); j++)
            check_mount(&check);
    }
}
