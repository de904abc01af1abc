#include "symbols/catalog.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <json-c/linkhash.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"

#define VDSO "[vdso]"
#define LARGEST_FILE_BYTES ((off_t)1 << 30)

/* One file, with every path under which it has been seen. */
struct entry {
    struct strings paths;
    size_t tried_count; /* how many of the paths have been tried */
    struct binary *binary;
};

struct catalog {
    char *root;
    struct lh_table *entries; /* a build ID, "DEVICE:INODE" or VDSO -> struct entry */
};

static void free_entry(struct lh_entry *item)
{
    struct entry *entry = lh_entry_v(item);

    strings_clear(&entry->paths);
    binary_close(entry->binary);
    free(entry);
    free(lh_entry_k(item));
}

int catalog_open(const char *root, struct catalog **catalog, struct error *err)
{
    if (libdw_load(err) < 0)
        return error_code(err);
    *catalog = xcalloc(1, sizeof(**catalog));
    (*catalog)->root = xstrdup(root);
    if (!((*catalog)->entries = lh_kchar_table_new(64, free_entry)))
        abort();
    return 0;
}

void catalog_close(struct catalog *catalog)
{
    if (!catalog)
        return;
    lh_table_free(catalog->entries);
    free(catalog->root);
    free(catalog);
}

static struct entry *entry_of(struct catalog *catalog, const struct mapping *mapping)
{
    AUTO_FREE char *key = mapping->build_id ? xstrdup(mapping->build_id)
                          : !mapping->inode
                              ? xstrdup(mapping->path)
                              : xasprintf("%" PRIu64 ":%" PRIu64, mapping->device, mapping->inode);
    struct entry *entry;

    if (!lh_table_lookup_ex(catalog->entries, key, (void **)&entry)) {
        entry = xcalloc(1, sizeof(*entry));
        if (lh_table_insert(catalog->entries, xstrdup(key), entry) < 0)
            abort();
    }
    if (!entry->binary && !strings_contain(&entry->paths, mapping->path))
        strings_add(&entry->paths, mapping->path);
    return entry;
}

void catalog_note(struct catalog *catalog, const struct mapping *mapping)
{
    entry_of(catalog, mapping);
}

/*
 * libdw maps the file, and would die of SIGBUS if it were truncated, as `cp` over it does. So it
 * gets a copy. Returns -1 on failure.
 */
static int copy_to_memory(int path_fd, off_t size)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", path_fd);
    AUTO_CLOSE int fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int copy_fd = memfd_create("binary", MFD_CLOEXEC);

    if (fd < 0 || copy_fd < 0 || size > LARGEST_FILE_BYTES ||
        sendfile(copy_fd, fd, NULL, (size_t)size) != size)
        return -1;
    return fd_take(&copy_fd);
}

/* Opens `path` if it is the mapping's file. The binary is called `name`. */
static struct binary *open_if_same(const char *path, const char *name,
                                   const struct mapping *mapping)
{
    /* Any process chose the path, and merely opening a device can have effects. */
    AUTO_CLOSE int path_fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;

    /* The device is not compared, as overlayfs and btrfs give stat() a different one. */
    if (path_fd < 0 || fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (!mapping->build_id && status.st_ino != mapping->inode))
        return NULL;

    int fd = copy_to_memory(path_fd, status.st_size);
    struct binary *binary = fd < 0 ? NULL : binary_open(fd, name);
    if (!binary || !mapping->build_id ||
        (binary->build_id && strcmp(binary->build_id, mapping->build_id) == 0))
        return binary;
    binary_close(binary);
    return NULL;
}

/* Every 64-bit process has the same vDSO, so ours stands for all. Its section headers come last. */
static struct binary *open_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

    if (!header || fd < 0 ||
        fd_write_all(fd, header, header->e_shoff + header->e_shnum * header->e_shentsize) < 0)
        return NULL;
    return binary_open(fd_take(&fd), VDSO);
}

static struct binary *open_by_path(const struct catalog *catalog, const char *path,
                                   const struct mapping *mapping, pid_t pid)
{
    AUTO_FREE char *in_root = xasprintf("%s%s", catalog->root, path);
    AUTO_FREE char *in_process = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, (int)pid,
                                           mapping->begin, mapping->end);

    if (strcmp(path, VDSO) == 0)
        return open_vdso();
    return open_if_same(path, path, mapping)
               ?: open_if_same(in_root, in_root, mapping) ?: open_if_same(in_process, path, mapping);
}

struct binary *catalog_find(struct catalog *catalog, const struct mapping *mapping, pid_t pid)
{
    struct entry *entry = entry_of(catalog, mapping);

    while (!entry->binary && entry->tried_count < entry->paths.count)
        entry->binary =
            open_by_path(catalog, entry->paths.items[entry->tried_count++], mapping, pid);
    if (entry->binary)
        binary_load(entry->binary);
    return entry->binary;
}
