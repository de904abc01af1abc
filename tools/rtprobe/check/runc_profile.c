/* runc stores a seccomp profile in its own terms: those of libcontainer's package `configs`. */
#include <string.h>

#include "check/state_json.h"

/* runc numbers both from 1. */
static const char *const actions[] = {
    "SCMP_ACT_KILL",   "SCMP_ACT_ERRNO",       "SCMP_ACT_TRAP",
    "SCMP_ACT_ALLOW",  "SCMP_ACT_TRACE",       "SCMP_ACT_LOG",
    "SCMP_ACT_NOTIFY", "SCMP_ACT_KILL_THREAD", "SCMP_ACT_KILL_PROCESS",
};
static const char *const operators[] = {
    "SCMP_CMP_EQ", "SCMP_CMP_NE", "SCMP_CMP_GT",        "SCMP_CMP_GE",
    "SCMP_CMP_LT", "SCMP_CMP_LE", "SCMP_CMP_MASKED_EQ",
};

/* No program can use any other architecture on a machine that rtprobe runs on. */
static const struct {
    const char *runc, *oci;
} architectures[] = {
    {"amd64", "SCMP_ARCH_X86_64"},  {"x86", "SCMP_ARCH_X86"}, {"x32", "SCMP_ARCH_X32"},
    {"arm64", "SCMP_ARCH_AARCH64"}, {"arm", "SCMP_ARCH_ARM"},
};

static const char *name_of(const char *const *names, size_t count, int64_t number)
{
    return number >= 1 && (uint64_t)number <= count ? names[number - 1] : "unknown";
}

static void copy_number(json_object *to, const char *key, json_object *from, const char *runc_key)
{
    json_object *number = json_get(from, runc_key, json_type_int);

    if (number)
        json_set(to, key, json_object_get(number));
}

static json_object *convert_rule(json_object *rule)
{
    json_object *entry = json_object_new_object();
    json_object *conditions = json_get(rule, "args", json_type_array);

    json_set_text(entry, "action",
                  name_of(actions, ARRAY_SIZE(actions), json_get_int(rule, "action")));
    copy_number(entry, "errnoRet", rule, "errnoRet");
    json_array_foreach (conditions, condition) {
        json_object *added = json_push(json_ensure_array(entry, "args"), json_object_new_object());

        copy_number(added, "index", condition, "index");
        copy_number(added, "value", condition, "value");
        copy_number(added, "valueTwo", condition, "value_two");
        json_set_text(added, "op",
                      name_of(operators, ARRAY_SIZE(operators), json_get_int(condition, "op")));
    }
    return entry;
}

static bool differ_only_in_name(json_object *a, json_object *b)
{
    return json_get_int(a, "action") == json_get_int(b, "action") &&
           json_object_equal(json_object_object_get(a, "errnoRet"),
                             json_object_object_get(b, "errnoRet")) &&
           !json_length(json_get(a, "args", json_type_array)) &&
           !json_length(json_get(b, "args", json_type_array));
}

json_object *runc_profile_to_oci(json_object *recorded)
{
    json_object *profile = json_object_new_object(), *names = NULL, *previous = NULL;
    json_object *rules = json_get(recorded, "syscalls", json_type_array);
    AUTO_STRINGS struct strings listed = {0};

    json_set_text(profile, "defaultAction",
                  name_of(actions, ARRAY_SIZE(actions), json_get_int(recorded, "default_action")));
    copy_number(profile, "defaultErrnoRet", recorded, "default_errno_ret");
    json_get_texts(recorded, "architectures", &listed);
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
        if (strings_contain(&listed, architectures[i].runc))
            json_push(json_ensure_array(profile, "architectures"), json_text(architectures[i].oci));
    /* runc has a rule for each call, which takes half a megabyte. So neighbours share one. */
    json_array_foreach (rules, rule) {
        if (!names || !differ_only_in_name(previous, rule))
            names = json_ensure_array(
                json_push(json_ensure_array(profile, "syscalls"), convert_rule(rule)), "names");
        if (json_get_text(rule, "name"))
            json_push(names, json_object_new_string(json_get_text(rule, "name")));
        previous = rule;
    }
    return profile;
}
