#include "host/rootfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "util/program.h"

int rootfs_open(const char *rootfs, const char *path, int flags, mode_t mode)
{
    AUTO_CLOSE int root = open(rootfs, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return root < 0 ? -1 : open_in_root(root, path, flags, mode, 0);
}

static int add_parent(const char *rootfs, const char *path, struct error *err)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = xstrndup(path, slash ? (size_t)(slash - path) : 0);

    return *parent ? rootfs_add_directory(rootfs, parent, err) : 0;
}

int rootfs_add_directory(const char *rootfs, const char *path, struct error *err)
{
    AUTO_CLOSE int existing = rootfs_open(rootfs, path, O_PATH | O_DIRECTORY, 0);
    if (existing >= 0)
        return 0;
    if (add_parent(rootfs, path, err) < 0)
        return error_code(err);

    const char *name = basename(path);
    AUTO_FREE char *above = xasprintf("/%.*s", (int)(name - path), path);
    AUTO_CLOSE int parent = rootfs_open(rootfs, above, O_PATH | O_DIRECTORY, 0);
    if (parent < 0 || (*name && mkdirat(parent, name, 0755) < 0))
        return error_errno(err, "cannot create %s in the root filesystem", path);
    return 0;
}

/* Fails with EEXIST if the image already has the file. We never replace an image's file. */
static int create_inside(const char *rootfs, const char *path, mode_t mode)
{
    return rootfs_open(rootfs, path, O_WRONLY | O_CREAT | O_EXCL, mode);
}

int rootfs_add_file(const char *rootfs, const char *source, const char *path, struct error *err)
{
    AUTO_CLOSE int from = open(source, O_RDONLY | O_CLOEXEC);
    ssize_t copied = -1;

    if (from < 0)
        return error_errno(err, "cannot open %s", source);
    if (add_parent(rootfs, path, err) < 0)
        return error_code(err);

    AUTO_CLOSE int to = create_inside(rootfs, path, 0755);
    if (to < 0 && errno == EEXIST)
        return 0;
    while (to >= 0 && (copied = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return copied < 0 ? error_errno(err, "cannot copy %s into the root filesystem", source) : 0;
}

int rootfs_add_helper(const char *rootfs, const char *name, struct error *err)
{
    AUTO_FREE char *path = xasprintf(ROOTFS_BIN "/%s", name);
    AUTO_FREE char *source = NULL;

    if (helper_find(name, &source, err) < 0)
        return error_code(err);
    return rootfs_add_file(rootfs, source, path, err);
}

/*
 * glibc loads libgcc_s when a program first calls pthread_cancel(), pthread_exit() or backtrace(),
 * and aborts if it is missing. ldd does not list it, so take the one beside the C library.
 */
static void add_unwinder(struct strings *files)
{
    for (size_t i = 1; i < files->count; i++) {
        const char *file = files->items[i], *name = basename(file);
        AUTO_FREE char *unwinder = xasprintf("%.*slibgcc_s.so.1", (int)(name - file), file);

        if (strcmp(name, "libc.so.6") == 0 && access(unwinder, R_OK) == 0)
            strings_add(files, unwinder);
    }
}

int rootfs_add_program(const char *rootfs, const char *name, const char *package, struct error *err)
{
    AUTO_FREE char *path = xasprintf(ROOTFS_BIN "/%s", basename(name));
    AUTO_STRINGS struct strings files = {0};
    AUTO_FREE char *source = NULL;

    if ((package ? program_require(name, package, &source, err)
                 : program_find(name, &source, err)) < 0 ||
        program_files(source, &files, err) < 0)
        return error_code(err);
    add_unwinder(&files);
    for (size_t i = 0; i < files.count; i++)
        if (rootfs_add_file(rootfs, files.items[i], i == 0 ? path : files.items[i], err) < 0)
            return error_code(err);

    /* The loader finds a library outside its usual directories only through its cache. */
    if (files.count > 1 && access("/etc/ld.so.cache", R_OK) == 0)
        return rootfs_add_file(rootfs, "/etc/ld.so.cache", "/etc/ld.so.cache", err);
    return 0;
}

static int add_text(const char *rootfs, const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int fd = create_inside(rootfs, path, 0644);

    if (fd < 0 ? errno != EEXIST : fd_write_all(fd, text, strlen(text)) < 0)
        return error_errno(err, "cannot write %s in the root filesystem", path);
    return 0;
}

int rootfs_populate(const char *rootfs, struct error *err)
{
    static const char *const dirs[] = {"/dev", "/etc", "/proc", "/root", "/sys", "/tmp"};
    AUTO_FREE char *programs = xasprintf("%s" ROOTFS_BIN, rootfs);

    /*
     * Remove whatever the image has in ROOTFS_BIN, or its files would be measured in place of our
     * programs.
     */
    if (tree_remove(programs, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < ARRAY_SIZE(dirs); i++)
        if (rootfs_add_directory(rootfs, dirs[i], err) < 0)
            return error_code(err);
    if (add_text(rootfs, "/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n", err) < 0 ||
        add_text(rootfs, "/etc/group", "root:x:0:\n", err) < 0 ||
        add_text(rootfs, "/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n", err) < 0)
        return error_code(err);
    return rootfs_add_helper(rootfs, "payload", err);
}
