/* Reads a plan file's keys and values through the option tables, and scales them. */
#pragma once

#include "util/option.h"
#include "util/yaml.h"

#define SETTING_MAX_ITEMS 1000

/*
 * Finds the option for a key. A key may have _ in place of -. The key of a list option may also end
 * in an extra "s".
 */
const struct option_def *setting_find(const struct option_def *defs, const char *key);
/* Whether one cell takes all the values that a plan lists for the option. */
static inline bool setting_takes_list(const struct option_def *def)
{
    return option_is_list(def) && !def->one_per_cell;
}

/* Returns the option's name with _ for -. The caller frees it. */
char *setting_underscored(const struct option_def *def);
/* Adds the options' keys to `names`, as suggestions for a misspelt key. */
void setting_add_names(const struct option_def *defs, struct strings *names);

/* Sets `*value` to the option's value in `map`, or NULL. Two spellings of one key are an error. */
int setting_get(const struct yaml_value *map, const struct option_def *def,
                const struct yaml_value **value, struct error *err);

/*
 * A YAML value as a flat list of strings. `places` has the YAML value that each string came from,
 * for error messages.
 */
struct setting_items {
    struct strings texts;
    const struct yaml_value **places;
};

int setting_read(const struct option_def *def, const struct yaml_value *value,
                 struct setting_items *items, struct error *err);
void setting_items_clear(struct setting_items *items);

/* Calls option_set() on the items in [first, end). An error names the file, line and key. */
int setting_store(const struct option_def *def, const struct setting_items *items, size_t first,
                  size_t end, void *values, struct error *err);

/*
 * Multiplies each nonzero option that is marked `scales` by `scale`, keeping it above 0 and within
 * its range. With `keep_two`, if all the counts in a list scale to the same N, the list becomes N,
 * N+1.
 */
void settings_scale(const struct option_def *defs, void *values, double scale, bool keep_two);
/* Multiplies and rounds. The result is 0 only if `count` is. */
uint64_t setting_scale_count(uint64_t count, double scale);
