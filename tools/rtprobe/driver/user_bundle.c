#include "driver/user_bundle.h"

#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "driver/bundle.h"
#include "driver/config_check.h"
#include "host/mounts.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"
#include "util/text.h"

#define CONFIG_LIMIT ((size_t)16 << 20)

static char *resolve(const char *dir, const char *path)
{
    AUTO_FREE char *joined = path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", dir, path);

    return realpath(joined, NULL);
}

int user_bundle_read(const char *dir, json_object **config, char **root, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/config.json", dir);
    AUTO_JSON json_object *parsed = NULL;
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, EINVAL, "%s is not a regular file", path);
    if (json_read_file(path, CONFIG_LIMIT, &parsed, err) < 0)
        return error_code(err);

    const char *named = json_get_text(json_get(parsed, "root", json_type_object), "path");
    if (!named || !json_get(parsed, "process", json_type_object))
        return error_set(err, EINVAL,
                         "%s is not an OCI configuration: it needs root.path and process", path);
    if (config_check_cgroup(parsed, err) < 0)
        return error_wrap(err, "%s", path);
    AUTO_FREE char *found = resolve(dir, named);
    if (!found || stat(found, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_set(err, ENOENT, "%s: root.path \"%s\" is not a directory", path, named);

    *config = json_object_get(parsed);
    *root = xstrdup(found);
    return 0;
}

static bool is_bind_mount(json_object *mount)
{
    json_object *options = json_get(mount, "options", json_type_array);
    const char *type = json_get_text(mount, "type");

    json_array_foreach (options, item) {
        const char *option = json_object_get_string(item);
        if (option && (strcmp(option, "bind") == 0 || strcmp(option, "rbind") == 0))
            return true;
    }
    return type && strcmp(type, "bind") == 0;
}

struct overlay {
    char *lower, *view;
};

/*
 * If a bind mount's source is inside the bundle, points it at the overlay, so that writes go there.
 */
static void redirect_source(json_object *mount, const char *bundle, const struct overlay *overlays,
                            size_t count)
{
    const char *source = json_get_text(mount, "source");
    AUTO_FREE char *real = source && is_bind_mount(mount) ? resolve(bundle, source) : NULL;

    for (size_t i = 0; real && i < count; i++) {
        const char *rest = path_below(real, overlays[i].lower);

        if (rest) {
            AUTO_FREE char *inside = xasprintf("%s%s", overlays[i].view, rest);
            json_set_text(mount, "source", inside);
            return;
        }
    }
    json_set_text(mount, "source", real);
}

/* Puts the payload in the overlay, for exec. A bind mount would add to the work of create. */
static int add_our_files(const struct container_spec *spec, const char *root_view,
                         struct error *err)
{
    AUTO_FREE char *programs = xasprintf("%s" ROOTFS_BIN, root_view);

    if (tree_remove(programs, err) < 0 || rootfs_add_helper(root_view, "payload", err) < 0)
        return error_code(err);
    return bundle_add_mount_points(spec->edits, root_view, err);
}

int user_bundle_stage(const struct container *container, struct workspace *workspace,
                      const struct limits *limits, json_object **config, char **dir,
                      struct error *err)
{
    AUTO_FREE char *bundle = realpath(container->spec.bundle, NULL);
    AUTO_FREE char *bundle_view = xasprintf("%s/bundle", container->dir);
    AUTO_FREE char *root_view = xasprintf("%s/rootfs", container->dir);
    AUTO_FREE char *root = NULL;
    AUTO_JSON json_object *copy = NULL;

    if (!bundle)
        return error_errno(err, "cannot open %s", container->spec.bundle);
    /* The root gets an overlay of its own, since it may be a mount or lie outside the bundle. */
    if (user_bundle_read(bundle, &copy, &root, err) < 0 ||
        workspace_own_mounts(workspace, err) < 0 || mount_overlay(bundle, bundle_view, err) < 0 ||
        mount_overlay(root, root_view, err) < 0 ||
        add_our_files(&container->spec, root_view, err) < 0 ||
        config_edits_apply(container->spec.edits, copy, err) < 0)
        return error_code(err);

    const struct overlay overlays[] = {{root, root_view}, {bundle, bundle_view}};
    json_object *mounts = json_get(copy, "mounts", json_type_array);
    json_array_foreach (mounts, item)
        redirect_source(item, bundle, overlays, ARRAY_SIZE(overlays));

    json_set_text(json_ensure_object(copy, "root"), "path", root_view);
    json_set_bool(json_ensure_object(copy, "process"), "terminal", false);
    if (limits->cpus || limits->cpu_quota_us || limits->memory_bytes || limits->pids)
        bundle_set_limits(json_ensure_object(json_ensure_object(copy, "linux"), "resources"),
                          limits);
    *config = json_object_get(copy);
    *dir = xstrdup(bundle_view);
    return 0;
}
