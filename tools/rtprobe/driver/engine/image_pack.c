#include "driver/engine/image_pack.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "driver/payload.h"
#include "host/rootfs.h"
#include "image/image.h"
#include "util/json.h"
#include "util/libarchive.h"
#include "util/libmd.h"

/* A member of the archive: either a string, or the file or tree at `path`. */
struct tar_member {
    const char *name;
    const char *text;
    const char *path;
};

struct packing {
    struct archive *archive;
    struct archive_entry_linkresolver *hard_links;
};

static int packing_error(const struct packing *packing, struct error *err)
{
    return error_set(err, EIO, "%s", libarchive.error_string(packing->archive));
}

/*
 * Writes an entry's header. Returns 1 if the caller must now write the content, and 0 if the entry
 * has no content or is a hard link.
 */
static int add_header(const struct packing *packing, const char *name, const struct stat *status,
                      const char *link_target, struct error *err)
{
    struct archive_entry *entry = libarchive.entry_new(), *spare;

    libarchive.entry_copy_pathname(entry, name);
    libarchive.entry_copy_stat(entry, status);
    libarchive.entry_copy_symlink(entry, link_target);
    libarchive.entry_linkify(packing->hard_links, &entry, &spare);
    int r = libarchive.write_header(packing->archive, entry) < ARCHIVE_WARN
                ? packing_error(packing, err)
                : S_ISREG(status->st_mode) && !libarchive.entry_hardlink(entry);
    libarchive.entry_free(entry);
    return r;
}

static int add_text(const struct packing *packing, const struct tar_member *member,
                    struct error *err)
{
    size_t length = strlen(member->text);
    const struct stat status = {.st_mode = S_IFREG | 0644, .st_nlink = 1, .st_size = (off_t)length};

    if (add_header(packing, member->name, &status, NULL, err) < 0)
        return error_code(err);
    return libarchive.write_data(packing->archive, member->text, length) < 0
               ? packing_error(packing, err)
               : 0;
}

static int add_file(const struct packing *packing, const char *name, const FTSENT *file,
                    struct error *err)
{
    struct stat status = *file->fts_statp;
    char buffer[1 << 16];
    ssize_t length = 0;

    if (S_ISLNK(status.st_mode) && (length = readlink(file->fts_path, buffer, PATH_MAX)) < 0)
        return error_errno(err, "cannot read %s", file->fts_path);
    buffer[length] = '\0';
    if (geteuid() != 0)
        status.st_uid = status.st_gid = 0;
    int r = add_header(packing, name, &status, length ? buffer : NULL, err);
    if (r <= 0)
        return r;

    AUTO_CLOSE int fd = open(file->fts_path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    while (fd >= 0 && (length = read(fd, buffer, sizeof(buffer))) > 0)
        if (libarchive.write_data(packing->archive, buffer, (size_t)length) < 0)
            return packing_error(packing, err);
    return fd < 0 || length < 0 ? error_errno(err, "cannot read %s", file->fts_path) : 0;
}

static int add_tree(const struct packing *packing, const struct tar_member *member,
                    struct error *err)
{
    AUTO_FREE char *top = xstrdup(member->path);
    FTS *tree = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    int r = tree ? 0 : error_errno(err, "cannot read %s", top);

    for (const FTSENT *file; r == 0 && (file = fts_read(tree));) {
        AUTO_FREE char *name = xasprintf("%s%s", member->name, file->fts_path + strlen(top));

        if (file->fts_errno)
            r = error_set(err, file->fts_errno, "cannot read %s: %s", file->fts_path,
                          strerror(file->fts_errno));
        else if (file->fts_info != FTS_DP && !S_ISSOCK(file->fts_statp->st_mode))
            r = add_file(packing, name, file, err);
    }
    if (tree)
        fts_close(tree);
    return r;
}

static int pack(const char *path, const struct tar_member *members, size_t count, struct error *err)
{
    if (libarchive_load(err) < 0)
        return error_code(err);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "cannot create %s", path);

    const struct packing packing = {libarchive.write_new(), libarchive.entry_linkresolver_new()};
    libarchive.entry_linkresolver_set_strategy(packing.hard_links, ARCHIVE_FORMAT_TAR_GNUTAR);
    libarchive.write_set_format_gnutar(packing.archive); /* names are bytes, in any locale */
    int r = libarchive.write_open_fd(packing.archive, fd) < 0 ? packing_error(&packing, err) : 0;
    for (size_t i = 0; r == 0 && i < count; i++)
        r = (members[i].text ? add_text : add_tree)(&packing, &members[i], err);
    if (r == 0 && libarchive.write_close(packing.archive) < 0)
        r = packing_error(&packing, err);

    libarchive.entry_linkresolver_free(packing.hard_links);
    libarchive.write_free(packing.archive);
    return r < 0 ? error_wrap(err, "cannot write %s", path) : 0;
}

static int make_config(const char *layer, const char *owner, json_object *config, struct error *err)
{
    char sum[SHA256_DIGEST_STRING_LENGTH];

    if (libmd_load(err) < 0)
        return error_code(err);
    if (!libmd.SHA256File(layer, sum))
        return error_errno(err, "cannot read %s", layer);
    AUTO_FREE char *digest = xasprintf("sha256:%s", sum);

    json_set_text(config, "architecture", image_architecture());
    json_set_text(config, "os", "linux");
    json_object *process = json_ensure_object(config, "config");
    json_set(process, "Cmd", json_texts(payload_hold));
    /* youki needs a PATH */
    json_push(json_ensure_array(process, "Env"), json_text("PATH=" ROOTFS_BIN));
    json_set_text(json_ensure_object(process, "Labels"), IMAGE_LABEL, owner);
    json_object *rootfs = json_ensure_object(config, "rootfs");
    json_set_text(rootfs, "type", "layers");
    json_push(json_ensure_array(rootfs, "diff_ids"), json_text(digest));
    json_set_text(json_push(json_ensure_array(config, "history"), json_object_new_object()),
                  "created_by", "rtprobe");
    return 0;
}

int image_pack(const char *rootfs, const char *name, const char *owner, const char *archive,
               struct error *err)
{
    AUTO_FREE char *layer = xasprintf("%s.layer", archive);
    AUTO_JSON json_object *config = json_object_new_object();
    AUTO_JSON json_object *manifest = json_object_new_array();

    if (pack(layer, &(struct tar_member){".", .path = rootfs}, 1, err) < 0 ||
        make_config(layer, owner, config, err) < 0)
        return error_code(err);

    json_object *image = json_push(manifest, json_object_new_object());
    json_set_text(image, "Config", "config.json");
    json_push(json_ensure_array(image, "RepoTags"), json_text(name));
    json_push(json_ensure_array(image, "Layers"), json_text("layer.tar"));
    const struct tar_member members[] = {
        {"manifest.json", json_compact(manifest)},
        {"config.json", json_compact(config)},
        {"layer.tar", .path = layer},
    };
    int r = pack(archive, members, ARRAY_SIZE(members), err);
    unlink(layer);
    return r;
}

int image_pack_context(const char *rootfs, const char *owner, const char *archive,
                       struct error *err)
{
    /*
     * The label comes first, so that the intermediate images of an interrupted build have it too.
     */
    AUTO_FREE char *recipe =
        xasprintf("FROM scratch\nLABEL " IMAGE_LABEL "=%s\nCOPY rootfs /\n", owner);
    const struct tar_member members[] = {{"Dockerfile", recipe}, {"rootfs", .path = rootfs}};

    return pack(archive, members, ARRAY_SIZE(members), err);
}
