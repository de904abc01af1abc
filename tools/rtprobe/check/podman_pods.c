/* Finds the pod of each of Podman's containers. Only Podman's database records it. */
#include <string.h>

#include "check/discovery.h"
#include "check/podman_database.h"

/* The text that follows `prefix`, or "". A NUL ends it, at the end of the file if not sooner. */
static const char *text_after(const struct podman_database *database, const char *prefix)
{
    const char *at = memmem(database->bytes, database->length, prefix, strlen(prefix));

    return at ? at + strlen(prefix) : "";
}

static void find_pod(const struct podman_database *database, struct found_container *container)
{
    AUTO_FREE char *json =
        xasprintf("\"id\":\"%s\",\"name\":\"%s\",\"pod\":\"", container->id, container->name);
    /* A row of SQLite starts with these columns, followed by the pod. */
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
    struct podman_database database = {0};

    if (discovery->pods_found)
        return;
    discovery->pods_found = true;
    discovery_name_all(discovery);
    for (size_t i = 0; i < discovery->count; i++) {
        struct found_container *container = discovery->items[i];
        AUTO_FREE char *store = found_store(container);

        if (!store || !container->name)
            continue;
        podman_database_read(&database, store);
        if (database.bytes)
            find_pod(&database, container);
    }
    podman_database_clear(&database);
}
