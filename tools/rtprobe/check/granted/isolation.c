/* Compares the namespaces, their id mappings and time offsets, and the seccomp filter. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check/granted/compare.h"
#include "check/loaded_filter.h"
#include "util/text.h"

#define MAX_CALLS_SHOWN 8

static const char *const namespace_types[NSI_KIND_COUNT] = {
    [NSI_CGROUP] = "cgroup", [NSI_IPC] = "ipc",   [NSI_MNT] = "mount", [NSI_NET] = "network",
    [NSI_PID] = "pid",       [NSI_TIME] = "time", [NSI_USER] = "user", [NSI_UTS] = "uts",
};

/* Returns NSI_KIND_COUNT for an unknown type. */
static enum nsi_kind kind_of(json_object *entry)
{
    enum nsi_kind kind = 0;

    while (kind < NSI_KIND_COUNT &&
           strcmp(namespace_types[kind], json_text_or_empty(entry, "type")) != 0)
        kind++;
    return kind;
}

/* `joined` is the inode of the namespace at the entry's path, or 0 if it asks for a new one. */
static void check_namespace(const struct comparing *with, enum nsi_kind kind, uint64_t joined)
{
    const struct observed *seen = with->seen;
    uint64_t inode = observed_namespace(seen, kind);
    uint64_t wanted = joined ? joined : seen->init ? seen->init->namespaces[kind] : inode;
    bool is_hosts = namespace_is_hosts(seen->host_namespaces, kind, inode);
    const char *asked = joined ? "joined" : "new";

    if (grant_failed(with, inode ? 0 : -ENOENT) ||
        !grant_decide(with, verdict_of(inode == wanted && (joined || !is_hosts), is_hosts)))
        return;
    with->grant->asked = json_text(asked);
    with->grant->got = json_text(with->grant->verdict == GRANT_HONOURED ? asked
                                 : is_hosts                             ? "the host's"
                                                                        : "another");
}

void compare_namespace(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        if (strcmp(json_text_or_empty(entry, "type"), with->setting->key) == 0 &&
            !*json_text_or_empty(entry, "path")) {
            check_namespace(with, kind_of(entry), 0);
            break;
        }
    }
}

void compare_joined_namespaces(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        const char *path = json_get_text(entry, "path");
        struct stat file;

        if (!path || kind_of(entry) == NSI_KIND_COUNT)
            continue;
        if (!grant_failed(with, stat(path, &file) < 0 ? -errno : 0))
            check_namespace(with, kind_of(entry), file.st_ino);
        break;
    }
}

static bool maps_hosts_root(json_object *mappings)
{
    json_array_foreach (mappings, mapping)
        if (json_get_int(mapping, "hostID") == 0)
            return true;
    return false;
}

void compare_mappings(const struct comparing *with)
{
    json_object *got = NULL;

    if (!json_length(with->value) ||
        grant_failed(with, observed_mappings(with->seen, with->setting->key, &got)))
        return;
    grant_conclude(with,
                   verdict_of(json_object_equal(got, with->value),
                              maps_hosts_root(got) && !maps_hosts_root(with->value)),
                   got);
}

void compare_time_offsets(const struct comparing *with)
{
    AUTO_FREE char *text = NULL;
    int r = observed_read(with->seen, "timens_offsets", &text);

    if (r != -ENOENT && grant_failed(with, r))
        return;
    json_member_foreach (with->value, clock) {
        char *at = text ? strstr(text, clock.key) : NULL;
        json_object *got = at ? json_object_new_object() : NULL;

        if (at) {
            json_set_int(got, "secs", strtoll(at + strlen(clock.key), &at, 10));
            json_set_int(got, "nanosecs", strtoll(at, NULL, 10));
        }
        grant_add_item(with, verdict_of(json_object_equal(got, clock.val), false), clock.key,
                       json_object_get(clock.val), got);
    }
}

static bool action_restricts(const char *action)
{
    return action && *action &&
           !text_is_among(action, (const char *[]){"SCMP_ACT_ALLOW", "SCMP_ACT_LOG", NULL});
}

static bool profile_restricts(json_object *profile)
{
    json_object *entries = json_get(profile, "syscalls", json_type_array);

    if (action_restricts(json_get_text(profile, "defaultAction")))
        return true;
    json_array_foreach (entries, entry)
        if (action_restricts(json_get_text(entry, "action")))
            return true;
    return false;
}

/* Adds the calls that get further through `filters` than through `others`. */
static size_t list_excesses(const struct loaded_filters *filters,
                            const struct loaded_filters *others, struct strings *names)
{
    size_t count, found = 0;
    const struct filter_call *calls = filter_calls(&count);

    for (size_t i = 0; i < count; i++) {
        struct filter_excess excess;

        if (loaded_filters_exceed(filters, others, &calls[i], &excess) && found++ < MAX_CALLS_SHOWN)
            strings_addf(names, "%s%s%s", calls[i].native ? "" : calls[i].abi,
                         calls[i].native ? "" : " ", calls[i].name);
    }
    if (found > MAX_CALLS_SHOWN)
        strings_addf(names, "and %zu more", found - MAX_CALLS_SHOWN);
    return found;
}

/* The first native call that both deny, but in different ways; NULL if there is none. */
static const char *denied_differently(const struct loaded_filters *loaded,
                                      const struct loaded_filters *asked)
{
    size_t count;
    const struct filter_call *calls = filter_calls(&count);

    for (size_t i = 0; i < count && calls[i].native; i++) {
        struct call_result wanted = loaded_filters_evaluate(asked, &calls[i], NULL);
        struct call_result got = loaded_filters_evaluate(loaded, &calls[i], NULL);

        /* runc answers ENOSYS to the calls that are newer than any that the profile names. */
        if (got.action == SECCOMP_RET_ERRNO && got.error_number == ENOSYS &&
            wanted.verdict == CALL_DENIED)
            continue;
        if (got.verdict != wanted.verdict || got.action != wanted.action ||
            got.error_number != wanted.error_number)
            return calls[i].name;
    }
    return NULL;
}

static void compare_filters(const struct comparing *with, const struct loaded_filters *asked)
{
    AUTO_LOADED_FILTERS struct loaded_filters loaded = {0};
    AUTO_STRINGS struct strings names = {0};
    struct error err;

    if (grant_failed(with, loaded_filters_read(with->seen->task->tid, &loaded, &err)))
        return;
    bool same = loaded_filters_equal(&loaded, asked);
    bool weaker = !same && list_excesses(&loaded, asked, &names);
    const char *other = same || weaker ? NULL : denied_differently(&loaded, asked);
    AUTO_FREE char *list = strings_join(&names, ", ");
    AUTO_FREE char *got = weaker  ? xasprintf("a filter that also allows %s", list)
                          : other ? xasprintf("a filter that treats %s differently", other)
                                  : xstrdup("the profile's filter");
    grant_conclude(with, verdict_of(!weaker && !other, weaker), json_text(got));
}

/* Where the filters cannot be read, the witness has tried mkdirat(), which the example denies. */
static void compare_tried_call(const struct comparing *with)
{
    int error_number = (int)json_get_int(with->seen->report, "mkdirat");
    json_object *entries = json_get(with->value, "syscalls", json_type_array);

    json_array_foreach (entries, entry) {
        if (!texts_contain(json_get(entry, "names", json_type_array), "mkdirat"))
            continue;
        AUTO_FREE char *got = xasprintf("a filter under which mkdirat fails with %s",
                                        strerrorname_np(error_number) ?: "no error");
        grant_conclude(
            with,
            verdict_of(error_number == json_get_int(entry, "errnoRet"), error_number == ENOENT),
            json_text(got));
    }
}

/* `audit` stops no thread unless the user asks, so for a user's program the mode must do. */
void compare_seccomp(const struct comparing *with)
{
    const struct observed *seen = with->seen;
    AUTO_LOADED_FILTERS struct loaded_filters asked = {0};
    struct error err;

    if (seen->runs_own_program && seen->task->seccomp_mode) {
        grant_decide(with, GRANT_HONOURED);
        return;
    }
    if (!profile_restricts(with->value))
        return;
    with->grant->asked = json_text("the profile's filter");
    if (!seen->task->seccomp_mode)
        grant_conclude(with, GRANT_WEAKER, json_text("no filter"));
    else if (seen->task_fd < 0 || geteuid() != 0)
        compare_tried_call(with);
    else if (!grant_failed(with, loaded_filters_compile(with->value, &asked, &err)))
        compare_filters(with, &asked);
}

/* The engine's profile is not known. So init must have some filter, and an exec one as strict. */
void compare_filter_with_inits(const struct comparing *with)
{
    const struct nsi_task *init = with->seen->init;
    AUTO_LOADED_FILTERS struct loaded_filters inits = {0};
    struct error err;

    with->grant->asked = json_text(init ? "the profile's filter" : "a filter");
    if (!with->seen->task->seccomp_mode)
        grant_conclude(with, GRANT_WEAKER, json_text("no filter"));
    else if (!init)
        grant_conclude(with, GRANT_HONOURED, json_text("a filter"));
    else if (!grant_failed(with, loaded_filters_read(init->tid, &inits, &err)))
        compare_filters(with, &inits);
}
