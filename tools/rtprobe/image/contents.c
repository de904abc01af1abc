#include "image/contents.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"

#define MAX_WRAPPING_DIRS 16
#define MAGIC(text) text, sizeof(text) - 1

static const struct kind {
    const char *name;
    size_t offset;
    const char *magic;
    size_t length;
    bool is_readable; /* we unpack this kind */
} kinds[] = {
    {"a tar archive", 257, MAGIC("ustar"), true},
    {"a gzip file", 0, MAGIC("\x1f\x8b\x08"), true},
    {"a bzip2 file", 0, MAGIC("BZh"), true},
    {"an xz file", 0, MAGIC("\xfd\x37zXZ"), true},
    {"a zstd file", 0, MAGIC("\x28\xb5\x2f\xfd"), true},
    {"a zip archive", 0, MAGIC("PK\x03\x04")},
    {"a cpio archive", 0, MAGIC("07070")},
    {"a squashfs filesystem image", 0, MAGIC("hsqs")},
    {"a qcow2 disk image", 0, MAGIC("QFI\xfb")},
    {"an XFS filesystem image", 0, MAGIC("XFSB")},
    {"an EROFS filesystem image", 1024, MAGIC("\xe2\xe1\xf5\xe0")},
    {"an ISO 9660 disk image", 0x8001, MAGIC("CD001")},
    {"a Btrfs filesystem image", 0x10040, MAGIC("_BHRfS_M")},
    {"an ELF program", 0, MAGIC(ELFMAG)},
    /* These have only two bytes to go by, so they come after what could have them by chance. */
    {"an ext2, ext3 or ext4 filesystem image", 1080, MAGIC("\x53\xef")},
    {"a disk image with a boot sector", 510, MAGIC("\x55\xaa")},
};

static const struct kind *kind_of(const struct file_head *head)
{
    for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
        if (kind->offset + kind->length <= head->length &&
            memcmp(head->bytes + kind->offset, kind->magic, kind->length) == 0)
            return kind;
    return NULL;
}

const char *contents_foreign_kind(const struct file_head *head)
{
    const struct kind *kind = kind_of(head);

    return kind && !kind->is_readable ? kind->name : NULL;
}

static int refuse_empty(const struct file_head *head, struct error *err)
{
    const struct kind *kind = kind_of(head);
    size_t zeros = 0;

    while (zeros < head->length && !head->bytes[zeros])
        zeros++;
    if (zeros == head->length)
        return error_set(err, EINVAL, "it is a file of zeros or an empty tar archive");
    if (kind)
        return error_set(err, EINVAL, "it is %s, in which there are no files to unpack",
                         kind->name);
    return error_set(err, EINVAL, "it is not a tar archive: it begins with %zu zeros", zeros);
}

static void list_entries(int dir_fd, struct strings *names)
{
    struct dirent **entries;
    int count = scandirat(dir_fd, ".", &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            strings_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

static bool holds(int dir_fd, const char *name)
{
    return faccessat(dir_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Plain files with an archive among them, such as image.tar and its checksum. */
static int check_files(int dir_fd, const struct strings *names, struct error *err)
{
    AUTO_FREE struct file_head *head = xcalloc(1, sizeof(*head));
    const struct kind *found = NULL;
    const char *found_name = NULL;

    for (size_t i = 0; i < names->count; i++) {
        AUTO_CLOSE int fd =
            openat(dir_fd, names->items[i], O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        ssize_t got = fd < 0 ? -1 : pread(fd, head->bytes, sizeof(head->bytes), 0);

        if (got < 0)
            return 0; /* a directory, link or FIFO, as a root filesystem has */
        head->length = (size_t)got;
        const struct kind *kind = kind_of(head);
        if (kind && strcmp(kind->magic, ELFMAG) == 0)
            return 0; /* a program, which is all that an image FROM scratch needs */
        if (kind && !found) {
            found = kind;
            found_name = names->items[i];
        }
    }
    return found ? error_set(err, EINVAL,
                             "it holds no root filesystem, only \"%.200s\", which is %s; %s",
                             found_name, found->name,
                             found->is_readable ? "extract that, and give it instead"
                                                : "pack the files in that with tar")
                 : 0;
}

static int check_entries(int dir_fd, const struct strings *names, unsigned depth, struct error *err)
{
    AUTO_STRINGS struct strings inner = {0};
    AUTO_CLOSE int inner_fd =
        names->count == 1 && depth < MAX_WRAPPING_DIRS && strcmp(names->items[0], "usr") != 0
            ? openat(dir_fd, names->items[0], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
            : -1;

    if (inner_fd < 0)
        return check_files(dir_fd, names, err);
    if (holds(inner_fd, "oci-layout") ||
        (holds(inner_fd, "etc") && holds(inner_fd, "bin") && holds(inner_fd, "usr")))
        return error_set(err, EINVAL,
                         "all its files are inside the directory \"%.200s\"; pack what is in "
                         "that, with tar -C DIRECTORY -cf FILE .",
                         names->items[0]);
    list_entries(inner_fd, &inner);
    return check_entries(inner_fd, &inner, depth + 1, err);
}

int contents_check_root(int dir_fd, const struct file_head *head, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    list_entries(dir_fd, &names);
    return names.count ? check_entries(dir_fd, &names, 0, err) : refuse_empty(head, err);
}
