/*
 * Finds the pod of each of Podman's containers. Only Podman's database records it, which is SQLite
 * or, before Podman 5, BoltDB. Both store the few fields that we need as adjacent text, so this
 * searches the bytes. That needs no lock, and runs no database engine on another user's file.
 */
#include <string.h>

#include "check/discovery.h"

#define MAX_DATABASE_MIB 512

struct database {
    char *store; /* the directory of containers that it describes */
    char *bytes;
    size_t length;
};

static void read_database(struct database *database, const char *store)
{
    /* Podman keeps using an existing BoltDB file, and renames it when it moves to SQLite. */
    static const char *const files[] = {"libpod/bolt_state.db", "db.sql"};

    if (database->store && strcmp(database->store, store) == 0)
        return;
    free(database->store);
    free(database->bytes);
    *database = (struct database){xstrdup(store)};
    for (size_t i = 0; i < ARRAY_SIZE(files) && !database->bytes; i++) {
        AUTO_FREE char *path = xasprintf("%s/../%s", store, files[i]);
        struct error ignored;

        state_read_file(path, MAX_DATABASE_MIB, &database->bytes, &database->length, &ignored);
    }
}

/* The text that follows `prefix`, or "". A NUL ends it, at the end of the file if not sooner. */
static const char *text_after(const struct database *database, const char *prefix)
{
    const char *at = memmem(database->bytes, database->length, prefix, strlen(prefix));

    return at ? at + strlen(prefix) : "";
}

static void find_pod(const struct database *database, struct found_container *container)
{
    AUTO_FREE char *json =
        xasprintf("\"id\":\"%s\",\"name\":\"%s\",\"pod\":\"", container->id, container->name);
    /* SQLite may split the JSON between pages, but not the columns at the start of the row. */
    AUTO_FREE char *columns = xasprintf("%s%s", container->id, container->name);
    const char *prefixes[] = {json, columns};

    for (size_t i = 0; i < ARRAY_SIZE(prefixes) && !container->pod_id; i++) {
        const char *id = text_after(database, prefixes[i]);

        if (strspn(id, "0123456789abcdef") < ID_LENGTH)
            continue;
        container->pod_id = xstrndup(id, ID_LENGTH);
        AUTO_FREE char *start = xasprintf("{\"id\":\"%s\",\"name\":\"", container->pod_id);
        const char *name = text_after(database, start);
        container->pod_name = xstrndup(name, strcspn(name, "\""));
    }
}

void discovery_find_pods(struct discovery *discovery)
{
    struct database database = {0};

    if (discovery->pods_found)
        return;
    discovery->pods_found = true;
    discovery_name_all(discovery);
    for (size_t i = 0; i < discovery->count; i++) {
        struct found_container *container = discovery->items[i];
        AUTO_FREE char *store = found_store(container);

        if (!store || !container->name)
            continue;
        read_database(&database, store);
        if (database.bytes)
            find_pod(&database, container);
    }
    free(database.store);
    free(database.bytes);
}
