/*
 * Caches compiled seccomp filters in ROOT/.seccomp, because compiling a profile takes longer than
 * the rest of the container's life. A cache file holds a checksum, the NUL-terminated key and the
 * BPF program. The key contains the whole profile and the hash only names the file, so a hash
 * collision cannot give a container the wrong filter.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rtmini.h"

/* FNV-1a. */
static uint64_t hash_of(const void *bytes, size_t length)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* Returns -1 if another user could have written to the directory. */
static int open_cache(const char *root)
{
    AUTO_FREE char *path = xasprintf("%s/.seccomp", root);
    struct stat status;

    mkdir(path, 0700);
    int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_uid != geteuid() || status.st_mode & 022))
        fd_close(&fd);
    return fd;
}

static bool fetch(int cache_fd, const char *name, const char *key, struct filter *filter)
{
    AUTO_CLOSE int fd = openat(cache_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *entry = NULL;
    uint64_t checksum;
    size_t header = sizeof(checksum) + strlen(key) + 1, length;
    size_t limit = header + BPF_MAXINSNS * sizeof(struct sock_filter);

    if (fd < 0 || fd_read_all(fd, limit, &entry, &length) < 0 || length <= header ||
        strcmp(entry + sizeof(checksum), key) != 0)
        return false;
    memcpy(&checksum, entry, sizeof(checksum));
    if (checksum != hash_of(entry + header, length - header))
        return false;
    filter->bytes = length - header;
    filter->program = memcpy(xcalloc(filter->bytes, 1), entry + header, filter->bytes);
    return true;
}

/* Errors are ignored, as the cache is optional. The rename hides a partly written file. */
static void store(int cache_fd, const char *name, const char *key, const struct filter *filter)
{
    AUTO_FREE char *temporary = xasprintf("%s.%d", name, getpid());
    AUTO_CLOSE int fd = openat(cache_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    uint64_t checksum = hash_of(filter->program, filter->bytes);

    if (fd >= 0 && (fd_write_all(fd, &checksum, sizeof(checksum)) < 0 ||
                    fd_write_all(fd, key, strlen(key) + 1) < 0 ||
                    fd_write_all(fd, filter->program, filter->bytes) < 0 ||
                    renameat(cache_fd, temporary, cache_fd, name) < 0))
        unlinkat(cache_fd, temporary, 0);
}

int filter_obtain(const char *root, json_object *profile, struct filter *filter, struct error *err)
{
    const struct scmp_version *library = seccomp_version();

    if (!profile)
        return 0;
    if (filter_read_flags(profile, filter, err) < 0)
        return error_code(err);

    AUTO_FREE char *key =
        xasprintf(RTMINI_VERSION " %u.%u.%u %x %s", library->major, library->minor, library->micro,
                  seccomp_arch_native(), document_text(profile));
    AUTO_FREE char *name = xasprintf("%016" PRIx64, hash_of(key, strlen(key)));
    AUTO_CLOSE int cache_fd = open_cache(root);
    if (cache_fd >= 0 && fetch(cache_fd, name, key, filter))
        return 0;
    if (filter_compile(profile, filter, err) < 0)
        return error_code(err);
    if (cache_fd >= 0)
        store(cache_fd, name, key, filter);
    return 0;
}
