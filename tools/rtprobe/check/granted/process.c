/* Compares the settings of `process`, and the others that the witness reads about itself. */
#include <string.h>

#include "check/granted/compare.h"
#include "util/cpus.h"
#include "util/text.h"

static json_object *reported(const struct comparing *with, const char *key)
{
    return json_object_object_get(with->seen->report, key);
}

/* Whether `got` equals `asked`, apart from the members of an object that were not asked for. */
static bool satisfies(json_object *got, json_object *asked)
{
    if (!json_object_is_type(asked, json_type_object))
        return json_object_equal(got, asked);
    json_member_foreach (asked, member)
        if (!satisfies(json_object_object_get(got, member.key), member.val))
            return false;
    return true;
}

/* For a setting that the witness reports in the form of config.json. */
void compare_reported(const struct comparing *with)
{
    json_object *got = reported(with, with->setting->key);

    grant_conclude(with, verdict_of(satisfies(got, with->value), false), json_object_get(got));
}

/* The arguments that were asked for follow the witness's own. */
void compare_arguments(const struct comparing *with)
{
    json_object *all = reported(with, "args"), *got = json_object_new_array();

    json_array_foreach (all, argument)
        if (argument_index + json_length(with->value) >= json_length(all))
            json_push(got, json_object_get(argument));
    grant_conclude(with, verdict_of(json_object_equal(got, with->value), false), got);
}

/* A runtime may add variables, such as HOME. */
void compare_environment(const struct comparing *with)
{
    json_object *all = reported(with, "env"), *got = json_object_new_array();

    json_array_foreach (with->value, variable) {
        const char *text = json_object_get_string(variable);

        json_array_foreach (all, other)
            if (strncmp(json_object_get_string(other), text, strcspn(text, "=") + 1) == 0)
                json_push(got, json_object_get(other));
    }
    grant_conclude(with, verdict_of(json_object_equal(got, with->value), false), got);
}

void compare_id(const struct comparing *with)
{
    const struct nsi_task *task = with->seen->task;
    const char *map = with->setting->key;
    const uint32_t *ids = strcmp(map, "uid_map") == 0 ? task->uids : task->gids;
    int64_t asked = json_object_get_int64(with->value), got = asked;

    if (!asked && with->seen->runs_own_program)
        return;
    /* Of the real, effective, saved and filesystem ids, show root's if there is one. */
    for (size_t i = 0; i < ARRAY_SIZE(task->uids); i++) {
        if (i && ids[i] == ids[i - 1])
            continue;
        uint32_t id = observed_id(with->seen, map, ids[i]);
        if (id != asked && got != 0)
            got = id;
    }
    grant_conclude(with, verdict_of(got == asked, got == 0), json_object_new_int64(got));
}

static bool numbers_contain(json_object *numbers, int64_t number)
{
    json_array_foreach (numbers, item)
        if (json_object_get_int64(item) == number)
            return true;
    return false;
}

/* Engines add the primary group to the list. */
void compare_groups(const struct comparing *with)
{
    const struct observed *seen = with->seen;
    json_object *asked = json_get(with->value, "additionalGids", json_type_array);
    bool extra = false, missing = false;

    /* Without root, a runtime may not call setgroups(), so the user's own groups stay. */
    if (seen->runs_own_program && !observed_shares_hosts(seen, NSI_USER))
        return;
    json_object *got = json_object_new_array();
    for (size_t i = 0; i < seen->task->group_count; i++) {
        uint32_t group = observed_id(seen, "gid_map", seen->task->groups[i]);

        extra |= group != json_get_int(with->value, "gid") && !numbers_contain(asked, group);
        json_push(got, json_object_new_int64(group));
    }
    json_array_foreach (asked, group)
        missing |= !numbers_contain(got, json_object_get_int64(group));
    with->grant->asked = asked ? json_object_get(asked) : json_object_new_array();
    grant_conclude(with, verdict_of(!extra && !missing, extra), got);
}

void compare_umask(const struct comparing *with)
{
    int64_t asked = json_object_get_int64(with->value);
    int64_t got = json_get_int(with->seen->report, "umask");

    grant_conclude(with, verdict_of(got == asked, asked & ~got), json_object_new_int64(got));
}

static json_object *describe_rlimit(struct rlimit limit)
{
    json_object *pair = json_object_new_object();

    json_set(pair, "soft", json_object_new_uint64(limit.rlim_cur));
    json_set(pair, "hard", json_object_new_uint64(limit.rlim_max));
    return pair;
}

void compare_rlimits(const struct comparing *with)
{
#define NAMED(limit) [limit] = #limit
    static const char *const names[RLIM_NLIMITS] = {
        NAMED(RLIMIT_AS),      NAMED(RLIMIT_CORE),   NAMED(RLIMIT_CPU),
        NAMED(RLIMIT_DATA),    NAMED(RLIMIT_FSIZE),  NAMED(RLIMIT_LOCKS),
        NAMED(RLIMIT_MEMLOCK), NAMED(RLIMIT_NICE),   NAMED(RLIMIT_MSGQUEUE),
        NAMED(RLIMIT_NOFILE),  NAMED(RLIMIT_NPROC),  NAMED(RLIMIT_RSS),
        NAMED(RLIMIT_RTPRIO),  NAMED(RLIMIT_RTTIME), NAMED(RLIMIT_SIGPENDING),
        NAMED(RLIMIT_STACK)};
    struct rlimit all[RLIM_NLIMITS];

    if (!json_length(with->value) || grant_failed(with, observed_rlimits(with->seen, all)))
        return;
    json_array_foreach (with->value, item) {
        const struct rlimit asked = {json_object_get_uint64(json_get(item, "soft", json_type_int)),
                                     json_object_get_uint64(json_get(item, "hard", json_type_int))};

        for (size_t i = 0; i < RLIM_NLIMITS; i++) {
            if (!names[i] || strcmp(names[i], json_text_or_empty(item, "type")) != 0)
                continue;
            bool same = all[i].rlim_cur == asked.rlim_cur && all[i].rlim_max == asked.rlim_max;
            /* Any program may raise its soft limit. */
            bool higher = all[i].rlim_max > asked.rlim_max ||
                          (all[i].rlim_cur > asked.rlim_cur && !with->seen->runs_own_program);
            if (grant_decide(with, verdict_of(same, higher)))
                grant_add_item(with, verdict_of(same, higher), names[i], describe_rlimit(asked),
                               describe_rlimit(all[i]));
        }
    }
}

void compare_no_new_privileges(const struct comparing *with)
{
    bool asked = with->asked->no_new_privileges, got = with->seen->task->no_new_privileges;

    grant_conclude(with, verdict_of(got == asked, asked), json_object_new_boolean(got));
}

/* With a lower score, the kernel kills other processes in place of the container's. */
void compare_oom_score(const struct comparing *with)
{
    int64_t asked = json_object_get_int64(with->value);
    AUTO_FREE char *text = NULL;

    if (grant_failed(with, observed_read(with->seen, "oom_score_adj", &text)))
        return;
    int64_t got = strtoll(text, NULL, 10);
    grant_conclude(with, verdict_of(got == asked, got < asked), json_object_new_int64(got));
}

/* Leaves `*label` NULL if the kernel has no such security module. */
static int read_label(const struct observed *seen, const char *name, char **label)
{
    int r = observed_read(seen, name, label);

    if (r == 0)
        (*label)[strcspn(*label, "\n")] = '\0';
    return r == -ENOENT || r == -EINVAL ? 0 : r;
}

void compare_apparmor(const struct comparing *with)
{
    const char *asked = json_object_get_string(with->value);
    AUTO_FREE char *got = NULL;

    if (!*asked || strcmp(asked, "unconfined") == 0 ||
        grant_failed(with, read_label(with->seen, "attr/apparmor/current", &got)))
        return;
    /* The kernel adds the mode, as in "docker-default (enforce)". */
    if (got && strstr(got, " ("))
        *strstr(got, " (") = '\0';
    grant_conclude(
        with, verdict_of(got && strcmp(got, asked) == 0, !got || strcmp(got, "unconfined") == 0),
        got ? json_text(got) : NULL);
}

bool selinux_label_confines(const char *label)
{
    static const char *const unconfined_types[] = {
        ":spc_t", ":unconfined_", ":container_runtime_t", ":kernel_t", ":init_t", ":initrc_t"};
    const char *role = strchr(label, ':'), *type = role ? strchr(role + 1, ':') : NULL;

    for (size_t i = 0; type && i < ARRAY_SIZE(unconfined_types); i++)
        if (text_starts_with(type, unconfined_types[i]))
            return false;
    return type;
}

void compare_selinux(const struct comparing *with)
{
    const char *asked = json_object_get_string(with->value);
    AUTO_FREE char *got = NULL;

    if (!*asked || grant_failed(with, read_label(with->seen, "attr/current", &got)))
        return;
    bool weaker = selinux_label_confines(asked) && !(got && selinux_label_confines(got));
    grant_conclude(with, verdict_of(got && strcmp(got, asked) == 0, weaker),
                   got ? json_text(got) : NULL);
}

void compare_affinity(const struct comparing *with)
{
    json_object *numbers = reported(with, "cpus");
    cpu_set_t asked, got;
    struct error err;

    if (grant_failed(with, cpus_parse(json_text_or_empty(with->value, "final"), &asked, &err)))
        return;
    CPU_ZERO(&got);
    json_array_foreach (numbers, number)
        CPU_SET(json_object_get_uint64(number), &got);
    AUTO_FREE char *list = cpus_format(&got);
    grant_add_item(with, verdict_of(CPU_EQUAL(&asked, &got), false), "final",
                   json_text(json_text_or_empty(with->value, "final")), json_text(list));
}

char *sysctl_path(const char *name)
{
    char *path = xasprintf("/proc/sys/%s", name);

    for (char *dot; (dot = strchr(path, '.'));)
        *dot = '/';
    return path;
}

void compare_sysctls(const struct comparing *with)
{
    json_member_foreach (with->value, sysctl) {
        AUTO_FREE char *path = sysctl_path(sysctl.key);
        const char *text = json_get_text(reported(with, "texts"), path);
        AUTO_FREE char *got = text ? xstrndup(text, strcspn(text, "\n")) : NULL;
        bool same = got && strcmp(got, json_object_get_string(sysctl.val)) == 0;

        grant_add_item(with, verdict_of(same, false), sysctl.key, json_object_get(sysctl.val),
                       got ? json_text(got) : NULL);
    }
}
