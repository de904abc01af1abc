#include "common/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/file.h"

#define FILE_LIMIT (64 * 1024)

/* Returns 0 if `path` cannot be examined. */
static long filesystem_type(const char *path)
{
    struct statfs status;

    return statfs(path, &status) == 0 ? status.f_type : 0;
}

int cgroup_layout_detect(struct cgroup_layout *layout, struct error *err)
{
    if (filesystem_type(CGROUP_ROOT) == CGROUP2_SUPER_MAGIC) {
        *layout = (struct cgroup_layout){.mode = CGROUP_V2, .root = CGROUP_ROOT, .count = 1};
        return 0;
    }

    DIR *root = opendir(CGROUP_ROOT);
    if (!root)
        return error_errno(err, "cannot open " CGROUP_ROOT);
    *layout = (struct cgroup_layout){.mode = CGROUP_V1, .root = CGROUP_ROOT};
    for (const struct dirent *entry; (entry = readdir(root));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        AUTO_FREE char *path = xasprintf(CGROUP_ROOT "/%s", entry->d_name);
        long type = filesystem_type(path);
        if (type == CGROUP2_SUPER_MAGIC)
            layout->mode = CGROUP_HYBRID;
        else if (type == CGROUP_SUPER_MAGIC && layout->count < CGROUP_MAX_HIERARCHIES)
            snprintf(layout->hierarchies[layout->count++], sizeof(layout->hierarchies[0]), "%s",
                     entry->d_name);
    }
    closedir(root);
    return layout->count ? 0 : error_set(err, ENOENT, "no cgroups are mounted at " CGROUP_ROOT);
}

const char *cgroup_mode_name(enum cgroup_mode mode)
{
    static const char *const names[] = {
        [CGROUP_V2] = "v2", [CGROUP_V1] = "v1", [CGROUP_HYBRID] = "hybrid"};

    return names[mode];
}

/*
 * On v1, controllers that share a mount each have a symlink to it, so a controller's name always
 * works as the directory name.
 */
char *cgroup_file_path(const struct cgroup_layout *layout, const char *controller,
                       const char *cgroup, const char *file)
{
    if (layout->mode == CGROUP_V2)
        return xasprintf("%s%s/%s", layout->root, cgroup, file);
    return xasprintf("%s/%s%s/%s", layout->root, controller, cgroup, file);
}

static int write_existing(const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return error_errno(err, "cannot write \"%s\" to %s", text, path);
    return 0;
}

int cgroup_write(const struct cgroup_layout *layout, const char *controller, const char *cgroup,
                 const char *file, const char *text, struct error *err)
{
    AUTO_FREE char *path = cgroup_file_path(layout, controller, cgroup, file);

    return write_existing(path, text, err);
}

/* A new v1 cpuset has no CPUs and no memory nodes, and takes no process until it has both. */
static int inherit_cpuset(const char *dir, struct error *err)
{
    static const char *const files[] = {"cpuset.cpus", "cpuset.mems"};

    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *from = xasprintf("%s/../%s", dir, files[i]);
        AUTO_FREE char *to = xasprintf("%s/%s", dir, files[i]);
        AUTO_FREE char *text = NULL;

        if (file_read(from, FILE_LIMIT, &text, NULL, err) < 0 || write_existing(to, text, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int make_dir(const char *dir, bool is_cpuset, struct error *err)
{
    int r = mkdir(dir, 0755);

    if (r < 0 && errno == ENOENT) {
        AUTO_FREE char *parent = xstrndup(dir, (size_t)(strrchr(dir, '/') - dir));
        if (make_dir(parent, is_cpuset, err) < 0)
            return error_code(err);
        r = mkdir(dir, 0755);
    }
    if (r < 0)
        return errno == EEXIST ? 0 : error_errno(err, "cannot create cgroup %s", dir);
    return is_cpuset ? inherit_cpuset(dir, err) : 0;
}

int cgroup_make(const struct cgroup_layout *layout, const char *cgroup, struct error *err)
{
    for (size_t i = 0; i < layout->count; i++) {
        const char *name = layout->hierarchies[i];
        AUTO_FREE char *dir = cgroup_file_path(layout, name, cgroup, "");

        if (make_dir(dir, strstr(name, "cpuset") != NULL, err) < 0)
            return error_code(err);
    }
    return 0;
}

void cgroup_delegate(const struct cgroup_layout *layout, const char *cgroup)
{
    if (layout->mode != CGROUP_V2)
        return;

    AUTO_FREE char *path = cgroup_file_path(layout, "", cgroup, "cgroup.controllers");
    AUTO_FREE char *available = NULL;
    struct error ignored;

    if (file_read(path, FILE_LIMIT, &available, NULL, &ignored) < 0)
        return;
    /*
     * Enable one controller per write: the kernel rejects the whole line if it cannot enable one of
     * the controllers in it.
     */
    for (char *rest = available, *name; (name = strtok_r(rest, " \n", &rest));) {
        AUTO_FREE char *request = xasprintf("+%s", name);
        cgroup_write(layout, "", cgroup, "cgroup.subtree_control", request, &ignored);
    }
}

void cgroup_list_children(const char *dir, struct strings *children)
{
    DIR *directory = opendir(dir);

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            strings_addf(children, "%s/%s", dir, entry->d_name);
    closedir(directory);
}

static int remove_dir(const char *dir, struct error *err)
{
    AUTO_STRINGS struct strings children = {0};

    if (rmdir(dir) == 0 || errno == ENOENT)
        return 0;
    cgroup_list_children(dir, &children);
    for (size_t i = 0; i < children.count; i++)
        remove_dir(children.items[i], err); /* if this fails, the rmdir below fails too */
    if (rmdir(dir) == 0 || errno == ENOENT)
        return 0;
    return error_errno(err, "cannot remove cgroup %s", dir);
}

int cgroup_remove(const struct cgroup_layout *layout, const char *cgroup, struct error *err)
{
    int result = 0;

    if (cgroup[0] != '/' || cgroup[strspn(cgroup, "/")] == '\0')
        return error_set(err, EINVAL, "\"%s\" is not a cgroup that can be removed", cgroup);
    for (size_t i = 0; i < layout->count; i++) {
        AUTO_FREE char *dir = cgroup_file_path(layout, layout->hierarchies[i], cgroup, "");
        struct error failure;

        if (remove_dir(dir, &failure) < 0) {
            *err = failure;
            result = error_code(err);
        }
    }
    return result;
}
