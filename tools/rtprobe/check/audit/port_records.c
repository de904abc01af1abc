#include "check/audit/port_records.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "check/audit/audit.h"
#include "check/podman_database.h"

#define CNI_RESULTS "/var/lib/cni/results"
#define MAX_CNI_RESULTS 65536
#define MAX_PORT 65535

/* The member with one of these names. Each engine spells them differently. */
static json_object *member_among(json_object *mapping, const char *snake_case,
                                 const char *camel_case, json_type type)
{
    json_member_foreach (mapping, member)
        if ((strcmp(member.key, snake_case) == 0 || strcasecmp(member.key, camel_case) == 0) &&
            json_object_is_type(member.val, type))
            return member.val;
    return NULL;
}

static char *port_range(int64_t first, int64_t count)
{
    return count > 1 && count <= MAX_PORT
               ? xasprintf("%" PRId64 "-%" PRId64, first, first + count - 1)
               : xasprintf("%" PRId64, first);
}

static void add_mapping(struct found_container *container, json_object *mapping)
{
    int outer = json_object_get_int(member_among(mapping, "host_port", "hostPort", json_type_int));
    int inner = json_object_get_int(
        member_among(mapping, "container_port", "containerPort", json_type_int));
    json_object *protocol = member_among(mapping, "protocol", "protocol", json_type_string);
    json_object *address = member_among(mapping, "host_ip", "hostIP", json_type_string);

    if (outer <= 0) /* the kubelet also lists the ports that are not published */
        return;
    AUTO_FREE char *outer_text = port_range(outer, json_get_int(mapping, "range"));
    AUTO_FREE char *inner_text = port_range(inner, json_get_int(mapping, "range"));
    AUTO_FREE char *key = xasprintf("%s/%s", inner_text, json_object_get_string(protocol) ?: "tcp");
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);

    if (!container->ports)
        container->ports = json_object_new_object();
    json_object *binding =
        json_push(json_ensure_array(container->ports, key), json_object_new_object());
    json_set_text(binding, "HostIp", json_object_get_string(address));
    json_set_text(binding, "HostPort", outer_text);
}

static void add_mappings(struct found_container *container, json_object *mappings)
{
    json_array_foreach (mappings, mapping)
        add_mapping(container, mapping);
}

/* `text` starts with a JSON list, and may go on after it. */
static void add_from_text(struct found_container *container, const char *text)
{
    AUTO_JSON json_object *mappings = text ? json_tokener_parse(text) : NULL;

    add_mappings(container, mappings);
}

/*
 * In Podman's record of a container, the ports come between two keys that every record has.
 * `record` starts at the value of the first key, a path that holds the container's id.
 */
static void read_podman_record(struct inspection *inspection, const char *store, const char *record,
                               size_t length)
{
    static const char last_key[] = "\"UseImageResolvConf\"";
    /* The second was used before Podman 4. */
    static const char *const keys[] = {"\"newPortMappings\":", "\"portMappings\":"};
    const char *end = memmem(record, length, last_key, strlen(last_key));
    AUTO_FREE char *text = xstrndup(record, end ? (size_t)(end - record) : 0);

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const char *list = strstr(text, keys[i]);

        for (size_t k = 0; list && k < inspection->count; k++) {
            struct found_container *container = inspection->items[k].container;
            AUTO_FREE char *own_store = found_store(container);

            if (own_store && strcmp(own_store, store) == 0 &&
                memmem(text, strcspn(text, "\""), container->id, strlen(container->id)))
                add_from_text(container, list + strlen(keys[i]));
        }
    }
}

static void read_podman_store(struct inspection *inspection, const char *store)
{
    static const char key[] = "\"secretsPath\":\"";
    struct podman_database database = {0};

    podman_database_read(&database, store);
    const char *end = database.bytes ? database.bytes + database.length : NULL;
    for (const char *at = end ? memmem(database.bytes, database.length, key, strlen(key)) : NULL;
         at;) {
        const char *record = at + strlen(key);

        at = memmem(record, (size_t)(end - record), key, strlen(key));
        read_podman_record(inspection, store, record, (size_t)((at ?: end) - record));
    }
    podman_database_clear(&database);
}

/*
 * containerd's CRI and nerdctl publish ports through CNI, which keeps what it was asked for in a
 * file NETWORK-CONTAINER-INTERFACE. For a pod, that is the sandbox container.
 */
static void read_cni_results(struct found_container *container, const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++) {
        if (!strstr(names->items[i], container->id))
            continue;
        AUTO_FREE char *path = xasprintf(CNI_RESULTS "/%s", names->items[i]);
        AUTO_JSON json_object *result = NULL;
        struct error ignored;

        state_read_json(path, &result, &ignored);
        add_mappings(container, json_get(json_get(result, "capabilityArgs", json_type_object),
                                         "portMappings", json_type_array));
    }
}

static void read_crio_annotation(struct found_container *container)
{
    json_object *annotations = json_get(found_config(container), "annotations", json_type_object);

    add_from_text(container, json_get_text(annotations, "io.kubernetes.cri-o.PortMappings"));
}

void port_records_read(struct inspection *inspection)
{
    AUTO_STRINGS struct strings stores = {0};
    AUTO_STRINGS struct strings cni_results = {0};

    dir_list(AT_FDCWD, CNI_RESULTS, MAX_CNI_RESULTS, &cni_results);
    for (size_t i = 0; i < inspection->count; i++) {
        struct found_container *container = inspection->items[i].container;
        const char *engine = container->engine ?: "";
        AUTO_FREE char *store = found_store(container);

        if (strcmp(engine, "cri-o") == 0)
            read_crio_annotation(container);
        else if (strcmp(engine, "containerd") == 0 && strlen(container->id) == ID_LENGTH)
            read_cni_results(container, &cni_results);
        else if (store && !strings_contain(&stores, store))
            strings_add(&stores, store);
    }
    for (size_t i = 0; i < stores.count; i++)
        read_podman_store(inspection, stores.items[i]);
}
