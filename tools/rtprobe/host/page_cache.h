#pragma once

#include <stdint.h>

struct eviction {
    uint64_t total_bytes;
    uint64_t kept_bytes; /* mapped by a running process, or on a filesystem that lives in memory */
};

/* Drops a file, or the files of a tree, from the page cache, and adds up how well that went. */
void page_cache_evict(const char *path, struct eviction *eviction);
