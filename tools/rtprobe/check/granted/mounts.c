/* Compares `root`, `mounts`, and the settings of `linux` that shape the container's files. */
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "check/granted/compare.h"
#include "common/cgroup_process.h"
#include "plan/config_edit.h"
#include "util/quantity.h"
#include "util/text.h"

static const struct mount_option {
    const char *name, *opposite;
    bool confines;
} mount_options[] = {
    {"ro", "rw", true},        {"nosuid", "suid", true},           {"nodev", "dev", true},
    {"noexec", "exec", true},  {"nosymfollow", "symfollow", true}, {"noatime", "atime"},
    {"unbindable", "private"},
};

static bool mount_has(const struct nsi_mount *mount, const char *option)
{
    if (strcmp(option, "ro") == 0)
        return mount->read_only;
    return cgroup_list_has(mount->options, option) || strcmp(mount->propagation, option) == 0;
}

/* A recursive option starts with "r", as in "rro". Of two options that clash, the later wins. */
static bool entry_asks(json_object *entry, bool recursive, const struct mount_option *option)
{
    json_object *words = json_get(entry, "options", json_type_array);
    bool asks = false;

    json_array_foreach (words, item) {
        const char *word = json_object_get_string(item);

        if (!word || (recursive && *word++ != 'r'))
            continue;
        if (strcmp(word, option->name) == 0)
            asks = true;
        else if (asks && (strcmp(word, option->opposite) == 0 ||
                          (*word == 'r' && strcmp(word + 1, option->opposite) == 0)))
            asks = false;
    }
    return asks;
}

/* Whether `path` is hidden by a mask, or by an entry of `mounts` after the one at `index`. */
static bool is_covered(const struct comparing *with, size_t index, const char *path)
{
    json_object *entries = config_at(with->asked->config, "mounts");
    json_object *masks = config_at(with->asked->config, "linux.maskedPaths");

    json_array_foreach (entries, entry) {
        const char *other = json_get_text(entry, "destination");

        if (entry_index > index && other && path_below(path, other))
            return true;
    }
    json_array_foreach (masks, mask)
        if (mask && path_below(path, json_object_get_string(mask)))
            return true;
    return false;
}

/* The mount that holds `path`, or NULL. The mount table alone answers, unless there is a link. */
static const struct nsi_mount *holder_of(const struct comparing *with, const char *path)
{
    const struct nsi_mount *mount = observed_mount_at(with->seen, path);
    struct observed_file file;

    if (mount)
        return mount;
    int r = observed_file(with->seen, path, &file);
    if (r != -ENOENT)
        grant_failed(with, r);
    return r < 0 ? NULL : file.mount;
}

static void check_option(const struct comparing *with, size_t index, const char *path,
                         const struct nsi_mount *mount, const struct mount_option *option)
{
    bool has = mount && mount_has(mount, option->name);
    enum grant_verdict verdict = verdict_of(has, mount && option->confines);

    /* An entry's own mount may be hidden, and then the options are those of another mount. */
    if ((!has && is_covered(with, index, path)) || !grant_decide(with, verdict))
        return;
    AUTO_FREE char *got = mount ? xasprintf("%s%s%s", mount->options,
                                            *mount->propagation ? " " : "", mount->propagation)
                                : NULL;
    grant_add_item(with, verdict, path, json_text(option->name), got ? json_text(got) : NULL);
}

/* Checks the mounts at or below `top` whose type starts with `type`. Returns their number. */
static size_t check_tree(const struct comparing *with, size_t index, const char *top,
                         const char *type, const struct mount_option *option)
{
    const struct nsi_mount *mount;
    size_t count = 0;

    for (size_t i = 0; with->seen->mounts && (mount = nsi_mounts_get(with->seen->mounts, i)); i++) {
        if (!path_below(mount->path, top) || !text_starts_with(mount->type, type))
            continue;
        count++;
        if (mount_has(mount, option->name) || observed_mount_at(with->seen, mount->path) == mount)
            check_option(with, index, mount->path, mount, option);
    }
    return count;
}

void compare_mount_option(const struct comparing *with)
{
    const struct mount_option *option = mount_options;

    while (strcmp(option->name, with->setting->key) != 0)
        option++;
    json_array_foreach (with->value, entry) {
        const char *path = json_get_text(entry, "destination");

        if (!path || !entry_asks(entry, false, option))
            continue;
        /* On v1, this is a tmpfs of the runtime's, with a mount for each hierarchy in it. */
        if (strcmp(json_text_or_empty(entry, "type"), "cgroup") != 0)
            check_option(with, entry_index, path, holder_of(with, path), option);
        else if (!check_tree(with, entry_index, path, "cgroup", option))
            check_option(with, entry_index, path, NULL, option);
    }
}

void compare_recursive_options(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        const char *path = json_get_text(entry, "destination");

        for (const struct mount_option *option = mount_options; path && option->confines; option++)
            if (entry_asks(entry, true, option) && !check_tree(with, entry_index, path, "", option))
                check_option(with, entry_index, path, holder_of(with, path), option);
    }
}

/* A guest kernel has inodes of its own, so there any mount will do. */
static bool shows_source(const struct observed *seen, const char *path, const char *source)
{
    struct observed_file inside;
    struct stat outside;

    return observed_file(seen, path, &inside) == 0 && stat(source, &outside) == 0 &&
           (!inside.inode ||
            (inside.inode == outside.st_ino && inside.filesystem == outside.st_dev));
}

/* The mount table gives a bind mount the type of its source. */
void compare_mounts(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        const char *path = json_text_or_empty(entry, "destination");
        const char *type = json_text_or_empty(entry, "type");
        const struct nsi_mount *mount = observed_mount_at(with->seen, path);
        const char *got = mount ? mount->type : NULL;

        if (mount && strcmp(type, "bind") == 0 &&
            shows_source(with->seen, path, json_text_or_empty(entry, "source")))
            got = type;
        grant_add_item(with, verdict_of(got && strcmp(got, type) == 0, false), path,
                       json_text(type), got ? json_text(got) : NULL);
    }
}

/* The size in a comma-separated list of options, or 0. Linux shows KiB, and gVisor any unit. */
static uint64_t size_in(const char *options)
{
    AUTO_FREE char *copy = xstrdup(options);
    struct error ignored;
    uint64_t bytes = 0;

    for (char *rest = copy, *word; (word = strsep(&rest, ","));)
        if (text_starts_with(word, "size="))
            parse_size(word + strlen("size="), &bytes, &ignored);
    return bytes;
}

void compare_mount_size(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        const char *path = json_text_or_empty(entry, "destination");
        json_object *words = json_get(entry, "options", json_type_array);
        const struct nsi_mount *mount = observed_mount_at(with->seen, path);
        uint64_t got = mount ? size_in(mount->super_options) : 0;

        json_array_foreach (words, word) {
            uint64_t asked = size_in(json_object_get_string(word));

            if (asked)
                grant_add_item(with, verdict_of(got == asked, mount && (!got || got > asked)), path,
                               json_object_new_uint64(asked),
                               got ? json_object_new_uint64(got) : NULL);
        }
    }
}

/* The source belongs to the id that the first mapping has as its containerID. */
void compare_mount_mappings(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        const char *path = json_text_or_empty(entry, "destination");
        json_object *mappings = json_get(entry, "uidMappings", json_type_array);
        struct observed_file file;

        if (!json_length(mappings) || grant_failed(with, observed_file(with->seen, path, &file)))
            continue;
        int64_t owner = json_get_int(json_object_array_get_idx(mappings, 0), "hostID");
        grant_add_item(with, verdict_of(file.uid == owner, false), path,
                       json_object_new_int64(owner), json_object_new_int64(file.uid));
    }
}

void compare_mount_label(const struct comparing *with)
{
    const struct nsi_mount *mount = observed_mount_at(with->seen, "/dev");
    bool has = mount && strstr(mount->super_options, json_object_get_string(with->value));

    grant_conclude(with, verdict_of(has, false), mount ? json_text(mount->super_options) : NULL);
}

void compare_read_only_root(const struct comparing *with)
{
    const struct nsi_mount *mount = observed_mount_at(with->seen, "/");

    if (!json_object_get_boolean(with->value))
        return;
    if (!mount)
        grant_failed(with, -ENOENT);
    else
        grant_conclude(with, verdict_of(mount->read_only, true),
                       json_object_new_boolean(mount->read_only));
}

void compare_root_propagation(const struct comparing *with)
{
    const struct nsi_mount *mount = observed_mount_at(with->seen, "/");
    const char *asked = json_object_get_string(with->value);

    if (!*asked)
        return;
    if (!mount) {
        grant_failed(with, -ENOENT);
        return;
    }
    const char *got = strstr(mount->propagation, "shared:")      ? "shared"
                      : strstr(mount->propagation, "master:")    ? "slave"
                      : strstr(mount->propagation, "unbindable") ? "unbindable"
                                                                 : "private";
    grant_conclude(with, verdict_of(text_ends_with(asked, got), strcmp(got, "shared") == 0),
                   json_text(got));
}

/* Whether something other than a bind of the path onto itself is mounted there. */
static bool has_foreign_mount(const struct observed *seen, const char *path)
{
    const struct nsi_mount *mount = observed_mount_at(seen, path);

    return mount && !(mount->root[1] && text_ends_with(path, mount->root));
}

static bool is_kernel_file(const struct observed_file *file)
{
    return file->mount && text_is_among(file->mount->type, (const char *[]){"proc", "sysfs", NULL});
}

/*
 * Examines a path of maskedPaths or readonlyPaths. Returns false if there is nothing to protect. A
 * runtime skips a path that does not exist, so one that a program has made since does not count.
 */
static bool find_guarded(const struct comparing *with, const char *path, struct observed_file *file)
{
    int r = observed_file(with->seen, path, file);

    if (r == -ENOENT || grant_failed(with, r))
        return false;
    if (S_ISCHR(file->mode) && file->device == makedev(1, 3))
        return false;
    return !with->seen->runs_own_program || is_kernel_file(file) ||
           file->changed_s < observed_start_s(with->seen->task);
}

static void add_path(const struct comparing *with, const char *path, bool exposed,
                     const char *asked, const char *otherwise)
{
    if (grant_decide(with, verdict_of(!exposed, true)))
        grant_add_item(with, verdict_of(!exposed, true), path, json_text(asked),
                       json_text(exposed ? otherwise : asked));
}

void compare_masked_paths(const struct comparing *with)
{
    json_array_foreach (with->value, item) {
        const char *path = json_object_get_string(item);
        struct observed_file file;

        if (!path)
            continue;
        bool exposed = !has_foreign_mount(with->seen, path) && find_guarded(with, path, &file);
        /* If the path is a link, the mask is on its target. */
        if (exposed && file.mount && !is_kernel_file(&file) && S_ISDIR(file.mode) &&
            file.mount->read_only && strcmp(basename(file.mount->path), basename(path)) == 0)
            exposed = false;
        add_path(with, path, exposed, "masked", "visible");
    }
}

void compare_read_only_paths(const struct comparing *with)
{
    json_array_foreach (with->value, item) {
        const char *path = json_object_get_string(item);
        const struct nsi_mount *mount = path ? observed_mount_at(with->seen, path) : NULL;
        struct observed_file file;

        if (path)
            add_path(with, path,
                     !(mount && mount->read_only) && find_guarded(with, path, &file) &&
                         file.mount && !file.mount->read_only,
                     "read-only", "writable");
    }
}

static json_object *describe_node(const char *path, const struct observed_file *file)
{
    json_object *node = json_object_new_object();

    json_set_text(node, "path", path);
    json_set_text(node, "type",
                  S_ISCHR(file->mode)    ? "c"
                  : S_ISBLK(file->mode)  ? "b"
                  : S_ISFIFO(file->mode) ? "p"
                                         : "not a device");
    json_set_int(node, "major", major(file->device));
    json_set_int(node, "minor", minor(file->device));
    json_set_int(node, "fileMode", file->mode & ALLPERMS);
    json_set_int(node, "uid", file->uid);
    json_set_int(node, "gid", file->gid);
    return node;
}

void compare_device_nodes(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        const char *path = json_text_or_empty(entry, "path");
        struct observed_file file;
        int r = observed_file(with->seen, path, &file);

        if (r != -ENOENT && grant_failed(with, r))
            continue;
        json_object *got = r == 0 ? describe_node(path, &file) : NULL;
        bool more_open = got && file.mode & ALLPERMS & ~(mode_t)json_get_int(entry, "fileMode");
        grant_add_item(with, verdict_of(json_object_equal(got, entry), more_open), path,
                       json_object_get(entry), got);
    }
}
