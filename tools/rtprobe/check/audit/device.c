/* The rule device.block: the container has a block device node, or may create and open one. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "check/granted/grant.h"
#include "common/file.h"
#include "util/text.h"

#define MAX_ENTRIES 20000
#define MAX_DEPTH 8

struct search {
    struct container_audit *audit;
    struct strings found;
    size_t entries_left;
};

static void report_if_block_device(struct search *search, const char *path,
                                   const struct statx *file)
{
    if (!S_ISBLK(file->stx_mode) || strings_contain(&search->found, path))
        return;
    strings_add(&search->found, path);
    finding_add(search->audit->inspected, RULE_DEVICE_BLOCK, path,
                "%s is the host's block device %u:%u", path, file->stx_rdev_major,
                file->stx_rdev_minor);
}

static void check_path(struct search *search, const struct view *view, const char *path)
{
    AUTO_CLOSE int fd = root_open(view->root_fd, path, 0);
    struct statx file;

    if (fd >= 0 && file_identify(fd, "", 0, &file) == 0)
        report_if_block_device(search, path, &file);
    else
        audit_note_path_error(search->audit, fd, "its devices");
}

static int walk(struct search *search, int dir_fd, uint64_t mount_id, const char *path, int depth)
{
    AUTO_STRINGS struct strings names = {0};
    int r = depth > MAX_DEPTH ? -E2BIG : dir_list(dir_fd, ".", search->entries_left, &names);

    search->entries_left -= names.count;
    for (size_t i = 0; i < names.count; i++) {
        struct statx file;

        if (file_identify(dir_fd, names.items[i], AT_SYMLINK_NOFOLLOW, &file) < 0)
            continue;
        AUTO_FREE char *below = xasprintf("%s/%s", path, names.items[i]);
        report_if_block_device(search, below, &file);
        if (!S_ISDIR(file.stx_mode) || file.stx_mnt_id != mount_id)
            continue;
        AUTO_CLOSE int fd =
            root_open(dir_fd, names.items[i], RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
        audit_note_error(search->audit, fd < 0 ? fd : walk(search, fd, mount_id, below, depth + 1),
                         "the files in its /dev");
    }
    return r;
}

static void search_view(struct search *search, const struct view *view)
{
    AUTO_CLOSE int fd = root_open(view->root_fd, "/dev", 0);
    const struct nsi_mount *mount;
    struct statx dir;
    int r = fd < 0 ? fd : file_identify(fd, "", 0, &dir);

    if (fd >= 0 && r == 0 && S_ISDIR(dir.stx_mode))
        r = walk(search, fd, dir.stx_mnt_id, "/dev", 0);
    audit_note_error(search->audit, r, "the files in its /dev");
    /*
     * The root of a filesystem is a directory. So a mount can be a device node only if it binds a
     * path below that root.
     */
    for (size_t i = 0; (mount = nsi_mounts_get(view->mounts, i)); i++)
        if (mount->root[1] && strcmp(mount->type, "proc") != 0 &&
            !text_starts_with(mount->type, "cgroup") && !text_starts_with(mount->type, "fuse"))
            check_path(search, view, mount->path);
}

static bool is_wildcard(json_object *rule, const char *key)
{
    json_object *number = json_get(rule, key, json_type_int);

    return !number || json_object_get_int(number) < 0;
}

bool device_rules_allow_disks(json_object *list)
{
    bool read = false, write = false;

    json_array_foreach (list, entry) {
        const char *type = json_get_text(entry, "type"), *access = json_get_text(entry, "access");
        bool allow = json_get_bool(entry, "allow");

        if ((type && *type && !strchr("ab", *type)) ||
            (!allow && !(is_wildcard(entry, "major") && is_wildcard(entry, "minor"))))
            continue;
        if (!access || strchr(access, 'r'))
            read = allow;
        if (!access || strchr(access, 'w'))
            write = allow;
    }
    return read || write;
}

/*
 * A cgroup v2 device filter is a BPF program, so read the device rules in config.json instead. A
 * cgroup without any filter allows every device.
 */
static bool filter_allows_disks(struct container_audit *audit, const char *dir)
{
    json_object *resources = json_get(audit_linux_config(audit), "resources", json_type_object);
    int count = dir ? cgroup_count_device_filters(dir) : -ENODATA;

    if (count == 0 || device_rules_allow_disks(json_get(resources, "devices", json_type_array)))
        return true;
    audit_note_error(audit, count, "its device filter");
    return false;
}

static bool cgroup_allows_disks(struct container_audit *audit)
{
    AUTO_FREE char *dir =
        found_cgroup_dir(&audit->inspection->discovery, audit->inspected->container, "devices");
    AUTO_FREE char *path = xasprintf("%s/devices.list", dir ? dir : "");
    AUTO_FREE char *list = NULL;
    struct error ignored;

    if (!dir || file_read(path, 1 << 20, &list, NULL, &ignored) < 0)
        return filter_allows_disks(audit, dir);
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));)
        if ((*line == 'a' || *line == 'b') && strpbrk(line, "rw"))
            return true;
    return false;
}

static void check_mknod(struct container_audit *audit)
{
    for (size_t i = 0; i < audit->thread_count; i++) {
        const struct nsi_task *task = audit->threads[i];

        if (!(task_capabilities(task) & 1U << CAP_MKNOD) ||
            !host_has_namespace(audit->host, task, NSI_USER))
            continue;
        /* A container with no recorded cgroup is already reported as unknown.cgroup. */
        if (audit->inspected->container->record.cgroup_count && cgroup_allows_disks(audit))
            audit_report_task(audit, RULE_DEVICE_BLOCK, "mknod", task,
                              "can create block device nodes, and its cgroup allows opening them");
        return;
    }
}

void audit_devices(struct container_audit *audit)
{
    json_object *given = json_get(audit_linux_config(audit), "devices", json_type_array);
    struct search search = {audit, .entries_left = MAX_ENTRIES};

    for (size_t i = 0; i < audit->view_count; i++)
        search_view(&search, &audit->views[i]);
    for (size_t i = 0; audit->view_count && i < json_length(given); i++) {
        const char *path = json_get_text(json_object_array_get_idx(given, i), "path");

        if (path)
            check_path(&search, &audit->views[0], path);
    }
    if (!search.found.count)
        check_mknod(audit);
    strings_clear(&search.found);
}
