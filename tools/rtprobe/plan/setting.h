/* The keys and values of a plan file, read through the option tables. */
#pragma once

#include "util/option.h"
#include "util/yaml.h"

#define SETTING_MAX_ITEMS 1000

bool setting_is_list(const struct option_def *def);

/* A key is the flag's name, with _ or -; a list's may end in an "s". */
const struct option_def *setting_find(const struct option_def *defs, const char *key);
char *setting_underscored(const struct option_def *def); /* new */
void setting_add_names(const struct option_def *defs, struct strings *names);

/* The option's value in `map`, or NULL. Fails if two spellings of its key are there. */
int setting_get(const struct yaml_value *map, const struct option_def *def,
                const struct yaml_value **value, struct error *err);

/* The texts that a value stands for, with the place of each. */
struct setting_items {
    struct strings texts;
    const struct yaml_value **places;
};

int setting_read(const struct option_def *def, const struct yaml_value *value,
                 struct setting_items *items, struct error *err);
void setting_items_clear(struct setting_items *items);

/* option_set() for items `first` up to `end`; the error names the place and the key. */
int setting_store(const struct option_def *def, const struct setting_items *items, size_t first,
                  size_t end, void *values, struct error *err);

/*
 * Multiplies every amount of work that is not 0, and keeps it above 0 and within its range. With
 * `keep_two`, several counts that shrink to one get the next count beside it.
 */
void settings_scale(const struct option_def *defs, void *values, double scale, bool keep_two);
uint64_t setting_scale_count(uint64_t count, double scale);
