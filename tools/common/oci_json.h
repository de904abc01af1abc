/* Reads an OCI document whose types are already checked. An absent value is NULL or 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/error.h"
#include "common/json.h"

static inline json_object *get(json_object *object, const char *key)
{
    return json_object_object_get(object, key);
}

static inline const char *get_text(json_object *object, const char *key)
{
    return json_object_get_string(get(object, key));
}

static inline int64_t get_number(json_object *object, const char *key)
{
    return json_object_get_int64(get(object, key));
}

static inline bool get_flag(json_object *object, const char *key)
{
    return json_object_get_boolean(get(object, key));
}

static inline json_object *item_at(json_object *list, size_t index)
{
    return json_object_array_get_idx(list, index);
}

static inline const char *text_at(json_object *list, size_t index)
{
    return json_object_get_string(item_at(list, index));
}

/* A table of these ends with a zeroed row. */
struct word {
    const char *name;
    unsigned value;
};

/* clang-format off */
#define WORD(constant) {#constant, constant}
/* clang-format on */

/* Looks `name` up. `what`, such as "seccomp action", is used in the error. */
static inline int word_find(const struct word *words, const char *name, const char *what,
                            unsigned *value, struct error *err)
{
    for (; words->name; words++) {
        if (strcmp(words->name, name) == 0) {
            *value = words->value;
            return 0;
        }
    }
    return error_set(err, ENOTSUP, "the %s \"%s\" is not implemented", what, name);
}
