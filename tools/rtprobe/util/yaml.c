#include "util/yaml.h"

#include <string.h>

#include "common/file.h"
#include "util/json.h"
#include "util/libyaml.h"
#include "util/text.h"

#define MAX_EXPANDED_BYTES (16 * (size_t)YAML_MAX_BYTES)

/*
 * Builds the tree from libyaml's parser events, since its own loader cannot limit depth or size.
 * json-c objects serve as hash tables.
 */
struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    struct yaml_tree *tree;
    json_object *anchors; /* name -> index into the tree's values */
};

static int read_value(struct reader *reader, size_t depth, const struct yaml_value **value,
                      struct error *err);

static int syntax_error(const struct reader *reader, struct error *err)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    size_t line = parser->problem_mark.line + 1;

    if (parser->error == YAML_READER_ERROR) {
        line = 1;
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += reader->text[i] == '\n';
    }
    const char *hint = "";
    if (text_starts_with(reader->text, "```"))
        hint = "; remove the lines of ``` around it";
    else if (strstr(problem, "cannot start any token"))
        hint = "; indent with spaces, not tabs, and quote a value that begins with a symbol";
    else if (parser->context && strstr(parser->context, "an alias"))
        hint = "; quote a value that begins with *";
    if (parser->context && parser->context_mark.line + 1 != line)
        return error_set(err, EINVAL, "%s:%zu: not YAML: %s, %s from line %zu%s",
                         reader->tree->file, line, problem, parser->context,
                         parser->context_mark.line + 1, hint);
    return error_set(err, EINVAL, "%s:%zu: not YAML: %s%s", reader->tree->file, line, problem,
                     hint);
}

static int advance(struct reader *reader, struct error *err)
{
    libyaml.event_delete(&reader->event);
    return libyaml.parser_parse(&reader->parser, &reader->event) ? 0 : syntax_error(reader, err);
}

static struct yaml_value *new_value(struct reader *reader, enum yaml_kind kind)
{
    struct yaml_tree *tree = reader->tree;
    struct yaml_value *value = xcalloc(1, sizeof(*value));

    *value = (struct yaml_value){kind, tree->file, reader->event.start_mark.line + 1,
                                 .expanded_values = 1};
    *ARRAY_APPEND(tree->values, tree->value_count) = value;
    return value;
}

static int too_deep(const struct yaml_value *value, struct error *err)
{
    return yaml_fail(value, err, "nested deeper than the limit of %d", YAML_MAX_DEPTH);
}

/*
 * Reads the value that begins at the current event, and adds its expanded size to the totals in
 * `parent`.
 */
static int read_child(struct reader *reader, struct yaml_value *parent, size_t depth,
                      const struct yaml_value **child, struct error *err)
{
    *child = NULL;
    if (read_value(reader, depth + 1, child, err) < 0 || !*child)
        return error_code(err);
    parent->expanded_values += (*child)->expanded_values;
    parent->expanded_bytes += (*child)->expanded_bytes;
    if (parent->depth <= (*child)->depth)
        parent->depth = (*child)->depth + 1;
    if (parent->depth > YAML_MAX_DEPTH)
        return too_deep(parent, err);
    if (parent->expanded_values > YAML_MAX_VALUES || parent->expanded_bytes > MAX_EXPANDED_BYTES)
        return yaml_fail(parent, err,
                         "more than the limit of %d values or %zu MiB, with aliases written out",
                         YAML_MAX_VALUES, MAX_EXPANDED_BYTES >> 20);
    return advance(reader, err);
}

static int read_scalar(struct reader *reader, struct error *err)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    struct yaml_value *value = new_value(reader, YAML_TEXT);

    value->text = xstrdup((const char *)reader->event.data.scalar.value);
    value->expanded_bytes = reader->event.data.scalar.length;
    if (strlen(value->text) != value->expanded_bytes)
        return yaml_fail(value, err, "the value holds a NUL character");
    for (size_t i = 0; i < ARRAY_SIZE(nulls); i++)
        if (reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
            strcmp(value->text, nulls[i]) == 0)
            value->kind = YAML_NOTHING;
    return 0;
}

static int read_list(struct reader *reader, size_t depth, struct error *err)
{
    struct yaml_value *list = new_value(reader, YAML_LIST);

    if (advance(reader, err) < 0)
        return error_code(err);
    while (reader->event.type != YAML_SEQUENCE_END_EVENT)
        if (read_child(reader, list, depth, ARRAY_APPEND(list->items, list->count), err) < 0)
            return error_code(err);
    return 0;
}

static void add_pair(struct yaml_value *map, json_object *lines, const struct yaml_value *key,
                     const struct yaml_value *item)
{
    map->keys = array_grow(map->keys, map->count, sizeof(void *));
    map->keys[map->count] = key;
    *ARRAY_APPEND(map->items, map->count) = item;
    json_set_int(lines, key->text, (int64_t)key->line);
}

/* Applies a merge key. The map's own keys take priority, then those of earlier sources. */
static int merge_into(struct yaml_value *map, json_object *lines, const struct yaml_value *sources,
                      struct error *err)
{
    for (size_t i = 0; i < yaml_length(sources); i++) {
        const struct yaml_value *source = yaml_item(sources, i);

        if (source->kind != YAML_MAP)
            return yaml_fail(map, err, "<< takes keys with values, as in <<: *defaults");
        for (size_t j = 0; j < source->count; j++)
            if (!json_get(lines, source->keys[j]->text, json_type_int))
                add_pair(map, lines, source->keys[j], source->items[j]);
    }
    return 0;
}

static int read_map(struct reader *reader, size_t depth, struct error *err)
{
    struct yaml_value *map = new_value(reader, YAML_MAP);
    AUTO_JSON json_object *lines = json_object_new_object();
    const struct yaml_value *merged = NULL;

    if (advance(reader, err) < 0)
        return error_code(err);
    while (reader->event.type != YAML_MAPPING_END_EVENT) {
        const struct yaml_value *key, *item;

        if (read_child(reader, map, depth, &key, err) < 0 ||
            read_child(reader, map, depth, &item, err) < 0)
            return error_code(err);
        if (!key->text)
            return yaml_fail(key, err, "a key must be a word");
        json_object *first = json_get(lines, key->text, json_type_int);
        if (first)
            return yaml_fail(key, err, "the key \"%.100s\" is repeated; it is also on line %d",
                             key->text, json_object_get_int(first));
        if (strcmp(key->text, "<<") == 0) {
            merged = item;
            json_set_int(lines, key->text, (int64_t)key->line);
        } else {
            add_pair(map, lines, key, item);
        }
    }
    return merged ? merge_into(map, lines, merged, err) : 0;
}

static int read_alias(struct reader *reader, const struct yaml_value **value, struct error *err)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    json_object *index = json_get(reader->anchors, name, json_type_int);

    if (!index)
        return error_set(err, EINVAL, "%s:%zu: *%.100s has no anchor &%.100s that ends before it",
                         reader->tree->file, reader->event.start_mark.line + 1, name, name);
    *value = reader->tree->values[json_object_get_int(index)];
    return 0;
}

static char *anchor_of(const yaml_event_t *event)
{
    const yaml_char_t *name = event->data.mapping_start.anchor;

    if (event->type == YAML_SCALAR_EVENT)
        name = event->data.scalar.anchor;
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        name = event->data.sequence_start.anchor;
    return name ? xstrdup((const char *)name) : NULL;
}

/* An anchor is defined only once its value has ended, so that no value can contain itself. */
static int read_value(struct reader *reader, size_t depth, const struct yaml_value **value,
                      struct error *err)
{
    yaml_event_type_t type = reader->event.type;
    size_t index = reader->tree->value_count;

    if (depth > YAML_MAX_DEPTH)
        return too_deep(new_value(reader, YAML_NOTHING), err);
    if (type == YAML_ALIAS_EVENT)
        return read_alias(reader, value, err);

    AUTO_FREE char *anchor = anchor_of(&reader->event);
    int r = type == YAML_SCALAR_EVENT           ? read_scalar(reader, err)
            : type == YAML_SEQUENCE_START_EVENT ? read_list(reader, depth, err)
                                                : read_map(reader, depth, err);
    if (r < 0)
        return error_code(err);
    if (anchor)
        json_set_int(reader->anchors, anchor, (int64_t)index);
    reader->tree->values[index]->anchored = anchor;
    *value = reader->tree->values[index];
    return 0;
}

/* Skips empty documents, such as the one that a stray "---" creates. */
static int read_stream(struct reader *reader, struct error *err)
{
    const struct yaml_value *root = new_value(reader, YAML_NOTHING);

    while (reader->event.type != YAML_STREAM_END_EVENT) {
        bool begins = reader->event.type == YAML_DOCUMENT_START_EVENT;
        const struct yaml_value *value = NULL;

        if (advance(reader, err) < 0 || (begins && read_value(reader, 0, &value, err) < 0))
            return error_code(err);
        if (!value || value->kind == YAML_NOTHING)
            continue;
        if (root->kind != YAML_NOTHING)
            return yaml_fail(value, err, "a second document begins here; keep one to a file");
        root = value;
    }
    reader->tree->root = root;
    return 0;
}

/*
 * Replaces no-break spaces, which are common in text copied from web pages, with plain spaces.
 * Returns the new length.
 */
static size_t plain_spaces(char *text, size_t length)
{
    size_t kept = 0;

    for (size_t i = 0; i < length; i++) {
        bool no_break = text[i] == '\xc2' && text[i + 1] == '\xa0';

        text[kept++] = no_break ? ' ' : text[i];
        i += no_break;
    }
    text[kept] = '\0';
    return kept;
}

int yaml_read_text(const char *file, const char *bytes, size_t length, struct yaml_tree *tree,
                   struct error *err)
{
    struct reader reader = {.tree = tree};
    AUTO_FREE char *text = NULL;

    if (length > YAML_MAX_BYTES)
        return error_set(err, EFBIG, "%s is larger than the limit of %d bytes", file,
                         YAML_MAX_BYTES);
    if (text_decode(bytes, length, &text, &length, err) < 0)
        return error_wrap(err, "%s", file);
    if (libyaml_load(err) < 0)
        return error_code(err);
    length = plain_spaces(text, length);
    if (!libyaml.parser_initialize(&reader.parser))
        abort();
    libyaml.parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
    tree->file = xstrdup(file);
    reader.text = text;
    reader.anchors = json_object_new_object();

    int r = read_stream(&reader, err);
    json_object_put(reader.anchors);
    libyaml.event_delete(&reader.event);
    libyaml.parser_delete(&reader.parser);
    return r;
}

int yaml_read_file(const char *path, struct yaml_tree *tree, struct error *err)
{
    AUTO_FREE char *bytes = NULL;
    size_t length;

    if (file_read(path, YAML_MAX_BYTES, &bytes, &length, err) < 0)
        return error_code(err);
    return yaml_read_text(path, bytes, length, tree, err);
}

void yaml_tree_clear(struct yaml_tree *tree)
{
    for (size_t i = 0; i < tree->value_count; i++) {
        free(tree->values[i]->text);
        free(tree->values[i]->items);
        free(tree->values[i]->keys);
        free(tree->values[i]);
    }
    free(tree->values);
    free(tree->file);
    *tree = (struct yaml_tree){0};
}

const struct yaml_value *yaml_get(const struct yaml_value *map, const char *key)
{
    for (size_t i = 0; map && map->kind == YAML_MAP && i < map->count; i++)
        if (strcmp(map->keys[i]->text, key) == 0)
            return map->items[i];
    return NULL;
}

size_t yaml_length(const struct yaml_value *value)
{
    if (!value || value->kind == YAML_NOTHING)
        return 0;
    return value->kind == YAML_LIST ? value->count : 1;
}

const struct yaml_value *yaml_item(const struct yaml_value *value, size_t index)
{
    return value->kind == YAML_LIST ? value->items[index] : value;
}

int yaml_expect(const struct yaml_value *value, enum yaml_kind kind, struct error *err)
{
    static const char *const names[] = {
        [YAML_NOTHING] = "nothing",
        [YAML_TEXT] = "one value",
        [YAML_LIST] = "a list",
        [YAML_MAP] = "keys with values",
    };

    if (value->kind == kind)
        return 0;
    return yaml_fail(value, err, "expected %s, but found %s", names[kind], names[value->kind]);
}

int yaml_expect_keys(const struct yaml_value *map, const char *const *known, struct error *err)
{
    AUTO_STRINGS struct strings keys = {0};

    if (yaml_expect(map, YAML_MAP, err) < 0)
        return error_code(err);
    strings_add_all(&keys, known);
    for (size_t i = 0; i < map->count; i++) {
        if (strings_contain(&keys, map->keys[i]->text))
            continue;
        text_describe_unknown("key", map->keys[i]->text, &keys, err);
        return yaml_wrap(map->keys[i], err);
    }
    return 0;
}
