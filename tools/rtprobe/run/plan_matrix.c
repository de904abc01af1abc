#include "run/plan_matrix.h"

#include <string.h>

#include "plan/setting.h"
#include "run/plan_check.h"
#include "util/text.h"

const struct option_def cell_options[] = {
    {"runs", OPTION_COUNT, offsetof(struct cell, runs), "N",
     "Number of measured rounds of this suite", .min = 1, .max = 1e7},
    {"warmup", OPTION_COUNT, offsetof(struct cell, warmup), "N",
     "Number of unmeasured rounds to run first", .max = 1e6},
    {0},
};

/*
 * One setting of an entry, with its values. If the option takes a single value but the entry lists
 * several, each value gets its own cell.
 */
struct axis {
    const struct option_def *def;
    struct setting_items items;
    bool of_cell; /* from `cell_options`, so stored in the cell itself */
};

/* One item of `suites`: a suite's name and the settings under it. */
struct entry {
    const struct suite *suite;
    const struct yaml_value *name, *body;
    struct axis *axes;
    size_t axis_count;
};

static void entry_clear(struct entry *entry)
{
    for (size_t i = 0; i < entry->axis_count; i++)
        setting_items_clear(&entry->axes[i].items);
    free(entry->axes);
}

static size_t axis_length(const struct axis *axis)
{
    return setting_takes_list(axis->def) ? 1 : axis->items.texts.count;
}

static int check_keys(const struct entry *entry, struct error *err)
{
    const struct option_def *defs = entry->suite->options;

    for (size_t i = 0; entry->body->kind == YAML_MAP && i < entry->body->count; i++) {
        const struct yaml_value *key = entry->body->keys[i];
        AUTO_STRINGS struct strings names = {0};

        if (setting_find(defs, key->text) || setting_find(cell_options, key->text))
            continue;
        if (setting_find(plan_options, key->text))
            return yaml_fail(key, err, "\"%s\" applies to the whole plan; move it to the top level",
                             key->text);
        setting_add_names(defs, &names);
        setting_add_names(cell_options, &names);
        text_describe_unknown("key", key->text, &names, err);
        return error_wrap(err, "%s:%zu: %s", key->file, key->line, entry->suite->name);
    }
    return 0;
}

static int add_axis(struct entry *entry, const struct option_def *def,
                    const struct yaml_value *value, bool of_cell, struct error *err)
{
    if (!value)
        return 0;

    struct axis *axis = ARRAY_APPEND(entry->axes, entry->axis_count);
    *axis = (struct axis){def, .of_cell = of_cell};
    if (setting_read(def, value, &axis->items, err) < 0)
        return error_code(err);
    if (of_cell && axis_length(axis) > 1)
        return yaml_fail(value, err, "%s takes one value", def->name);
    return 0;
}

static int read_axes(struct entry *entry, const struct yaml_value *top, struct error *err)
{
    const struct suite *suite = entry->suite;
    bool has_operands = entry->body->kind != YAML_MAP && yaml_length(entry->body);
    const struct yaml_value *value;

    if (has_operands && !suite->operand_option)
        return yaml_fail(entry->body, err, "%s takes keys with values, as in %s: {runs: 10}",
                         suite->name, suite->name);
    for (const struct option_def *def = suite->options; def && def->name; def++) {
        if (has_operands && strcmp(def->name, suite->operand_option) == 0)
            value = entry->body;
        else if (setting_get(entry->body, def, &value, err) < 0 ||
                 (!value && setting_get(top, def, &value, err) < 0))
            return error_code(err);
        if (add_axis(entry, def, value, false, err) < 0)
            return error_code(err);
    }
    for (const struct option_def *def = cell_options; def->name; def++)
        if (setting_get(entry->body, def, &value, err) < 0 ||
            add_axis(entry, def, value, true, err) < 0)
            return error_code(err);
    return 0;
}

/*
 * Adds the cell for one combination of the entry's values. Combinations are numbered with the last
 * axis varying fastest.
 */
static int add_cell(struct plan_file *file, const struct entry *entry, size_t number,
                    struct error *err)
{
    file->origins = array_grow(file->origins, file->plan->cell_count, sizeof(*file->origins));
    file->origins[file->plan->cell_count] = (struct cell_origin){entry->name};

    struct cell *cell = plan_add_cell(file->plan, entry->suite);
    for (size_t i = entry->axis_count; i-- > 0;) {
        const struct axis *axis = &entry->axes[i];
        size_t first = number % axis_length(axis);
        size_t end = setting_takes_list(axis->def) ? axis->items.texts.count : first + 1;

        number /= axis_length(axis);
        if (setting_store(axis->def, &axis->items, first, end,
                          axis->of_cell ? (void *)cell : cell->options, err) < 0)
            return error_code(err);
    }
    options_finish(entry->suite->options, cell->options);
    return 0;
}

static int expand_entry(struct plan_file *file, const char *name, const struct yaml_value *place,
                        const struct yaml_value *body, struct error *err)
{
    __attribute__((cleanup(entry_clear))) struct entry entry = {.name = place, .body = body};
    size_t count = 1;

    if (suite_lookup(name, &entry.suite, err) < 0)
        return yaml_wrap(place, err);
    if (check_keys(&entry, err) < 0 || read_axes(&entry, file->tree.root, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < entry.axis_count && count <= PLAN_MAX_CELLS; i++)
        count *= axis_length(&entry.axes[i]);
    if (file->plan->cell_count + count > PLAN_MAX_CELLS)
        return yaml_fail(place, err, "the plan has more than the limit of %d cells",
                         PLAN_MAX_CELLS);
    for (size_t i = 0; i < count; i++)
        if (add_cell(file, &entry, i, err) < 0)
            return error_code(err);
    return 0;
}

static int expand_names(struct plan_file *file, const struct yaml_value *names, struct error *err)
{
    static const struct yaml_value nothing = {YAML_NOTHING};
    AUTO_FREE char *copy = xstrdup(names->text);

    for (char *rest = copy, *name; (name = strtok_r(rest, ", \t\n", &rest));)
        if (expand_entry(file, name, names, &nothing, err) < 0)
            return error_code(err);
    return 0;
}

static int expand_map(struct plan_file *file, const struct yaml_value *map, struct error *err)
{
    for (size_t i = 0; i < map->count; i++) {
        const struct yaml_value *key = map->keys[i];
        const struct suite *before = i ? suite_find(map->keys[i - 1]->text) : NULL;

        if (before && !suite_find(key->text) &&
            (setting_find(before->options, key->text) || setting_find(cell_options, key->text)))
            return yaml_fail(key, err, "\"%s\" is a setting; indent it further than \"%s\"",
                             key->text, before->name);
        if (expand_entry(file, key->text, key, map->items[i], err) < 0)
            return error_code(err);
    }
    return 0;
}

int matrix_expand(struct plan_file *file, const struct yaml_value *entries, struct error *err)
{
    if (entries->kind == YAML_TEXT)
        return expand_names(file, entries, err);
    if (entries->kind == YAML_MAP)
        return expand_map(file, entries, err);
    for (size_t i = 0; i < entries->count; i++)
        if (matrix_expand(file, entries->items[i], err) < 0)
            return error_code(err);
    return 0;
}

/* Whether two cells could measure the same metric. */
static bool may_share_metrics(const struct cell *a, const struct cell *b)
{
    if (a->suite != b->suite || !a->suite->operand_option)
        return a->suite == b->suite;

    const struct option_def *def = option_find(a->suite->options, a->suite->operand_option);
    const struct strings *ours = (const void *)((const char *)a->options + def->offset);
    const struct strings *theirs = (const void *)((const char *)b->options + def->offset);
    for (size_t i = 0; i < ours->count; i++)
        if (strings_contain(theirs, ours->items[i]))
            return true;
    return ours->count == 0 || theirs->count == 0;
}

static bool values_differ(const struct option_def *def, const void *a, const void *b)
{
    const void *ours = (const char *)a + def->offset, *theirs = (const char *)b + def->offset;

    if (def->type != OPTION_TEXT && !def->one_per_cell)
        return memcmp(ours, theirs, def->type == OPTION_FLAG ? sizeof(bool) : sizeof(uint64_t));

    AUTO_STRINGS struct strings x = {0}, y = {0};
    option_format(def, a, &x);
    option_format(def, b, &y);
    return x.count && y.count ? strcmp(x.items[0], y.items[0]) != 0 : x.count != y.count;
}

static json_object *value_as_param(const struct option_def *def, const void *values)
{
    const void *field = (const char *)values + def->offset;
    AUTO_STRINGS struct strings texts = {0};

    if (def->type == OPTION_FLAG)
        return json_object_new_boolean(*(const bool *)field);
    if (def->type == OPTION_COUNT)
        return json_object_new_uint64(*(const uint64_t *)field);
    if (def->type == OPTION_NUMBER)
        return json_number(*(const double *)field);
    option_format(def, values, &texts);
    return json_text(texts.count ? texts.items[0] : "default");
}

void matrix_name_cells(struct plan_file *file)
{
    const struct plan *plan = file->plan;

    for (size_t i = 0; i < plan->cell_count; i++) {
        const struct cell *cell = &plan->cells[i];
        AUTO_FREE bool *overlaps = xcalloc(plan->cell_count, sizeof(bool));

        for (size_t j = 0; j < plan->cell_count; j++)
            overlaps[j] = may_share_metrics(cell, &plan->cells[j]);
        file->origins[i].params = json_object_new_object();
        for (const struct option_def *def = cell->suite->options; def && def->name; def++) {
            bool varies = false;

            for (size_t j = 0; j < plan->cell_count && !varies && !setting_takes_list(def); j++)
                varies = overlaps[j] && values_differ(def, cell->options, plan->cells[j].options);
            if (!varies)
                continue;
            AUTO_FREE char *key = setting_underscored(def);
            json_set(file->origins[i].params, key, value_as_param(def, cell->options));
        }
    }
}
