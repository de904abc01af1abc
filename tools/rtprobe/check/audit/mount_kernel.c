/*
 * The mount.* rules for shared propagation, and for writable or unmasked proc, sysfs and cgroups.
 */
#include <linux/openat2.h>
#include <string.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/text.h"

/* The paths that Docker, Podman and containerd all mask or make read-only. */
static const struct {
    const char *type, *path;
    bool if_writable;
} guarded[] = {
    {"proc", "/kcore"},         {"proc", "/keys"},
    {"proc", "/timer_list"},    {"proc", "/sched_debug"},
    {"proc", "/latency_stats"}, {"proc", "/acpi"},
    {"proc", "/scsi"},          {"proc", "/sysrq-trigger", true},
    {"proc", "/irq", true},     {"proc", "/bus", true},
    {"sysfs", "/firmware"},
};

/* Files that name a program for the kernel to run on the host. Root needs no capability to write
 * them. */
static const struct {
    const char *type, *path;
    enum rule_id rule;
} program_settings[] = {
    {"proc", "/sys/kernel/core_pattern", RULE_MOUNT_PROC_SYS},
    {"proc", "/sys/kernel/modprobe", RULE_MOUNT_PROC_SYS},
    {"sysfs", "/kernel/uevent_helper", RULE_MOUNT_SYSFS},
};

struct exposure {
    struct strings settings[ARRAY_SIZE(program_settings)]; /* where each is writable */
    struct strings shared, proc_sys, sysfs, cgroups, unmasked;
};

static void add_once(struct strings *list, const char *path)
{
    if (!strings_contain(list, path))
        strings_add(list, path);
}

/* The usual case, which the mount table shows without a look-up of the path. */
static bool has_mount_on(const struct view *view, const struct nsi_mount *parent, const char *path)
{
    const struct nsi_mount *mount;

    for (size_t i = 0; (mount = nsi_mounts_get(view->mounts, i)); i++)
        if (mount->parent_id == parent->id && mount != parent && strcmp(mount->path, path) == 0)
            return true;
    return false;
}

/*
 * `inner` is a path within the mount's filesystem. Adds the path at which the container sees it to
 * `list`, unless another mount covers it.
 */
static void add_if_open(struct container_audit *audit, const struct view *view,
                        const struct nsi_mount *mount, const char *inner, struct strings *list)
{
    if (!path_below(inner, mount->root))
        return;
    AUTO_FREE char *path =
        xasprintf("%s%s", mount->path, inner + (mount->root[1] ? strlen(mount->root) : 0));
    if (has_mount_on(view, mount, path))
        return;

    AUTO_CLOSE int fd = root_open(view->root_fd, path, RESOLVE_NO_SYMLINKS);
    struct statx file;

    if (fd < 0)
        audit_note_path_error(audit, fd, "its masked paths");
    else if (file_identify(fd, "", 0, &file) == 0 && file.stx_mnt_id == mount->id)
        add_once(list, path);
}

static void check_mount(struct container_audit *audit, const struct view *view,
                        const struct nsi_mount *mount, struct exposure *found)
{
    if (strstr(mount->propagation, "shared:"))
        add_once(&found->shared, mount->path);
    for (size_t i = 0; i < ARRAY_SIZE(guarded); i++)
        if (strcmp(mount->type, guarded[i].type) == 0 &&
            !(guarded[i].if_writable && mount->read_only))
            add_if_open(audit, view, mount, guarded[i].path, &found->unmasked);
    if (mount->read_only)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(program_settings); i++)
        if (strcmp(mount->type, program_settings[i].type) == 0)
            add_if_open(audit, view, mount, program_settings[i].path, &found->settings[i]);
    if (strcmp(mount->type, "proc") == 0)
        add_if_open(audit, view, mount, "/sys/kernel", &found->proc_sys);
    else if (strcmp(mount->type, "sysfs") == 0)
        add_once(&found->sysfs, mount->path);
    else if (text_starts_with(mount->type, "cgroup"))
        add_once(&found->cgroups, mount->path);
}

static void report(struct container_audit *audit, enum rule_id rule, const char *what,
                   struct strings *paths)
{
    AUTO_FREE char *list = strings_join(paths, ", ");

    if (paths->count)
        finding_add(audit->inspected, rule, NULL, "%s: %.1000s", what, list);
    strings_clear(paths);
}

static bool has_hosts_root(const struct container_audit *audit)
{
    for (size_t i = 0; i < audit->thread_count; i++)
        if (task_is_hosts_root(audit->threads[i]))
            return true;
    return false;
}

/* Turns the rule's warning into a violation, because root can write the setting at `path`. */
static void report_program_setting(struct container_audit *audit, enum rule_id rule,
                                   const char *path)
{
    struct finding *finding = finding_find(audit->inspected, rule, "");

    if (!finding)
        finding = finding_add(audit->inspected, rule, NULL, "mounted writable: %s", path);
    if (finding->severity == SEVERITY_VIOLATION)
        return;
    AUTO_FREE char *before = finding->message;
    finding->message = xasprintf("%s; the container runs as the host's root, so it can name a "
                                 "program in %s for the host to run",
                                 before, path);
    finding->severity = SEVERITY_VIOLATION;
}

void audit_kernel_mounts(struct container_audit *audit)
{
    struct exposure found = {0};
    const struct nsi_mount *mount;

    for (size_t i = 0; i < audit->view_count; i++)
        for (size_t j = 0; (mount = nsi_mounts_get(audit->views[i].mounts, j)); j++)
            check_mount(audit, &audit->views[i], mount, &found);
    report(audit, RULE_MOUNT_SHARED, "mounted with shared propagation", &found.shared);
    report(audit, RULE_MOUNT_PROC_SYS, "mounted writable", &found.proc_sys);
    report(audit, RULE_MOUNT_SYSFS, "mounted writable", &found.sysfs);
    report(audit, RULE_MOUNT_CGROUP, "mounted writable", &found.cgroups);
    report(audit, RULE_MOUNT_UNMASKED, "not masked or not read-only", &found.unmasked);
    for (size_t i = 0; i < ARRAY_SIZE(program_settings); i++) {
        if (found.settings[i].count && has_hosts_root(audit))
            report_program_setting(audit, program_settings[i].rule, found.settings[i].items[0]);
        strings_clear(&found.settings[i]);
    }
}
