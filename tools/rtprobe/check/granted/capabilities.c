/*
 * Compares process.capabilities. A runtime sets them and then calls execve(), which computes the
 * permitted and effective sets anew: see capabilities(7).
 */
#include <ctype.h>
#include <string.h>
#include <sys/capability.h>

#include "check/granted/compare.h"

/* A newer kernel has capabilities whose names we could not find in a config.json. */
#define KNOWN_CAPABILITIES ((UINT64_C(2) << CAP_LAST_CAP) - 1)

static const char *const set_names[SET_COUNT] = {"bounding", "permitted", "inheritable", "ambient"};

static uint64_t parse_set(json_object *names)
{
    uint64_t set = 0;

    json_array_foreach (names, name) {
        cap_value_t number;

        if (name && cap_from_name(json_object_get_string(name), &number) == 0 && number < 64)
            set |= UINT64_C(1) << number;
    }
    return set;
}

static json_object *describe_set(uint64_t set)
{
    json_object *names = json_object_new_array();

    for (cap_value_t number = 0; number <= CAP_LAST_CAP; number++) {
        char *name = set >> number & 1 ? cap_to_name(number) : NULL;

        for (char *letter = name; letter && *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        if (name)
            json_push(names, json_text(name));
        cap_free(name);
    }
    return names;
}

struct asked asked_from(json_object *config)
{
    json_object *process = json_get(config, "process", json_type_object);
    json_object *sets = json_get(process, "capabilities", json_type_object);
    struct asked asked = {.config = config,
                          .is_root =
                              json_get_int(json_get(process, "user", json_type_object), "uid") == 0,
                          .no_new_privileges = json_get_bool(process, "noNewPrivileges")};

    for (size_t i = 0; i < SET_COUNT; i++)
        asked.capabilities[i] = parse_set(json_get(sets, set_names[i], json_type_array));
    return asked;
}

/* The kernel takes an ambient capability only if it is also permitted and inheritable. */
static uint64_t ambient(const struct asked *asked)
{
    const uint64_t *sets = asked->capabilities;

    return sets[SET_AMBIENT] & sets[SET_PERMITTED] & sets[SET_INHERITABLE];
}

/* What root gets from execve(), and anyone from a set-user-ID program or a file's capabilities. */
static uint64_t obtainable(const struct asked *asked)
{
    const uint64_t *sets = asked->capabilities;
    uint64_t offered = sets[SET_BOUNDING] | sets[SET_INHERITABLE];

    return asked->no_new_privileges ? offered & sets[SET_PERMITTED] : offered;
}

uint64_t asked_capabilities_held(const struct asked *asked)
{
    return asked->is_root ? obtainable(asked) : ambient(asked);
}

void compare_capabilities(const struct comparing *with)
{
    const struct asked *asked = with->asked;
    const struct nsi_task *task = with->seen->task;
    const uint64_t got_sets[SET_COUNT] = {task->cap_bounding, task->cap_permitted,
                                          task->cap_inheritable, task->cap_ambient};
    const uint64_t wanted_sets[SET_COUNT] = {asked->capabilities[SET_BOUNDING],
                                             asked_capabilities_held(asked),
                                             asked->capabilities[SET_INHERITABLE], ambient(asked)};

    for (size_t set = 0; set < SET_COUNT; set++) {
        uint64_t got = got_sets[set] & KNOWN_CAPABILITIES, allowed = wanted_sets[set];

        if (strcmp(with->setting->key, set_names[set]) != 0)
            continue;
        /* A program may copy what it can obtain into any set but the bounding one. */
        if (with->seen->runs_own_program && set != SET_BOUNDING)
            allowed |= obtainable(asked);
        if (!grant_decide(with, verdict_of(got == wanted_sets[set], got & ~allowed)))
            continue;
        with->grant->asked = describe_set(asked->capabilities[set]);
        with->grant->got = describe_set(got);
    }
}
