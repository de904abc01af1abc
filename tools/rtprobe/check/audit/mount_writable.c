/* The rules mount.writable-root and mount.writable-below. */
#include <string.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/text.h"

/* Whether `path` in the container leads to a directory or regular file of that mount. */
static bool leads_to(const struct view *view, const char *path, const struct nsi_mount *mount)
{
    AUTO_CLOSE int fd = path ? root_open(view->root_fd, path, 0) : -1;
    struct statx file;

    /* A runtime masks a file by mounting /dev/null on it, writable. */
    return fd >= 0 && file_identify(fd, "", 0, &file) == 0 && file.stx_mnt_id == mount->id &&
           (S_ISDIR(file.stx_mode) || S_ISREG(file.stx_mode));
}

/* Resolves each destination, because it may contain a link such as /var/run. */
static bool is_configured(const struct view *view, json_object *mounts,
                          const struct nsi_mount *mount)
{
    json_array_foreach (mounts, entry)
        if (leads_to(view, json_get_text(entry, "destination"), mount))
            return true;
    return false;
}

/* The kernel's own filesystems have other rules. */
static bool is_read_only_volume(const struct nsi_mount *mount)
{
    return mount && mount->read_only && strcmp(mount->path, "/") != 0 &&
           !path_below(mount->path, "/proc") && !path_below(mount->path, "/sys") &&
           !path_below(mount->path, "/dev");
}

void audit_writable_mounts(struct container_audit *audit)
{
    if (!audit->view_count)
        return;
    const struct view *view = &audit->views[0];
    const struct nsi_mount *mount = nsi_mounts_find(view->mounts, view->root.stx_mnt_id);
    json_object *configured =
        json_get(found_config(audit->inspected->container), "mounts", json_type_array);

    if (mount && !mount->read_only)
        finding_add(audit->inspected, RULE_MOUNT_WRITABLE_ROOT, NULL,
                    "the container's root filesystem is writable");
    for (size_t i = 0; configured && (mount = nsi_mounts_get(view->mounts, i)); i++) {
        const struct nsi_mount *parent = nsi_mounts_find(view->mounts, mount->parent_id);

        if (!mount->read_only && is_read_only_volume(parent) &&
            leads_to(view, mount->path, mount) && !is_configured(view, configured, mount))
            finding_add(audit->inspected, RULE_MOUNT_WRITABLE_BELOW, mount->path,
                        "%s is writable, although the volume at %s is read-only", mount->path,
                        parent->path);
    }
}
