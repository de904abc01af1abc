#include "plan/setting.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "util/quantity.h"
#include "util/text.h"

#define MEBIBYTE (UINT64_C(1) << 20)

static bool key_matches(const char *key, const struct option_def *def)
{
    for (const char *name = def->name; *name; name++, key++)
        if (*name != (*key == '_' ? '-' : *key))
            return false;
    return *key == '\0' || (option_is_list(def) && strcmp(key, "s") == 0);
}

const struct option_def *setting_find(const struct option_def *defs, const char *key)
{
    for (; defs && defs->name; defs++)
        if (key_matches(key, defs))
            return defs;
    return NULL;
}

char *setting_underscored(const struct option_def *def)
{
    char *name = xstrdup(def->name);

    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    return name;
}

void setting_add_names(const struct option_def *defs, struct strings *names)
{
    for (; defs && defs->name; defs++) {
        bool plural = strcmp(defs->name, "runtime") == 0 || strcmp(defs->name, "filter") == 0 ||
                      strcmp(defs->name, "suite") == 0;
        AUTO_FREE char *name = xasprintf("%s%s", defs->name, plural ? "s" : "");

        if (!strings_contain(names, name))
            strings_add(names, name);
    }
}

int setting_get(const struct yaml_value *map, const struct option_def *def,
                const struct yaml_value **value, struct error *err)
{
    const struct yaml_value *first = NULL;

    *value = NULL;
    for (size_t i = 0; map && map->kind == YAML_MAP && i < map->count; i++) {
        if (!key_matches(map->keys[i]->text, def))
            continue;
        if (first)
            return yaml_fail(map->keys[i], err, "the key \"%s\" repeats \"%s\" of line %zu",
                             map->keys[i]->text, first->text, first->line);
        first = map->keys[i];
        *value = map->items[i];
    }
    return 0;
}

static void add_item(struct setting_items *items, const char *text, const struct yaml_value *place)
{
    items->places = array_grow(items->places, items->texts.count, sizeof(void *));
    items->places[items->texts.count] = place;
    strings_add(&items->texts, text);
}

static bool splits_at_commas(const struct option_def *def, const char *text)
{
    if (def->type == OPTION_TEXTS) /* a comma may belong to a runtime's flag */
        return strcmp(def->name, "runtime") == 0 && !strstr(text, " -");
    if (def->type == OPTION_TEXT)
        return def->choices;
    return !def->takes_assignments; /* option_set() splits those, and keeps quoted commas */
}

/* Whether a comma could be a thousands separator or a decimal mark, as in 20,000 or 0,5. */
static bool may_be_one_number(const struct option_def *def, const char *text)
{
    static const char grouped[] = "+([0-9])+(,[0-9][0-9][0-9])*([!0-9,])";
    static const char decimal[] = "+([0-9]),+([0-9])*([!0-9,])";

    if (option_is_list(def) || def->type == OPTION_TEXT || def->type == OPTION_FLAG ||
        strlen(text) > 32)
        return false;
    return fnmatch(grouped, text, FNM_EXTMATCH) == 0 ||
           (def->type != OPTION_COUNT && fnmatch(decimal, text, FNM_EXTMATCH) == 0);
}

static void add_split(struct setting_items *items, const struct yaml_value *value)
{
    AUTO_FREE char *copy = xstrdup(value->text);

    for (char *rest = copy, *piece; (piece = strtok_r(rest, ",", &rest));) {
        piece += strspn(piece, " \t\n");
        for (size_t end = strlen(piece); end && strchr(" \t\n", piece[end - 1]);)
            piece[--end] = '\0';
        if (*piece)
            add_item(items, piece, value);
    }
}

static int read_item(const struct option_def *def, const struct yaml_value *value,
                     struct setting_items *items, struct error *err)
{
    const char *home = getenv("HOME");

    if (value->kind == YAML_MAP)
        return yaml_fail(value, err,
                         "%s takes values, not keys: leave out the space after a colon, or "
                         "quote the value",
                         def->name);
    if (value->kind == YAML_LIST) { /* an alias can nest lists: [*fast, runsc] */
        for (size_t i = 0; i < value->count; i++)
            if (read_item(def, value->items[i], items, err) < 0)
                return error_code(err);
        return 0;
    }
    if (value->kind == YAML_NOTHING)
        return 0;
    if (may_be_one_number(def, value->text))
        return yaml_fail(value, err,
                         "%s: \"%s\" could be one number or a list; write a number without a "
                         "comma, or a list as [a, b]",
                         def->name, value->text);

    if (strchr(value->text, ',') && splits_at_commas(def, value->text)) {
        add_split(items, value);
    } else if (def->is_path && home && text_starts_with(value->text, "~/")) {
        AUTO_FREE char *path = xasprintf("%s%s", home, value->text + 1);
        add_item(items, path, value);
    } else {
        add_item(items, value->text, value);
    }
    if (items->texts.count > SETTING_MAX_ITEMS)
        return yaml_fail(value, err, "%s has more than the limit of %d values", def->name,
                         SETTING_MAX_ITEMS);
    return 0;
}

int setting_read(const struct option_def *def, const struct yaml_value *value,
                 struct setting_items *items, struct error *err)
{
    if (read_item(def, value, items, err) < 0)
        return error_code(err);
    if (items->texts.count == 0 && !setting_takes_list(def))
        return yaml_fail(value, err, "%s has no value", def->name);
    return 0;
}

void setting_items_clear(struct setting_items *items)
{
    strings_clear(&items->texts);
    free(items->places);
    items->places = NULL;
}

int setting_store(const struct option_def *def, const struct setting_items *items, size_t first,
                  size_t end, void *values, struct error *err)
{
    for (size_t i = first; i < end; i++)
        if (option_set(def, values, items->texts.items[i], err) < 0)
            return error_wrap(err, "%s:%zu: %s", items->places[i]->file, items->places[i]->line,
                              def->name);
    return 0;
}

uint64_t setting_scale_count(uint64_t count, double scale)
{
    return count ? (uint64_t)fmin(0x1p62, fmax(1, round((double)count * scale))) : 0;
}

static double clamp_to_range(const struct option_def *def, double value)
{
    return fmax(def->min, def->max ? fmin(def->max, value) : value);
}

static uint64_t scale_whole(const struct option_def *def, uint64_t value, double scale)
{
    uint64_t step = 1;

    /*
     * A size that was a whole number of MiB stays one. A duration stays in whole seconds if the
     * option's minimum is 1 s.
     */
    if (def->type == OPTION_SIZE && value % MEBIBYTE == 0)
        step = MEBIBYTE;
    if (def->type == OPTION_DURATION && def->min >= NS_PER_S)
        step = NS_PER_S;

    double scaled = fmin(0x1p62, (double)setting_scale_count(value / step, scale) * (double)step);
    return value ? (uint64_t)clamp_to_range(def, scaled) : 0;
}

static void scale_counts(const struct option_def *def, struct counts *counts, double scale,
                         bool keep_two)
{
    size_t kept = 0;

    for (size_t i = 0; i < counts->count; i++) {
        size_t same = 0;

        /* Never scale 1: it is the baseline for the other counts. */
        counts->items[kept] = counts->items[i] == 1 ? 1 : scale_whole(def, counts->items[i], scale);
        while (counts->items[same] != counts->items[kept])
            same++;
        kept += same == kept;
    }
    if (keep_two && kept == 1 && counts->count > 1 &&
        (!def->max || (double)counts->items[0] < def->max))
        counts->items[kept++] = counts->items[0] + 1;
    counts->count = kept;
}

void settings_scale(const struct option_def *defs, void *values, double scale, bool keep_two)
{
    for (; defs && defs->name && scale != 1; defs++) {
        void *field = (char *)values + defs->offset;

        if (!defs->scales)
            continue;
        if (defs->type == OPTION_COUNTS)
            scale_counts(defs, field, scale, keep_two);
        else if (defs->type == OPTION_NUMBER && *(double *)field != 0)
            *(double *)field = clamp_to_range(defs, *(double *)field * scale);
        else if (defs->type == OPTION_COUNT || defs->type == OPTION_SIZE ||
                 defs->type == OPTION_DURATION)
            *(uint64_t *)field = scale_whole(defs, *(uint64_t *)field, scale);
    }
}
