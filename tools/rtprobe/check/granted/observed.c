#include "check/granted/observed.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "check/discovery.h"
#include "common/file.h"
#include "util/text.h"

#define MAX_FILE_BYTES (1 << 20)
#define OVERFLOW_ID 65534
#define LIMITS_NAME_COLUMNS 26 /* in /proc/PID/limits, where the names contain blanks */

/* The witness gives the errno in place of what it could not read. */
static int find_reported(const struct observed *seen, const char *group, const char *name,
                         json_object **value)
{
    *value = json_object_object_get(json_get(seen->report, group, json_type_object), name);
    if (json_object_is_type(*value, json_type_int))
        return -json_object_get_int(*value);
    return *value ? 0 : -ENODATA;
}

int observed_read(const struct observed *seen, const char *name, char **text)
{
    if (seen->task_fd >= 0) {
        AUTO_CLOSE int fd = openat(seen->task_fd, name, O_RDONLY | O_CLOEXEC);
        return fd < 0 ? -errno : fd_read_all(fd, MAX_FILE_BYTES, text, NULL);
    }
    AUTO_FREE char *path = xasprintf("/proc/self/%s", name);
    json_object *value;
    int r = find_reported(seen, "texts", path, &value);

    if (r < 0)
        return r;
    *text = xstrdup(json_object_get_string(value));
    return 0;
}

const struct nsi_mount *observed_mount_at(const struct observed *seen, const char *path)
{
    for (size_t i = seen->mounts ? nsi_mounts_count(seen->mounts) : 0; i-- > 0;)
        if (strcmp(nsi_mounts_get(seen->mounts, i)->path, path) == 0)
            return nsi_mounts_get(seen->mounts, i);
    return NULL;
}

/* gVisor's statx() gives no mount id, so take the nearest mount point at or above the path. */
static const struct nsi_mount *nearest_mount(const struct observed *seen, const char *path)
{
    AUTO_FREE char *dir = xstrdup(path);

    for (char *slash; (slash = strrchr(dir, '/')); *slash = '\0')
        if (observed_mount_at(seen, dir))
            return observed_mount_at(seen, dir);
    return observed_mount_at(seen, "/");
}

static int reported_file(const struct observed *seen, const char *path, struct observed_file *file)
{
    json_object *value;
    int r = find_reported(seen, "files", path, &value);

    if (r < 0)
        return r;
    *file = (struct observed_file){.mode = (mode_t)json_get_int(value, "mode"),
                                   .uid = (uint32_t)json_get_int(value, "uid"),
                                   .gid = (uint32_t)json_get_int(value, "gid"),
                                   .device = (dev_t)json_get_int(value, "device"),
                                   .mount = nearest_mount(seen, path)};
    return 0;
}

int observed_file(const struct observed *seen, const char *path, struct observed_file *file)
{
    struct statx found;

    if (seen->root_fd < 0)
        return reported_file(seen, path, file);
    AUTO_CLOSE int fd = open_in_root(seen->root_fd, path, O_PATH, 0, 0);
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                        STATX_BASIC_STATS | STATX_MNT_ID, &found) < 0)
        return errno == ENOTDIR || errno == ELOOP ? -ENOENT : -errno;
    *file = (struct observed_file){
        .mode = found.stx_mode,
        .uid = observed_id(seen, "uid_map", found.stx_uid),
        .gid = observed_id(seen, "gid_map", found.stx_gid),
        .filesystem = makedev(found.stx_dev_major, found.stx_dev_minor),
        .inode = found.stx_ino,
        .device = makedev(found.stx_rdev_major, found.stx_rdev_minor),
        .changed_s = (double)found.stx_ctime.tv_sec + found.stx_ctime.tv_nsec / 1e9,
        .mount = seen->mounts ? nsi_mounts_find(seen->mounts, found.stx_mnt_id) : NULL};
    return 0;
}

int observed_mappings(const struct observed *seen, const char *map, json_object **mappings)
{
    static const char *const keys[] = {"containerID", "hostID", "size"};
    AUTO_FREE char *text = NULL;
    int r = observed_read(seen, map, &text);

    if (r < 0)
        return r;
    *mappings = json_object_new_array();
    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
        json_object *mapping = json_push(*mappings, json_object_new_object());

        for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
            json_set_int(mapping, keys[i], strtoll(line, &line, 10));
    }
    return 0;
}

uint32_t observed_id(const struct observed *seen, const char *map, uint32_t id)
{
    AUTO_JSON json_object *mappings = NULL;

    if (seen->task_fd < 0 || observed_shares_hosts(seen, NSI_USER))
        return id;
    observed_mappings(seen, map, &mappings);
    json_array_foreach (mappings, mapping) {
        int64_t offset = id - json_get_int(mapping, "hostID");

        if (offset >= 0 && offset < json_get_int(mapping, "size"))
            return (uint32_t)(json_get_int(mapping, "containerID") + offset);
    }
    return OVERFLOW_ID;
}

static rlim_t parse_rlimit(const char *word)
{
    return !word || strcmp(word, "unlimited") == 0 ? RLIM_INFINITY : strtoull(word, NULL, 10);
}

/* prlimit() would be shorter, but for another user's process it needs CAP_SYS_RESOURCE. */
int observed_rlimits(const struct observed *seen, struct rlimit limits[RLIM_NLIMITS])
{
    json_object *reported = json_get(seen->report, "rlimits", json_type_array);
    AUTO_FREE char *text = NULL;

    if (seen->task_fd < 0) {
        if (json_length(reported) != 2 * (size_t)RLIM_NLIMITS)
            return -ENODATA;
        for (size_t i = 0; i < RLIM_NLIMITS; i++)
            limits[i] = (struct rlimit){
                json_object_get_uint64(json_object_array_get_idx(reported, 2 * i)),
                json_object_get_uint64(json_object_array_get_idx(reported, 2 * i + 1))};
        return 0;
    }
    int r = observed_read(seen, "limits", &text);
    if (r < 0)
        return r;
    char *rest = text;
    strsep(&rest, "\n");
    for (size_t i = 0; i < RLIM_NLIMITS; i++) {
        char *line = strsep(&rest, "\n");

        if (!line || strlen(line) < LIMITS_NAME_COLUMNS)
            return -ESRCH; /* the file of a process that has exited is empty */
        line += LIMITS_NAME_COLUMNS;
        limits[i].rlim_cur = parse_rlimit(strtok_r(line, " ", &line));
        limits[i].rlim_max = parse_rlimit(strtok_r(line, " ", &line));
    }
    return 0;
}

uint64_t observed_namespace(const struct observed *seen, enum nsi_kind kind)
{
    struct stat file;

    if (seen->task->namespaces[kind] || seen->task_fd < 0)
        return seen->task->namespaces[kind];
    AUTO_FREE char *name = xasprintf("ns/%s", nsi_kind_name(kind));
    return fstatat(seen->task_fd, name, &file, 0) == 0 ? file.st_ino : 0;
}

bool observed_shares_hosts(const struct observed *seen, enum nsi_kind kind)
{
    return namespace_is_hosts(seen->host_namespaces, kind, observed_namespace(seen, kind));
}

bool namespace_is_hosts(const uint64_t (*host_namespaces)[NSI_KIND_SLOTS], enum nsi_kind kind,
                        uint64_t inode)
{
    /* The initial namespaces have inode numbers below this, and all others at or above it. */
    const uint64_t first_dynamic_inode = 0xF0000000U;

    return inode && (inode < first_dynamic_inode || inode == host_namespaces[0][kind] ||
                     inode == host_namespaces[1][kind]);
}

void namespaces_read_hosts(pid_t caller, uint64_t (*host_namespaces)[NSI_KIND_SLOTS])
{
    const pid_t pids[] = {1, caller};

    for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
        AUTO_SNAPSHOT struct nsi_snapshot *snapshot =
            snapshot_of_process(pids[i], 0, NSI_ALL_KINDS);
        const struct nsi_task *task = snapshot ? nsi_snapshot_task(snapshot, 0) : NULL;

        if (task)
            memcpy(host_namespaces[i], task->namespaces, sizeof(task->namespaces));
    }
}

double observed_start_s(const struct nsi_task *task)
{
    struct timespec now;

    /* In this order, a pause between the two readings cannot make the start seem later. */
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9 - task_age_s(task);
}
