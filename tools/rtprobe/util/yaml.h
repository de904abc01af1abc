/*
 * Reads one YAML document into a tree with line numbers. Anchors, aliases and merge keys (<<) are
 * resolved, and a repeated key is refused. A no-break space is read as a plain space, unless it is
 * written "\_". Scalars stay text: the caller decides what they mean.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

#define YAML_MAX_BYTES (1 << 20)
#define YAML_MAX_DEPTH 32
#define YAML_MAX_VALUES 100000 /* with every alias expanded */

enum yaml_kind {
    YAML_NOTHING, /* no value, ~ or null */
    YAML_TEXT,
    YAML_LIST,
    YAML_MAP,
};

struct yaml_value {
    enum yaml_kind kind;
    const char *file;
    size_t line;
    char *text;                      /* NULL for a list or a map */
    const struct yaml_value **items; /* a list's items, or a map's values */
    const struct yaml_value **keys;  /* a map's keys, each of which has `text` */
    size_t count;
    bool anchored;
    size_t expanded_values, expanded_bytes, depth;
};

/* Owns every value. */
struct yaml_tree {
    const struct yaml_value *root; /* YAML_NOTHING for an empty file */
    char *file;
    struct yaml_value **values;
    size_t value_count;
};

/*
 * Errors begin with "FILE:LINE: ". `tree` must be zeroed. Clear it afterwards, even after a
 * failure.
 */
int yaml_read_file(const char *path, struct yaml_tree *tree, struct error *err);
int yaml_read_text(const char *file, const char *bytes, size_t length, struct yaml_tree *tree,
                   struct error *err);
void yaml_tree_clear(struct yaml_tree *tree);
#define AUTO_YAML __attribute__((cleanup(yaml_tree_clear)))

/* Returns NULL if `map` is not a map or lacks the key. */
const struct yaml_value *yaml_get(const struct yaml_value *map, const char *key);

/* These treat any value as a list: null has no items, and a scalar or a map is the only item. */
size_t yaml_length(const struct yaml_value *value);
const struct yaml_value *yaml_item(const struct yaml_value *value, size_t index);

/*
 * Fails with a message such as "expected a list, but found one value" unless the value is of that
 * kind.
 */
int yaml_expect(const struct yaml_value *value, enum yaml_kind kind, struct error *err);
/* Fails unless the value is a map whose keys are all among `known`, which ends with NULL. */
int yaml_expect_keys(const struct yaml_value *map, const char *const *known, struct error *err);

/* error_wrap() and error_set() with the value's "FILE:LINE". */
#define yaml_wrap(value, err) error_wrap((err), "%s:%zu", (value)->file, (value)->line)
#define yaml_fail(value, err, ...)                                                                 \
    (error_format((err), EINVAL, __VA_ARGS__), yaml_wrap((value), (err)))
