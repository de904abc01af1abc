#include "run/plan_file.h"

#include <fnmatch.h>
#include <string.h>

#include "plan/config_edit.h"
#include "plan/setting.h"
#include "run/plan_check.h"
#include "run/plan_matrix.h"
#include "util/text.h"

#define FIELD(name) offsetof(struct plan_file, name)
#define AUTO_ITEMS __attribute__((cleanup(setting_items_clear)))

const struct option_def plan_file_options[] = {
    {"version", OPTION_COUNT, FIELD(version), "N", "The version of the plan format", .min = 1},
    {"description", OPTION_TEXT, FIELD(description), "TEXT", "What the plan is for"},
    {"scale", OPTION_NUMBER, FIELD(scale), "FACTOR", "Multiply rounds and amounts of work by this",
     .min = 1e-6, .max = 1000},
    {"keep-two-counts", OPTION_FLAG, FIELD(keep_two_counts), NULL,
     "If scaling reduces a list of container counts to one count N, also measure N+1"},
    {0},
};

static const struct option_def suites_key[] = {{"suite", OPTION_WORDS}, {0}};

static bool flag_given(const struct plan_file *file, const char *name)
{
    for (size_t i = 0; file->arguments && i < file->arguments->count; i++) {
        const char *argument = file->arguments->items[i];

        if (text_starts_with(argument, "--") && text_starts_with(argument + 2, name) &&
            strchr("=", argument[2 + strlen(name)]))
            return true;
    }
    return false;
}

static int read_setting(const struct plan_file *file, const struct option_def *def, void *values,
                        struct error *err)
{
    AUTO_ITEMS struct setting_items items = {0};
    const struct yaml_value *value;

    if (setting_get(file->tree.root, def, &value, err) < 0)
        return error_code(err);
    if (!value || (strcmp(def->name, "description") == 0 && value->text && !*value->text))
        return 0;
    if (setting_read(def, value, &items, err) < 0)
        return error_code(err);
    if (strcmp(def->name, "cpus") == 0) { /* a single value, but people write it as a YAML list */
        AUTO_FREE char *joined = strings_join(&items.texts, ",");
        strings_clear(&items.texts);
        strings_add(&items.texts, joined);
    }
    if (items.texts.count > 1 && !option_is_list(def))
        return yaml_fail(value, err, "%s takes one value", def->name);
    return setting_store(def, &items, 0, items.texts.count, values, err);
}

static int read_file_settings(struct plan_file *file, struct error *err)
{
    double chosen_scale = file->scale;

    file->scale = 1;
    for (const struct option_def *def = plan_file_options; def->name; def++) {
        if (read_setting(file, def, file, err) < 0)
            return error_code(err);
        if (file->version > PLAN_VERSION)
            return yaml_fail(yaml_get(file->tree.root, "version"), err,
                             "this rtprobe reads plans up to version %d; use a newer one",
                             PLAN_VERSION);
    }
    if (chosen_scale > 0)
        file->scale = chosen_scale;
    return 0;
}

static int read_plan_settings(struct plan_file *file, struct error *err)
{
    /* A value that a flag overrides is still checked, by parsing it into this scratch plan. */
    struct plan scratch;
    int r = 0;

    plan_init(&scratch);
    for (const struct option_def *def = plan_options; def->name && r == 0; def++)
        r = read_setting(file, def, flag_given(file, def->name) ? &scratch : file->plan, err);
    plan_clear(&scratch);
    return r;
}

static bool plan_has_suite(const struct plan *plan, const struct suite *suite)
{
    for (size_t i = 0; i < plan->cell_count; i++)
        if (plan->cells[i].suite == suite)
            return true;
    return false;
}

static int check_key(const struct plan *plan, const struct yaml_value *key,
                     const struct yaml_value *value, struct error *err)
{
    const struct option_def *const tables[] = {suites_key, plan_options, plan_file_options};
    AUTO_STRINGS struct strings names = {0};
    const struct suite *owner = NULL;

    if (text_starts_with(key->text, "x-") || strcmp(key->text, "$schema") == 0)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (setting_find(tables[i], key->text))
            return 0;
        setting_add_names(tables[i], &names);
    }
    for (const struct suite *const *suite = suites; *suite; suite++) {
        bool used = plan_has_suite(plan, *suite);

        if (setting_find((*suite)->options, key->text)) {
            if (used || plan->cell_count == 0)
                return 0;
            owner = *suite;
        }
        if (used)
            setting_add_names((*suite)->options, &names);
    }
    if (owner)
        return yaml_fail(key, err, "\"%s\" is a setting of the suite %s, which is not in this plan",
                         key->text, owner->name);
    /*
     * A key whose value defines a YAML anchor may have any name, unless it looks like a misspelt
     * setting.
     */
    if (value->anchored && (value->kind == YAML_MAP || !text_nearest(key->text, &names)))
        return 0;
    text_describe_unknown("key", key->text, &names, err);
    return yaml_wrap(key, err);
}

static int check_keys(const struct plan_file *file, struct error *err)
{
    const struct yaml_value *root = file->tree.root;

    for (size_t i = 0; i < root->count; i++)
        if (check_key(file->plan, root->keys[i], root->items[i], err) < 0)
            return error_code(err);
    return 0;
}

static uint64_t scale_warmup(uint64_t warmup, double scale)
{
    return warmup == PLAN_AUTOMATIC || scale > 1 ? warmup : setting_scale_count(warmup, scale);
}

/* --runs and --warmup on the command line are not scaled, and override each cell's value. */
static void scale_plan(struct plan_file *file)
{
    bool fixed_runs = flag_given(file, "runs"), fixed_warmup = flag_given(file, "warmup");
    struct plan *plan = file->plan;

    if (!fixed_runs)
        plan->runs = setting_scale_count(plan->runs, file->scale);
    if (!fixed_warmup)
        plan->warmup = scale_warmup(plan->warmup, file->scale);
    for (size_t i = 0; i < plan->cell_count; i++) {
        struct cell *cell = &plan->cells[i];

        cell->runs = fixed_runs ? 0 : setting_scale_count(cell->runs, file->scale);
        cell->warmup = fixed_warmup ? PLAN_AUTOMATIC : scale_warmup(cell->warmup, file->scale);
        settings_scale(cell->suite->options, cell->options, file->scale, file->keep_two_counts);
    }
}

/*
 * Whether the filter can match a metric of the suite. A "*" in a metric's name stands for a part
 * that is known only at run time, so only the text before the first wildcard can be compared.
 */
static bool filter_may_match(const char *filter, const struct suite *suite)
{
    size_t fixed = strcspn(filter, "*?[\\");

    for (const struct metric *metric = suite->metrics; metric->name; metric++) {
        size_t known = strcspn(metric->name, "*");

        if (metric->name[known] ? !strncmp(filter, metric->name, known < fixed ? known : fixed)
                                : !fnmatch(filter, metric->name, 0))
            return true;
    }
    return false;
}

static bool is_wanted(const struct plan *plan, const struct suite *suite)
{
    for (size_t i = 0; i < plan->filters.count; i++)
        if (filter_may_match(plan->filters.items[i], suite))
            return true;
    return plan->filters.count == 0;
}

static bool matches_a_cell(const struct plan *plan, const char *filter)
{
    for (const struct suite *const *suite = suites; *suite; suite++)
        if (plan_has_suite(plan, *suite) && filter_may_match(filter, *suite))
            return true;
    return false;
}

static void drop_unwanted_cells(struct plan_file *file)
{
    struct plan *plan = file->plan;
    size_t kept = 0;

    /*
     * If a filter matches nothing, keep every cell, so that plan_finish() can suggest one of their
     * metrics in its error.
     */
    for (size_t i = 0; i < plan->filters.count; i++)
        if (!matches_a_cell(plan, plan->filters.items[i]))
            return;
    for (size_t i = 0; i < plan->cell_count; i++) {
        if (is_wanted(plan, plan->cells[i].suite)) {
            file->origins[kept] = file->origins[i];
            plan->cells[kept++] = plan->cells[i];
        } else {
            cell_clear(&plan->cells[i]);
        }
    }
    plan->cell_count = kept;
}

static int read_tree(struct plan_file *file, struct error *err)
{
    const struct yaml_value *root = file->tree.root, *entries;

    if (root->kind != YAML_MAP)
        return yaml_fail(root, err, "%s; a plan needs at least suites: [lifecycle]",
                         root->kind == YAML_NOTHING ? "the file is empty" : "this is not a plan");
    if (yaml_get(root, "format") && yaml_get(root, "series"))
        return yaml_fail(root, err, "this is a result, not a plan");
    if (read_file_settings(file, err) < 0 || setting_get(root, suites_key, &entries, err) < 0 ||
        (entries && matrix_expand(file, entries, err) < 0) || check_keys(file, err) < 0 ||
        read_plan_settings(file, err) < 0)
        return error_code(err);
    if (file->plan->cell_count == 0)
        return yaml_fail(entries ? entries : root, err,
                         "the plan names no suite; add one, as in suites: [lifecycle]");
    scale_plan(file);
    drop_unwanted_cells(file);
    matrix_name_cells(file);
    return 0;
}

int plan_file_read(struct plan_file *file, const char *path, struct error *err)
{
    return yaml_read_file(path, &file->tree, err) < 0 ? error_code(err) : read_tree(file, err);
}

int plan_file_read_text(struct plan_file *file, const char *name, const char *bytes, size_t length,
                        struct error *err)
{
    if (yaml_read_text(name, bytes, length, &file->tree, err) < 0)
        return error_code(err);
    return read_tree(file, err);
}

/*
 * Prefixes the error with the line on which setting `name` has the value `text`. Adds nothing if
 * the value came from a flag.
 */
static int locate_error(const struct plan_file *file, const char *name, const char *text,
                        struct error *err)
{
    const struct option_def *def = option_find(plan_options, name);
    AUTO_ITEMS struct setting_items items = {0};
    const struct yaml_value *place;
    struct error ignored;

    if (flag_given(file, name) || setting_get(file->tree.root, def, &place, &ignored) < 0 ||
        !place || setting_read(def, place, &items, &ignored) < 0)
        return error_code(err);
    for (size_t i = 0; i < items.texts.count; i++)
        if (strcmp(items.texts.items[i], text) == 0)
            place = items.places[i];
    return yaml_wrap(place, err);
}

static bool fails_with(struct plan *part, int code, struct error *err)
{
    return plan_finish(part, err) < 0 && err->code == code;
}

/*
 * plan_finish() knows no line numbers. To find the line at fault, run it on one part of the plan at
 * a time, until a part fails with the same error code.
 */
static int find_failing_part(const struct plan_file *file, int code, struct error *err)
{
    const struct plan *plan = file->plan;
    struct plan part = *plan;

    part.cpus = NULL;
    part.sets.count = part.patches.count = 0;
    part.filters.count = part.cell_count = 0;
    for (size_t i = 0; i < plan->runtimes.count; i++) {
        part.runtimes.count = i + 1;
        if (fails_with(&part, code, err))
            return locate_error(file, "runtime", plan->runtimes.items[i], err);
    }
    part.patches = plan->patches;
    if (fails_with(&part, code, err))
        return locate_error(file, "patch", "", err);
    for (size_t i = 0; i < plan->sets.count; i++) {
        AUTO_JSON json_object *scratch = json_object_new_array();

        if (config_edits_parse(scratch, plan->sets.items[i], err) < 0)
            return locate_error(file, "set", plan->sets.items[i], err);
    }
    part.cpus = plan->cpus;
    if (fails_with(&part, code, err))
        return locate_error(file, "cpus", "", err);
    for (size_t i = 0; i < plan->cell_count; i++) {
        part.cells = &plan->cells[i];
        part.cell_count = 1;
        if (fails_with(&part, code, err))
            return yaml_wrap(file->origins[i].place, err);
    }
    part = *plan;
    for (size_t i = 0; i < plan->filters.count; i++) {
        part.filters = (struct strings){&plan->filters.items[i], 1};
        if (fails_with(&part, code, err))
            return locate_error(file, "filter", plan->filters.items[i], err);
    }
    return 0;
}

int plan_file_finish(struct plan_file *file, struct error *err)
{
    struct error located;

    if (plan_finish(file->plan, err) == 0)
        return 0;
    if (find_failing_part(file, err->code, &located) < 0)
        *err = located;
    return error_code(err);
}

void plan_file_clear(struct plan_file *file)
{
    for (size_t i = 0; file->origins && i < file->plan->cell_count; i++)
        json_object_put(file->origins[i].params);
    free(file->origins);
    file->origins = NULL;
    options_clear(plan_file_options, file);
    yaml_tree_clear(&file->tree);
}
