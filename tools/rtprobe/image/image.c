#include "image/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "image/layer.h"
#include "util/text.h"

#define MAX_MANIFEST_BYTES ((size_t)4 << 20)
#define MAX_INDEX_DEPTH 8

const char *image_architecture(void)
{
#if defined(__aarch64__)
    return "arm64";
#else
    return "amd64";
#endif
}

bool image_is_file(const char *image)
{
    static const char *const endings[] = {".tar", ".tgz", ".gz", ".xz", ".zst", ".bz2"};
    struct stat status;

    if (image[0] == '/' || image[0] == '.')
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        if (text_ends_with(image, endings[i]))
            return true;

    /* A directory that happens to be called "nginx" must not shadow the image of that name. */
    AUTO_FREE char *marker = xasprintf("%s/oci-layout", image);
    return stat(image, &status) == 0 && (!S_ISDIR(status.st_mode) || access(marker, F_OK) == 0);
}

static int open_member(int layout_fd, const char *name, struct error *err)
{
    struct stat status;
    int fd = open_in_root(layout_fd, name, O_RDONLY | O_NONBLOCK, 0, 0);

    if (fd < 0)
        return error_errno(err, "cannot open %s in it", name);
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    close(fd);
    return error_set(err, EINVAL, "%s in it is not a file", name);
}

static int read_member(int layout_fd, const char *name, json_object **value, struct error *err)
{
    AUTO_CLOSE int fd = open_member(layout_fd, name, err);
    AUTO_FREE char *text = NULL;
    size_t length;

    if (fd < 0)
        return fd;
    int r = fd_read_all(fd, MAX_MANIFEST_BYTES, &text, &length);
    if (r < 0)
        return error_set(err, -r, "cannot read %s (the limit is 4 MiB): %s", name, strerror(-r));
    return json_parse(text, length, value, err) < 0 ? error_wrap(err, "%s", name) : 0;
}

static char *blob_name(json_object *descriptor)
{
    const char *digest = json_get_text(descriptor, "digest");
    char *name = xasprintf("blobs/%s", digest ? digest : "(no digest)");
    char *colon = strchr(name, ':');

    if (colon)
        *colon = '/';
    return name;
}

static bool runs_here(json_object *platform)
{
    const char *architecture = json_get_text(platform, "architecture");

    return !architecture || strcmp(architecture, image_architecture()) == 0;
}

static int choose_manifest(json_object *index, char **name, struct error *err)
{
    json_object *manifests = json_get(index, "manifests", json_type_array);
    AUTO_STRINGS struct strings matching = {0};

    json_array_foreach (manifests, descriptor) {
        AUTO_FREE char *blob = blob_name(descriptor);

        if (runs_here(json_get(descriptor, "platform", json_type_object)) &&
            !strings_contain(&matching, blob))
            strings_add(&matching, blob);
        if (matching.count > 1)
            return error_set(err, EINVAL, "it holds several images; save one alone");
    }
    if (matching.count == 0)
        return error_set(err, ENOENT, "it holds no image for %s", image_architecture());
    *name = xstrdup(matching.items[0]);
    return 0;
}

/* The files of one image in an archive or layout. */
struct parts {
    struct strings layers;
    char *config;
};

static int list_oci_parts(int layout_fd, const char *name, unsigned depth, struct parts *parts,
                          struct error *err)
{
    AUTO_JSON json_object *document = NULL;
    AUTO_FREE char *next = NULL;

    if (depth > MAX_INDEX_DEPTH)
        return error_set(err, ELOOP, "its indexes nest more than %d deep", MAX_INDEX_DEPTH);
    if (read_member(layout_fd, name, &document, err) < 0)
        return error_code(err);

    json_object *list = json_get(document, "layers", json_type_array);
    if (!list)
        return choose_manifest(document, &next, err) < 0
                   ? error_code(err)
                   : list_oci_parts(layout_fd, next, depth + 1, parts, err);
    parts->config = blob_name(json_get(document, "config", json_type_object));
    json_array_foreach (list, item) {
        AUTO_FREE char *blob = blob_name(item);
        strings_add(&parts->layers, blob);
    }
    return 0;
}

static int list_docker_parts(int layout_fd, struct parts *parts, struct error *err)
{
    AUTO_JSON json_object *manifest = NULL;

    if (read_member(layout_fd, "manifest.json", &manifest, err) < 0)
        return error_code(err);
    if (json_length(manifest) > 1)
        return error_set(err, EINVAL, "it holds several images; save one alone");

    json_object *image = json_length(manifest) ? json_object_array_get_idx(manifest, 0) : NULL;
    json_object *list = json_get(image, "Layers", json_type_array);
    if (!list)
        return error_set(err, EINVAL, "its manifest.json lists no layers");
    parts->config = xstrdup(json_get_text(image, "Config") ?: "(no Config)");
    json_array_foreach (list, item) {
        const char *name = json_object_get_string(item);
        strings_add(&parts->layers, name ? name : "null");
    }
    return 0;
}

static bool holds(int dir_fd, const char *name)
{
    return faccessat(dir_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A root filesystem may have a manifest.json of its own, but an image archive has no /etc. */
static bool is_docker_archive(int dir_fd)
{
    return holds(dir_fd, "manifest.json") && !holds(dir_fd, "etc") && !holds(dir_fd, "bin") &&
           !holds(dir_fd, "usr");
}

bool image_is_layout(int dir_fd)
{
    return is_docker_archive(dir_fd) || holds(dir_fd, "oci-layout");
}

static int apply_layers(int layout_fd, const char *rootfs, json_object **config, struct error *err)
{
    struct parts parts = {0};
    AUTO_CLOSE int root_fd = open(rootfs, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (root_fd < 0)
        return error_errno(err, "cannot open %s", rootfs);
    int r = is_docker_archive(layout_fd) ? list_docker_parts(layout_fd, &parts, err)
                                         : list_oci_parts(layout_fd, "index.json", 0, &parts, err);
    for (size_t i = 0; r == 0 && i < parts.layers.count; i++) {
        AUTO_CLOSE int fd = open_member(layout_fd, parts.layers.items[i], err);
        if (fd < 0 || layer_apply(fd, root_fd, err) < 0)
            r = error_wrap(err, "layer %zu", i + 1);
    }
    if (r == 0 && config)
        r = read_member(layout_fd, parts.config, config, err);
    strings_clear(&parts.layers);
    free(parts.config);
    return r;
}

/*
 * Extracts first, because only the contents show whether this is an image or a root filesystem, and
 * the archive may be a pipe that can be read only once.
 */
static int unpack_archive(int archive_fd, const char *scratch, const char *rootfs,
                          json_object **config, struct error *err)
{
    if (directory_make(scratch, 0755, err) < 0)
        return error_code(err);
    AUTO_CLOSE int scratch_fd = open(scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (scratch_fd < 0 || chmod(scratch, 0755) < 0)
        return error_errno(err, "cannot open %s", scratch);

    AUTO_FREE struct file_head *head = xcalloc(1, sizeof(*head));
    if (layer_extract(archive_fd, scratch_fd, head, err) < 0)
        return error_code(err);
    if (image_is_layout(scratch_fd))
        return apply_layers(scratch_fd, rootfs, config, err);
    if (contents_check_root(scratch_fd, head, err) < 0)
        return error_code(err);
    return rename(scratch, rootfs) < 0 ? error_errno(err, "cannot make %s", rootfs) : 0;
}

static bool is_host_error(int code)
{
    return code == ECANCELED || code == ETIMEDOUT || code == ENOSPC || code == EDQUOT ||
           code == ELIBACC;
}

int image_unpack_with_config(const char *image, const char *rootfs, json_object **config,
                             struct error *err)
{
    AUTO_FREE char *scratch = xasprintf("%s.image", rootfs);
    AUTO_CLOSE int fd = open(image, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct error ignored;
    struct stat status;
    int r;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot open the image %s", image);
    if (!S_ISDIR(status.st_mode))
        r = unpack_archive(fd, scratch, rootfs, config, err);
    else if (image_is_layout(fd))
        r = apply_layers(fd, rootfs, config, err);
    else
        r = error_set(err, EISDIR, "it is a directory but no OCI layout; pack it with tar");
    tree_remove(scratch, &ignored); /* if this fails, the journal removes the parent directory */
    if (r == 0)
        return 0;
    if (!is_host_error(err->code))
        err->code = EBADMSG;
    return error_wrap(err, "image %s", image);
}
