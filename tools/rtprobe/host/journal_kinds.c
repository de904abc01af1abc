/* The kinds of journal entry that every run uses. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "host/journal.h"
#include "host/mounts.h"
#include "host/sweep.h"

extern const struct journal_kind tree_journal_kind, cgroup_journal_kind, process_journal_kind;

static json_object *path_entry(const char *path)
{
    json_object *entry = json_object_new_object();

    /* Keep the path's exact bytes, even if they are not UTF-8. */
    json_set(entry, "path", json_object_new_string(path));
    return entry;
}

static int path_of(json_object *entry, const char **path, struct error *err)
{
    *path = json_get_text(entry, "path");
    return *path && **path == '/' ? 0 : error_set(err, EINVAL, "an entry has no absolute path");
}

int journal_add_tree(struct journal *journal, const char *path, struct error *err)
{
    return journal_add(journal, &tree_journal_kind, path_entry(path), err);
}

int journal_add_container_tree(struct journal *journal, const char *path, struct error *err)
{
    json_object *entry = path_entry(path);

    json_set_bool(entry, "unmount", true);
    return journal_add(journal, &tree_journal_kind, entry, err);
}

static int undo_tree(json_object *entry, struct error *err)
{
    const char *path;
    struct stat status;

    if (path_of(entry, &path, err) < 0)
        return error_code(err);
    /* Our directory may be gone, and another user may have created one with its name. */
    if (lstat(path, &status) == 0 && status.st_uid != geteuid())
        return 0;
    if (json_get_bool(entry, "unmount"))
        mounts_detach_below(path);
    return tree_remove(path, err);
}

const struct journal_kind tree_journal_kind = {"tree", undo_tree};

int journal_add_cgroup(struct journal *journal, const char *cgroup, struct error *err)
{
    return journal_add(journal, &cgroup_journal_kind, path_entry(cgroup), err);
}

static int undo_cgroup(json_object *entry, struct error *err)
{
    struct cgroup_layout layout;
    const char *path;

    if (path_of(entry, &path, err) < 0 || cgroup_layout_detect(&layout, err) < 0)
        return error_code(err);
    return cgroup_sweep(&layout, path, err);
}

const struct journal_kind cgroup_journal_kind = {"cgroup", undo_cgroup};

/*
 * The boot id, our PID namespace and the start time. Together they tell the process from a later
 * one that reuses its PID.
 */
static char *process_identity(pid_t pid)
{
    int64_t start_ticks = process_start_ticks(pid);
    AUTO_FREE char *boot = NULL;
    struct stat namespace;
    struct error ignored;

    if (!start_ticks || stat("/proc/self/ns/pid", &namespace) < 0 ||
        file_read("/proc/sys/kernel/random/boot_id", 4096, &boot, NULL, &ignored) < 0)
        return NULL;
    return xasprintf("%.36s %ju %jd", boot, (uintmax_t) namespace.st_ino, (intmax_t)start_ticks);
}

int journal_add_process(struct journal *journal, pid_t pid, struct error *err)
{
    AUTO_FREE char *identity = process_identity(pid);
    if (!identity)
        return 0; /* gone already */

    json_object *entry = json_object_new_object();
    json_set_int(entry, "pid", pid);
    json_set_text(entry, "identity", identity);
    return journal_add(journal, &process_journal_kind, entry, err);
}

static int undo_process(json_object *entry, struct error *err)
{
    pid_t pid = json_object_get_int(json_get(entry, "pid", json_type_int));
    const char *recorded = json_get_text(entry, "identity");
    AUTO_CLOSE int pidfd = pid > 1 ? process_open(pid) : -1;
    AUTO_FREE char *identity = pidfd >= 0 ? process_identity(pid) : NULL;

    if (!identity || !recorded || strcmp(identity, recorded) != 0)
        return 0;
    int r = process_kill(pidfd);
    return r < 0 ? error_set(err, -r, "cannot kill process %d: %s", pid, strerror(-r)) : 0;
}

const struct journal_kind process_journal_kind = {"process", undo_process};
