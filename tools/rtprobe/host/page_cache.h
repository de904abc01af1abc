/* Evicts files from the page cache, to measure cold starts. */
#pragma once

#include <stdint.h>

struct eviction {
    uint64_t total_bytes;
    uint64_t kept_bytes; /* still cached: mapped by a process, or on a tmpfs */
};

/* Drops a file, or the files of a tree, from the page cache, and adds to `eviction`. */
void page_cache_evict(const char *path, struct eviction *eviction);
