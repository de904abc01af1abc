#include "check/podman_database.h"

#include <string.h>
#include <sys/param.h>

#include "check/state_json.h"

#define MAX_DATABASE_MIB 512

/* The layout is described at https://www.sqlite.org/fileformat.html. */
#define SQLITE_MAGIC "SQLite format 3"
#define MIN_PAGE_SIZE 512
#define TABLE_LEAF 0x0d
#define LEAF_HEADER_SIZE 8
#define PAGE_NUMBER_SIZE 4

struct sqlite_file {
    const unsigned char *bytes;
    size_t page_size, page_count;
    size_t usable; /* the bytes of a page that are not reserved */
    char *rows;
    size_t used; /* of `rows`, which is as long as the file */
};

static size_t big_endian(const unsigned char *at, size_t width)
{
    size_t value = 0;

    while (width--)
        value = value << 8 | *at++;
    return value;
}

static size_t take_varint(const unsigned char **at, const unsigned char *end)
{
    size_t value = 0;

    for (unsigned char byte = 0x80; byte & 0x80 && *at < end;) {
        byte = *(*at)++;
        value = value << 7 | (byte & 0x7f);
    }
    return value;
}

/* Only a damaged file, whose rows overlap or whose pages form a loop, can fill `rows`. */
static bool append(struct sqlite_file *file, const unsigned char *bytes, size_t length)
{
    if (length > file->page_count * file->page_size - file->used)
        return false;
    memcpy(file->rows + file->used, bytes, length);
    file->used += length;
    return true;
}

/* How many bytes of a row are in its leaf page. The rest are in a list of overflow pages. */
static size_t local_size(size_t usable, size_t size)
{
    size_t most = usable - 35, least = (usable - 12) * 32 / 255 - 23;

    if (size <= most)
        return size;
    size_t filling = least + (size - least) % (usable - PAGE_NUMBER_SIZE);
    return filling <= most ? filling : least;
}

static void append_row(struct sqlite_file *file, const unsigned char *at, const unsigned char *end)
{
    size_t left = take_varint(&at, end), local = local_size(file->usable, left);

    take_varint(&at, end); /* the row's id */
    if (local + (local < left ? PAGE_NUMBER_SIZE : 0) > (size_t)(end - at) ||
        !append(file, at, local))
        return;
    for (left -= local, at += local; left;) {
        size_t next = big_endian(at, PAGE_NUMBER_SIZE);
        size_t length = MIN(left, file->usable - PAGE_NUMBER_SIZE);

        if (next == 0 || next > file->page_count)
            return;
        at = file->bytes + (next - 1) * file->page_size;
        if (!append(file, at + PAGE_NUMBER_SIZE, length))
            return;
        left -= length;
    }
}

static void append_leaf(struct sqlite_file *file, const unsigned char *page)
{
    size_t cells = MIN(big_endian(page + 3, 2), (file->usable - LEAF_HEADER_SIZE) / 2);

    for (size_t i = 0; i < cells; i++) {
        size_t offset = big_endian(page + LEAF_HEADER_SIZE + 2 * i, 2);

        if (offset < file->usable)
            append_row(file, page + offset, page + file->usable);
    }
}

char *sqlite_join_rows(const void *bytes, size_t file_length, size_t *length)
{
    struct sqlite_file file = {bytes, .rows = xcalloc(file_length + 1, 1)};
    size_t size = file_length >= MIN_PAGE_SIZE ? big_endian(file.bytes + 16, 2) : 0;

    file.page_size = size == 1 ? 65536 : size;
    if (file.page_size >= MIN_PAGE_SIZE) {
        file.page_count = file_length / file.page_size;
        file.usable = file.page_size - file.bytes[20];
    }
    for (size_t i = 1; i < file.page_count; i++) /* the first page holds only the schema */
        if (file.bytes[i * file.page_size] == TABLE_LEAF)
            append_leaf(&file, file.bytes + i * file.page_size);
    *length = file.used;
    return file.rows;
}

void podman_database_read(struct podman_database *database, const char *store)
{
    /* Podman keeps using an existing BoltDB file, and renames it when it moves to SQLite. */
    static const char *const files[] = {"libpod/bolt_state.db", "db.sql"};

    if (database->store && strcmp(database->store, store) == 0)
        return;
    podman_database_clear(database);
    database->store = xstrdup(store);
    for (size_t i = 0; i < ARRAY_SIZE(files) && !database->bytes; i++) {
        AUTO_FREE char *path = xasprintf("%s/../%s", store, files[i]);
        struct error ignored;

        state_read_file(path, MAX_DATABASE_MIB, &database->bytes, &database->length, &ignored);
    }
    if (database->bytes && strcmp(database->bytes, SQLITE_MAGIC) == 0) {
        AUTO_FREE char *file = database->bytes;
        database->bytes = sqlite_join_rows(file, database->length, &database->length);
    }
}

void podman_database_clear(struct podman_database *database)
{
    free(database->store);
    free(database->bytes);
    *database = (struct podman_database){0};
}
