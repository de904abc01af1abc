/* Writes the output of `rtprobe ns`, as a table or as JSON. */
#include <limits.h>
#include <string.h>
#include <wchar.h>

#include "check/inspection.h"
#include "check/listing.h"
#include "check/ns_list.h"

static const struct {
    enum nsi_hold how;
    const char *name;
} holds[] = {
    {NSI_HELD_BY_PROCESS, "process"},       {NSI_HELD_BY_THREAD, "thread"},
    {NSI_HELD_BY_DESCRIPTOR, "descriptor"}, {NSI_HELD_BY_SOCKET, "socket"},
    {NSI_HELD_BY_MOUNT, "mount"},           {NSI_HELD_FOR_CHILDREN, "for-children"},
    {NSI_HELD_BY_NAMESPACE, "namespace"},
};

static const char *hold_name(enum nsi_hold how)
{
    size_t i = 0;

    while (i + 1 < ARRAY_SIZE(holds) && holds[i].how != how)
        i++;
    return holds[i].name;
}

/*
 * The name of the namespace's first process. If it has no process, describes the first thing that
 * keeps it alive, such as a bind mount. The caller frees the text.
 */
static char *describe_holder(const struct nsi_namespace *ns)
{
    const struct nsi_holder *holder = ns->holders;

    if (ns->first_process)
        return xstrdup(ns->first_process->name);
    if (!holder)
        return xstrdup("(parent or owner of another)");
    if (holder->path)
        return xasprintf("(mount %s)", holder->path);
    if (holder->how == NSI_HELD_FOR_CHILDREN)
        return xasprintf("(for children of %d)", holder->task->pid);
    return xasprintf("(%s %d of %d)", hold_name(holder->how),
                     holder->fd >= 0 ? holder->fd : holder->task->tid, holder->task->pid);
}

static char *container_labels(const struct ns_list_entry *entry)
{
    AUTO_STRINGS struct strings labels = {0};

    for (size_t i = 0; i < entry->container_count; i++) {
        AUTO_FREE char *label = found_label(entry->containers[i]);
        strings_add(&labels, label);
    }
    return labels.count ? strings_join(&labels, ",") : xstrdup("-");
}

enum column {
    COLUMN_NS,
    COLUMN_TYPE,
    COLUMN_PROCS,
    COLUMN_PID,
    COLUMN_CONTAINER,
    COLUMN_HELD_BY,
    COLUMN_COUNT
};

static const struct listing_column columns[COLUMN_COUNT] = {
    {"NS"},        {"TYPE"},    {"PROCS", SCOLS_FL_RIGHT}, {"PID", SCOLS_FL_RIGHT},
    {"CONTAINER"}, {"HELD BY"},
};

struct row {
    char *cells[COLUMN_COUNT]; /* escaped; NULL if the namespace is not shown */
};

static struct row make_row(const struct ns_list_entry *entry)
{
    const struct nsi_namespace *ns = entry->ns;
    AUTO_FREE char *labels = container_labels(entry);
    AUTO_FREE char *holder = describe_holder(ns);

    return (struct row){{
        listing_number(ns->inode),
        xstrdup(nsi_kind_name(ns->kind)),
        listing_number(ns->process_count),
        listing_number(ns->first_process ? (uint64_t)ns->first_process->pid : 0),
        text_printable(labels),
        text_printable(holder),
    }};
}

static void write_tree(const struct ns_list *ns_list, const struct row *rows, FILE *out)
{
    AUTO_FREE struct libscols_line **lines =
        xcalloc(ns_list->count + 1, sizeof(struct libscols_line *));
    struct listing_column with_tree[COLUMN_COUNT];

    memcpy(with_tree, columns, sizeof(columns));
    with_tree[COLUMN_NS].flags = SCOLS_FL_TREE;
    struct libscols_table *listing = listing_new(with_tree, COLUMN_COUNT, out);
    for (size_t i = 0; i < ns_list->count; i++) {
        lines[i] = rows[i].cells[0] ? scols_table_new_line(listing, NULL) : NULL;
        for (size_t j = 0; lines[i] && j < COLUMN_COUNT; j++)
            scols_line_set_data(lines[i], j, rows[i].cells[j]);
    }
    for (size_t i = 0; i < ns_list->count; i++) {
        const struct nsi_namespace *ns = ns_list->entries[i].ns;
        const struct nsi_namespace *up = ns->parent ? ns->parent : ns->owner;
        const struct ns_list_entry *above = up ? ns_list_find(ns_list, up->inode) : NULL;

        if (lines[i] && above && above->shown)
            scols_line_add_child(lines[above - ns_list->entries], lines[i]);
    }
    listing_finish(listing);
}

/* How many columns of a terminal the text takes. It must be valid UTF-8, in a UTF-8 locale. */
static size_t width_of(const char *text)
{
    size_t width = 0;

    while (*text) {
        wchar_t wide = (unsigned char)*text;
        int length = wide < 0x80 ? 0 : mbtowc(&wide, text, MB_LEN_MAX);

        width += length > 0 && wcwidth(wide) >= 0 ? (size_t)wcwidth(wide) : 1;
        text += length > 0 ? length : 1;
    }
    return width;
}

static void write_cell(const char *text, enum column column, const size_t *widths, FILE *out)
{
    bool is_last = column == COLUMN_COUNT - 1, is_right = columns[column].flags & SCOLS_FL_RIGHT;

    if (!is_right)
        fputs_unlocked(text, out);
    for (size_t i = is_last ? SIZE_MAX : width_of(text); i < widths[column]; i++)
        putc_unlocked(' ', out);
    if (is_right)
        fputs_unlocked(text, out);
    putc_unlocked(is_last ? '\n' : ' ', out);
}

/* With thousands of rows, libsmartcols would take a tenth of the command's time. */
static void write_list(const struct row *rows, size_t count, FILE *out)
{
    locale_t before = utf8_locale_enter();
    size_t widths[COLUMN_COUNT];

    for (enum column j = 0; j < COLUMN_COUNT; j++) {
        widths[j] = strlen(columns[j].title);
        for (size_t i = 0; i < count; i++)
            if (rows[i].cells[j] && width_of(rows[i].cells[j]) > widths[j])
                widths[j] = width_of(rows[i].cells[j]);
    }
    for (enum column j = 0; j < COLUMN_COUNT; j++)
        write_cell(columns[j].title, j, widths, out);
    for (size_t i = 0; i < count; i++)
        for (enum column j = 0; j < COLUMN_COUNT && rows[i].cells[j]; j++)
            write_cell(rows[i].cells[j], j, widths, out);
    utf8_locale_leave(before);
}

void ns_list_write_table(const struct ns_list *ns_list, bool tree, FILE *out)
{
    AUTO_FREE struct row *rows = xcalloc(ns_list->count + 1, sizeof(*rows));

    for (size_t i = 0; i < ns_list->count; i++)
        if (ns_list->entries[i].shown)
            rows[i] = make_row(&ns_list->entries[i]);
    if (tree)
        write_tree(ns_list, rows, out);
    else
        write_list(rows, ns_list->count, out);
    for (size_t i = 0; i < ns_list->count; i++)
        for (size_t j = 0; j < COLUMN_COUNT; j++)
            free(rows[i].cells[j]);
}

static json_object *holder_to_json(const struct nsi_holder *holder)
{
    json_object *object = json_object_new_object();

    json_set_text(object, "how", hold_name(holder->how));
    json_set_int(object, "pid", holder->task->pid);
    json_set_int(object, "tid", holder->task->tid);
    if (holder->fd >= 0)
        json_set_int(object, "fd", holder->fd);
    json_set_text(object, "path", holder->path);
    return object;
}

static json_object *inode_or_null(const struct nsi_namespace *ns)
{
    return ns ? json_object_new_uint64(ns->inode) : NULL;
}

static void add_pod(json_object *object, const struct nsi_identity *identity)
{
    json_set_text(object, "pod_uid", identity->pod_uid);
    json_set_text(object, "qos", identity->qos ? nsi_qos_name(identity->qos) : NULL);
}

static json_object *nested_to_json(const struct nsi_identity *identity)
{
    json_object *object = json_object_new_object();

    json_set_text(object, "id", identity->id);
    json_set_text(object, "engine", identity->engine ? nsi_engine_name(identity->engine) : NULL);
    add_pod(object, identity);
    return object;
}

/* Compares cgroups too, because a container can repeat its own id below a pod that it made up. */
static const struct nsi_identity *find_own_identity(const struct found_container *container,
                                                    const struct nsi_identity *identity)
{
    for (; identity; identity = identity->enclosing)
        for (size_t i = 0; i < container->record.cgroup_count; i++)
            if (strcmp(identity->id, container->id) == 0 &&
                path_below(container->record.cgroups[i].path, identity->cgroup))
                return identity;
    return NULL;
}

/* Adds what the cgroups of the namespace's first process say to what is known of its container. */
static json_object *container_to_json(const struct ns_list *ns_list,
                                      const struct ns_list_entry *entry)
{
    const struct found_container *container = entry->container;
    const struct nsi_task *process = entry->ns->first_process;
    json_object *object = found_to_json(container);
    struct nsi_identity *innermost = NULL;

    if (!process || entry->container_count > 1)
        process = ns_list_init_of(ns_list, container);
    if (process && ns_list->discovery.resolver)
        nsi_container_identify(ns_list->discovery.resolver, process->pid, &innermost);
    const struct nsi_identity *own = find_own_identity(container, innermost);

    /* A state file that only root can write is as good as a cgroup that only root can name. */
    enum nsi_certainty certainty = !container->record.untrusted && container->runtime ? NSI_CERTAIN
                                   : own ? own->certainty
                                         : NSI_CLAIMED;
    json_set_text(object, "certainty", nsi_certainty_name(certainty));
    if (own) {
        add_pod(object, own);
        json_set_bool(object, "rootless", own->rootless);
    }
    if (own && own != innermost)
        json_set(object, "nested", nested_to_json(innermost));
    nsi_identity_free(innermost);
    return object;
}

static json_object *entry_to_json(const struct ns_list *ns_list, const struct ns_list_entry *entry)
{
    const struct nsi_namespace *ns = entry->ns;
    const struct nsi_task *first = ns->first_process;
    json_object *object = json_object_new_object();

    json_set(object, "ns", inode_or_null(ns));
    json_set_text(object, "type", nsi_kind_name(ns->kind));
    json_set(object, "parent", inode_or_null(ns->parent));
    json_set(object, "owner", inode_or_null(ns->owner));
    if (ns->creator_uid != (uid_t)-1)
        json_set_int(object, "creator_uid", ns->creator_uid);
    json_set_int(object, "nprocs", (int64_t)ns->process_count);
    json_set(object, "pid", first ? json_object_new_int(first->pid) : NULL);
    json_set(object, "command", first ? json_text(first->name) : NULL);

    json_set(object, "container", entry->container ? container_to_json(ns_list, entry) : NULL);
    json_object *containers = json_ensure_array(object, "containers");
    for (size_t i = 0; i < entry->container_count; i++)
        json_push(containers, found_to_json(entry->containers[i]));
    json_object *held_by = json_ensure_array(object, "held_by");
    for (size_t i = 0; i < ARRAY_SIZE(holds); i++)
        if (ns->held_by & holds[i].how)
            json_push(held_by, json_object_new_string(holds[i].name));
    json_object *holders = json_ensure_array(object, "holders");
    for (const struct nsi_holder *holder = ns->holders; holder; holder = holder->next)
        json_push(holders, holder_to_json(holder));
    return object;
}

/* Writes one entry at a time: one JSON tree of all entries would be larger than the snapshot. */
void ns_list_write_json(const struct ns_list *ns_list, FILE *out)
{
    bool complete = !ns_list->denied && !nsi_snapshot_is_partial(ns_list->snapshot);
    const char *separator = "";

    fprintf(out, "{\"format\":\"rtprobe-ns\",\"version\":1,\"complete\":%s,\"namespaces\":[",
            complete ? "true" : "false");
    for (size_t i = 0; i < ns_list->count; i++) {
        if (!ns_list->entries[i].shown)
            continue;
        AUTO_JSON json_object *entry = entry_to_json(ns_list, &ns_list->entries[i]);
        fprintf(out, "%s\n%s", separator, json_compact(entry));
        separator = ",";
    }
    fputs("]}\n", out);
}
