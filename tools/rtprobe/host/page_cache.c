#include "host/page_cache.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"

static uint64_t cached_bytes(int fd, size_t size)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), pages = (size + page_bytes - 1) / page_bytes;
    AUTO_FREE unsigned char *present = xcalloc(pages, 1);
    void *mapping = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);
    uint64_t bytes = 0;

    if (mapping == MAP_FAILED)
        return size;
    mincore(mapping, size, present);
    munmap(mapping, size);
    for (size_t i = 0; i < pages; i++)
        bytes += present[i] & 1 ? page_bytes : 0;
    return bytes < size ? bytes : size;
}

static void evict_file(const char *path, size_t size, struct eviction *eviction)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 || size == 0)
        return;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    uint64_t kept_bytes = cached_bytes(fd, size);
    if (kept_bytes && fdatasync(fd) == 0) { /* dirty pages cannot be evicted */
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        kept_bytes = cached_bytes(fd, size);
    }
    eviction->total_bytes += size;
    eviction->kept_bytes += kept_bytes;
}

void page_cache_evict(const char *path, struct eviction *eviction)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);

    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            evict_file(entry->fts_path, (size_t)entry->fts_statp->st_size, eviction);
    fts_close(walk);
}
