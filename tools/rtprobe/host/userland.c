#include "host/userland.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "host/rootfs.h"
#include "util/program.h"
#include "util/text.h"

#define BUSYBOX ROOTFS_BIN "/busybox"

static int link_applet(int dir_fd, const char *name, struct error *err)
{
    if (symlinkat(BUSYBOX, dir_fd, name) < 0 && errno != EEXIST)
        return error_errno(err, "cannot add %s to the root filesystem", name);
    return 0;
}

int userland_add_shell(const char *rootfs, struct error *err)
{
    if (rootfs_add_program(rootfs, "busybox", "busybox-static", err) < 0)
        return error_code(err);

    AUTO_CLOSE int dir = rootfs_open(rootfs, ROOTFS_BIN, O_PATH, 0);
    return link_applet(dir, "sh", err);
}

int userland_add_applets(const char *rootfs, struct error *err)
{
    const struct program list = {(const char *const[]){"busybox", "--list", NULL}};
    AUTO_FREE char *names = NULL;

    if (rootfs_add_directory(rootfs, "/bin", err) < 0 || program_run(&list, &names, err) < 0)
        return error_code(err);

    AUTO_CLOSE int dir = rootfs_open(rootfs, "/bin", O_PATH, 0);
    for (char *rest = names, *name; (name = strtok_r(rest, "\n", &rest));)
        if (link_applet(dir, name, err) < 0)
            return error_code(err);
    return 0;
}

/* Returns how many name servers it kept. */
static size_t keep_reachable(char *text, struct strings *lines)
{
    size_t servers = 0;

    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
        char address[64];
        bool is_server = sscanf(line, "nameserver %63s", address) == 1;

        if (is_server && (text_starts_with(address, "127.") || strchr(address, ':')))
            continue;
        servers += is_server;
        strings_addf(lines, "%s\n", line);
    }
    return servers;
}

int userland_add_resolver(const char *rootfs, const char *scratch_dir, struct error *err)
{
    /* systemd-resolved listens on loopback, and lists the real servers in the second file. */
    static const char *const sources[] = {"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"};
    AUTO_FREE char *copy = xasprintf("%s/resolv.conf", scratch_dir);

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        AUTO_STRINGS struct strings lines = {0};
        AUTO_FREE char *text = NULL;

        if (file_read(sources[i], 1 << 16, &text, NULL, err) < 0 || !keep_reachable(text, &lines))
            continue;
        AUTO_FREE char *kept = strings_join(&lines, "");
        if (file_write(copy, kept, err) < 0)
            return error_code(err);
        return rootfs_add_file(rootfs, copy, "/etc/resolv.conf", err);
    }
    return 0;
}

int userland_find(const char *rootfs, const char *name, char **path, struct error *err)
{
    AUTO_FREE char *dirs = xstrdup(strchr(name, '/') ? "/" : USERLAND_PATH);
    int r = error_set(err, ENOENT, "%.200s: no such command in the container", name);

    for (char *rest = dirs, *dir; *name && (dir = strtok_r(rest, ":", &rest));) {
        AUTO_FREE char *candidate = xasprintf("%s/%s", dir[1] ? dir : "", name + strspn(name, "/"));
        AUTO_CLOSE int fd = rootfs_open(rootfs, candidate, O_PATH, 0);
        struct stat status;

        if (fd < 0 || fstat(fd, &status) < 0)
            continue;
        if (S_ISREG(status.st_mode) && (status.st_mode & 0111)) {
            *path = xstrdup(candidate);
            return 0;
        }
        r = error_set(err, EACCES, "%s is not an executable file in the container", candidate);
    }
    return r;
}
