/*
 * Finds the file behind a mapping of code, also after its process has exited. The mapping's path is
 * only a hint: it may be a memfd, or a path in another root. So a file is accepted only if its
 * build ID, or failing that its inode number, is the mapping's.
 */
#pragma once

#include <sys/types.h>

#include "symbols/binary.h"

struct mapping {
    uint64_t begin, end, offset;
    const char *path;
    const char *build_id; /* in hexadecimal; if NULL, `device` and `inode` are set */
    uint64_t device, inode;
};

struct catalog;

/* `root` is a directory in which to look for paths too, such as the containers' root filesystem. */
int catalog_open(const char *root, struct catalog **catalog, struct error *err);
void catalog_close(struct catalog *catalog);

/* Remembers the mapping's path, which then also serves for copies of the file. Opens nothing. */
void catalog_note(struct catalog *catalog, const struct mapping *mapping);

/*
 * Returns the loaded binary, which belongs to the catalog, or NULL. `pid` is the process that has
 * the mapping, or 0.
 */
struct binary *catalog_find(struct catalog *catalog, const struct mapping *mapping, pid_t pid);
