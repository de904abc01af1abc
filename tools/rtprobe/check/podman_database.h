/*
 * Podman's database is SQLite or, before Podman 5, BoltDB. Both hold each record as JSON text,
 * which callers search for. That needs no lock, and runs no database engine on another user's file.
 */
#pragma once

#include <stddef.h>

struct podman_database {
    char *store; /* the directory of containers that it describes */
    char *bytes; /* each record is in one piece, and a NUL follows the last; NULL if unreadable */
    size_t length;
};

/* Replaces the contents of `database`, unless it already describes `store`. */
void podman_database_read(struct podman_database *database, const char *store);
void podman_database_clear(struct podman_database *database);

/*
 * SQLite splits a long row between pages. Returns the rows of all tables in such a file, one after
 * another. The caller frees them.
 */
char *sqlite_join_rows(const void *bytes, size_t file_length, size_t *length);
