/* Finds the containers that are registered with systemd-machined, such as systemd-nspawn's. */
#include <string.h>
#include <unistd.h>

#include "check/discovery.h"
#include "util/text.h"

#define NSPAWN_KINDS                                                                               \
    (NSI_KIND_BIT(NSI_PID) | NSI_KIND_BIT(NSI_MNT) | NSI_KIND_BIT(NSI_IPC) | NSI_KIND_BIT(NSI_UTS))

/* A machine's file has lines of KEY=VALUE, quoted as for a shell. The caller frees the result. */
static json_object *parse_assignments(char *text)
{
    json_object *values = json_object_new_object();

    for (char *line; (line = strsep(&text, "\n"));) {
        AUTO_STRINGS struct strings words = {0};
        const char *key = strsep(&line, "=");
        struct error ignored;

        if (line && text_split_words(line, &words, &ignored) == 0 && words.count == 1)
            json_set_text(values, key, words.items[0]);
    }
    return values;
}

static long number_of(json_object *values, const char *key)
{
    const char *text = json_get_text(values, key);

    return text ? strtol(text, NULL, 10) : 0;
}

/* The length of `path` up to the end of the first `components` ("a" or "a/b") in it, or 0. */
static size_t cgroup_length_to(const char *path, const char *components)
{
    size_t length = strlen(components);

    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (path_below(slash + 1, components))
            return (size_t)(slash + 1 - path) + length;
    return 0;
}

/* The file names the unit but not its slice, so the unit's cgroup is found in init's path. */
static void record_cgroups(struct found_container *container, const struct nsi_task *init,
                           const char *unit)
{
    /* systemd-nspawn itself may be in the unit too, beside the container's cgroup. */
    AUTO_FREE char *payload = xasprintf("%s/payload", unit);
    const char *choices[] = {payload, unit};

    for (size_t i = 0; i < ARRAY_SIZE(choices) && !container->record.cgroup_count; i++) {
        for (size_t j = 0; j < init->cgroup_count; j++) {
            const char *path = init->cgroups[j].path;
            AUTO_FREE char *top = xstrndup(path, cgroup_length_to(path, choices[i]));

            if (*top)
                found_add_cgroup(container, init->cgroups[j].controllers, top);
        }
    }
}

static void add_machine(struct discovery *discovery, const char *name, json_object *values,
                        const struct stat *file)
{
    const char *service = json_get_text(values, "SERVICE"), *root = json_get_text(values, "ROOT");
    const char *unit = json_get_text(values, "SCOPE");
    long leader = number_of(values, "LEADER");
    uid_t owner = file->st_uid ? file->st_uid : (uid_t)number_of(values, "UID");

    /* An engine may also register a container that was found from its runtime's state. */
    if (leader <= 0 || leader > INT32_MAX || discovery_with_init(discovery, (pid_t)leader))
        return;
    AUTO_SNAPSHOT struct nsi_snapshot *snapshot =
        snapshot_of_process((pid_t)leader, NSI_READ_CGROUPS, 0);
    struct found_container *container = discovery_add(discovery, name);
    bool is_nspawn = service && strcmp(service, NSPAWN) == 0;

    container->is_machine = true;
    container->runtime = is_nspawn ? NSPAWN : "systemd-machined";
    container->record.created_kinds = is_nspawn ? NSPAWN_KINDS : 0;
    container->record.rootfs = root && *root == '/' ? xstrdup(root) : NULL;
    container->record.untrusted = owner != 0 && owner != geteuid();
    if (snapshot && unit && *unit)
        record_cgroups(container, nsi_snapshot_task(snapshot, 0), unit);
    found_set_init(container, leader, 0, file);
}

void discovery_read_machines(struct discovery *discovery, const char *dir)
{
    AUTO_STRINGS struct strings names = {0};

    discovery_list_dir(discovery, dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, names.items[i]);
        AUTO_FREE char *text = NULL;
        struct error err;
        struct stat file;

        /* The directory also has temporary files, and a link named after each machine's unit. */
        if (*names.items[i] == '.' || lstat(path, &file) < 0 || S_ISLNK(file.st_mode))
            continue;
        int r = state_read_file(path, MAX_STATE_MIB, &text, NULL, &err);
        if (r < 0 && r != -ENOENT)
            strings_add(&discovery->unreadable, err.message);
        AUTO_JSON json_object *values = parse_assignments(text);
        const char *class = json_get_text(values, "CLASS");
        if (class && strcmp(class, "container") == 0)
            add_machine(discovery, names.items[i], values, &file);
    }
}
