#include "driver/runtime_leftovers.h"

#include <glob.h>
#include <string.h>

#include "common/file.h"
#include "host/mounts.h"
#include "host/sweep.h"
#include "util/text.h"

/* An ID comes from a daemon or a journal, and must not lead out of a directory or match others. */
static bool is_plain_id(const char *id)
{
    return *id && id[strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0';
}

/* Adds the names in `dir` that match `pattern`. */
static void add_matches(struct strings *names, const char *dir, const char *pattern)
{
    AUTO_FREE char *whole = xasprintf("%s/%s", dir, pattern);
    glob_t found = {0};

    glob(whole, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        strings_add(names, basename(found.gl_pathv[i]));
    globfree(&found);
}

/* The same for the children of a cgroup, in any hierarchy. */
static void add_matching_cgroups(struct strings *names, const char *parent, const char *pattern)
{
    AUTO_FREE char *v2_dir = xasprintf(CGROUP_ROOT "%s", parent);
    AUTO_FREE char *v1_dirs = xasprintf(CGROUP_ROOT "/*%s", parent);

    add_matches(names, v2_dir, pattern);
    add_matches(names, v1_dirs, pattern);
}

static int sweep_cgroups(const char *parent, const char *pattern, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    struct cgroup_layout layout;

    /* cgroup_sweep() takes only cgroups that are named after our run. */
    if (!parent || !text_starts_with(pattern, "rtprobe-"))
        return 0;
    add_matching_cgroups(&names, parent, pattern);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *cgroup = xasprintf("%s/%s", parent, names.items[i]);

        if (cgroup_layout_detect(&layout, err) < 0 || cgroup_sweep(&layout, cgroup, err) < 0)
            return error_code(err);
    }
    return 0;
}

static int remove_matches(const struct known_runtime *known, const char *pattern, struct error *err)
{
    if (sweep_cgroups(known->overhead_cgroup, pattern, err) < 0)
        return error_code(err);
    for (const char *const *dir = known->container_dirs; dir && *dir; dir++) {
        AUTO_STRINGS struct strings names = {0};

        add_matches(&names, *dir, pattern);
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *path = xasprintf("%s/%s", *dir, names.items[i]);

            mounts_detach_below(path);
            if (tree_remove(path, err) < 0)
                return error_code(err);
        }
    }
    return 0;
}

int runtime_leftovers_remove(const struct known_runtime *known, const char *id, struct error *err)
{
    return id && is_plain_id(id) ? remove_matches(known, id, err) : 0;
}

int runtime_leftovers_sweep(const char *prefix, struct error *err)
{
    AUTO_FREE char *pattern = xasprintf("%s*", prefix);

    for (const struct known_runtime *known = known_runtimes; known->name; known++)
        if (is_plain_id(prefix) && remove_matches(known, pattern, err) < 0)
            return error_code(err);
    return 0;
}

static int remove_overhead(const struct known_runtime *known, const char *parent, struct error *err)
{
    AUTO_FREE char *pattern = xasprintf("%s*", known->cgroup_prefix);
    AUTO_STRINGS struct strings names = {0};
    struct cgroup_layout layout;

    add_matching_cgroups(&names, parent, pattern);
    for (size_t i = 0; i < names.count; i++) {
        const char *id = names.items[i] + strlen(known->cgroup_prefix);
        AUTO_FREE char *cgroup = xasprintf("%s/%s", known->overhead_cgroup, id);

        if (is_plain_id(id) && (cgroup_layout_detect(&layout, err) < 0 ||
                                cgroup_remove_once_empty(&layout, cgroup, err) < 0))
            return error_code(err);
    }
    return 0;
}

int runtime_leftovers_remove_overhead(const char *parent, struct error *err)
{
    for (const struct known_runtime *known = known_runtimes; parent && known->name; known++)
        if (known->cgroup_prefix && remove_overhead(known, parent, err) < 0)
            return error_code(err);
    return 0;
}

static int undo_overhead(json_object *entry, struct error *err)
{
    const char *parent = json_get_text(entry, "parent");

    if (!parent || !strstr(parent, "/rtprobe-"))
        return error_set(err, EINVAL, "a private daemon's entry in the journal is damaged");
    return runtime_leftovers_remove_overhead(parent, err);
}

const struct journal_kind overhead_journal_kind = {"overhead", undo_overhead};

int runtime_leftovers_journal(struct journal *journal, const char *parent, struct error *err)
{
    json_object *entry = json_object_new_object();

    json_set_text(entry, "parent", parent);
    return journal_add(journal, &overhead_journal_kind, entry, err);
}
