/* Prints the outcome of `compare`, as a table or as JSON. */
#include <math.h>
#include <string.h>

#include "report/answer.h"
#include "report/change.h"
#include "report/document.h"
#include "report/section.h"
#include "util/quantity.h"

#define MAX_LISTED 10
/* Without --verbose, a longer table is left out. */
#define BRIEF_ROWS 12

static json_object *change_to_json(const struct change *change)
{
    json_object *entry = series_key_to_json(&change->new->key);

    json_set_text(entry, "baseline", change->old->key.target);
    json_set_text(entry, "unit", change->new->unit);
    json_set_text(entry, "better", better_name(change->new->better));
    json_set_number(entry, "old", change->old->summary.median);
    json_set_number(entry, "new", change->new->summary.median);
    json_set_number(entry, "ratio", change->ratio);
    json_set(entry, "ci95",
             isnan(change->ratio) ? NULL : interval_to_json(change->ci_low, change->ci_high));
    json_set_int(entry, "rounds", (int64_t)change->rounds);
    json_set_bool(entry, "controlled", change->controlled);
    json_set_text(entry, "verdict", verdict_name(change->verdict));
    json_set_bool(entry, "regression", change->regression);
    return entry;
}

void changes_print_json(const struct changes *changes, FILE *out)
{
    AUTO_JSON json_object *root = json_object_new_object();

    json_set_text(root, "format", CHANGES_FORMAT);
    json_set_int(root, "version", CHANGES_VERSION);
    json_set_number(root, "threshold", changes->rules->threshold);
    json_set_number(root, "drift", changes->rules->drift);
    json_set_text(root, "control", changes->rules->control);
    json_set_int(root, "regressions", (int64_t)changes->regressions);
    json_object *list = json_ensure_array(root, "comparisons");
    for (size_t i = 0; i < changes->count; i++)
        json_push(list, change_to_json(&changes->items[i]));
    json_set(root, "missing", json_object_get(changes->missing));
    json_set(root, "added", json_object_get(changes->added));
    json_set(root, "warnings", json_texts(strings_argv(&changes->warnings)));
    fprintf(out, "%s\n", json_compact(root));
}

static void add_row(struct grid *grid, const struct change *change, bool with_host)
{
    const struct series *old = change->old, *new = change->new;
    AUTO_FREE char *title = title_with_params(new->key.metric, new->key.params);

    grid_row(grid);
    grid_cell(grid, "%s", title);
    grid_cell(grid, "%s", new->key.target);
    grid_cell(grid, "%s", with_host ? new->key.host : "");
    grid_cell(grid, "%s", format_quantity(old->summary.median, old->unit).text);
    grid_cell(grid, "%s", format_quantity(new->summary.median, new->unit).text);
    if (isnan(change->ratio))
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, "%s%s", format_ratio(change->ratio, change->ci_low, change->ci_high).text,
                  change->controlled ? "*" : "");
    grid_cell(grid, "%s%s", verdict_name(change->verdict),
              change->regression ? ": REGRESSION" : "");
}

static bool spans_hosts(const struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (strcmp(changes->items[i].new->key.host, changes->items[0].new->key.host) != 0)
            return true;
    return false;
}

static void write_rows(const struct changes *changes, struct document *document)
{
    AUTO_GRID struct grid grid = {0};
    bool several_hosts = spans_hosts(changes);

    grid_column(&grid, "metric", ALIGN_LEFT);
    grid_column(&grid, "target", ALIGN_LEFT);
    grid_column(&grid, "host", ALIGN_LEFT);
    grid_column(&grid, "old", ALIGN_RIGHT);
    grid_column(&grid, "new", ALIGN_RIGHT);
    grid_column(&grid, "ratio", ALIGN_RIGHT);
    grid_column(&grid, "verdict", ALIGN_LEFT);
    for (size_t i = 0; i < changes->count; i++)
        add_row(&grid, &changes->items[i], several_hosts);
    document_grid(document, &grid);
}

static void describe_unmatched(json_object *keys, const char *which, struct strings *lines)
{
    AUTO_STRINGS struct strings names = {0};

    for (size_t i = 0; i < json_length(keys) && i < MAX_LISTED; i++) {
        AUTO_FREE char *title =
            series_title(series_key_from_json(json_object_array_get_idx(keys, i)));
        strings_add(&names, title);
    }
    if (json_length(keys) > MAX_LISTED)
        strings_addf(&names, "and %zu more", json_length(keys) - MAX_LISTED);

    AUTO_FREE char *joined = strings_join(&names, ", ");
    if (names.count)
        strings_addf(lines, "Only the %s result has: %s.", which, joined);
}

/* Counts the unresolved changes whose ratio is worse than the threshold. */
static size_t count_possible_regressions(const struct changes *changes)
{
    size_t count = 0;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        double loss = change->new->better == BETTER_LOWER ? change->ratio - 1 : 1 - change->ratio;

        count += change->verdict == VERDICT_UNRESOLVED && loss > changes->rules->threshold;
    }
    return count;
}

static bool spans_suites(const struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const char *first = changes->items[0].new->key.metric;

        if (strncmp(changes->items[i].new->key.metric, first, strcspn(first, ".") + 1) != 0)
            return true;
    }
    return false;
}

/* Regressions come before other changes, so that a shortened summary still names them. */
static struct answer answer_of_changes(const struct changes *changes)
{
    struct answer answer = {.is_between_results = true,
                            .names_suites = spans_suites(changes),
                            .names_hosts = spans_hosts(changes),
                            .round_word = "round",
                            .same_within = fmax(SAME_WITHIN, changes->rules->drift)};

    for (const struct change *change = changes->items; change < changes->items + changes->count;
         change++)
        answer_add(&answer,
                   (struct answer_item){
                       .series = change->new,
                       .baseline = change->old,
                       .ratio = change->ratio,
                       .low = change->ci_low,
                       .high = change->ci_high,
                       .verdict = change->verdict,
                       .rounds = change->rounds,
                       .rounds_needed = isnan(change->ratio) ? INFINITY : change->rounds_needed,
                       .is_headline = metric_is_headline(change->new->key.metric),
                       .is_secondary = changes->regressions && !change->regression,
                   });
    answer_add_failures(&answer, changes->new, " in the new run");
    answer_add_failures(&answer, changes->old, " in the old run");
    return answer;
}

struct ending {
    const struct changes *changes;
    const struct answer *answer;
    size_t level;
};

/* The last line, which says what the exit code says. */
static void write_conclusion(const struct changes *changes, struct document *document)
{
    double percent = 100 * changes->rules->threshold;

    if (changes->regressions)
        document_paragraph(document, "REGRESSION: %zu of %zu %s worse by more than %g%%.",
                           changes->regressions, changes->count,
                           changes->regressions == 1 ? "is" : "are", percent);
    else if (changes->judged)
        document_paragraph(document, "Nothing is shown to be worse by more than %g%%%s.", percent,
                           changes->new_is_incomplete ? ", but the new run is incomplete" : "");
}

static void write_ending(const void *context, struct document *document)
{
    const struct ending *ending = context;
    const struct changes *changes = ending->changes;
    size_t possible = count_possible_regressions(changes);
    AUTO_STRINGS struct strings lines = {0};

    answer_write(ending->answer, ending->level, document);
    describe_unmatched(changes->missing, "old", &lines);
    describe_unmatched(changes->added, "new", &lines);
    if (possible)
        strings_addf(
            &lines,
            "%zu may be worse by more than %g%%, or it may be noise; more rounds would tell.",
            possible, 100 * changes->rules->threshold);
    document_list(document, &lines);
    write_conclusion(changes, document);
}

static void write_table(const void *context, struct document *document)
{
    const struct changes *changes = context;

    write_rows(changes, document);
    if (changes->rules->control)
        document_paragraph(document,
                           "A ratio marked * is corrected for the change in the control, %s.",
                           changes->rules->control);
}

void changes_print_table(const struct changes *changes, enum changes_style style, FILE *out)
{
    struct document document = {style == CHANGES_MARKDOWN ? &document_markdown : &document_terminal,
                                out};
    AUTO_ANSWER struct answer answer = answer_of_changes(changes);
    struct ending ending = {changes, &answer,
                            style == CHANGES_VERBOSE ? ANSWER_IN_FULL : ANSWER_FOR_PAGE};
    size_t table_lines = 1;

    /* A comment is read from its top, and a terminal from its end. */
    if (style == CHANGES_MARKDOWN) {
        strings_add_all(&answer.warnings, strings_argv(&changes->warnings));
        write_ending(&ending, &document);
        write_table(changes, &document);
        return;
    }
    if (style == CHANGES_VERBOSE || changes->count <= BRIEF_ROWS) {
        write_table(changes, &document);
        table_lines = terminal_line_count(write_table, changes);
    } else {
        document_paragraph(&document, "(--verbose prints the table of all %zu comparisons.)",
                           changes->count);
    }
    while (style == CHANGES_BRIEF && ending.level + 1 < ANSWER_LEVEL_COUNT &&
           table_lines + terminal_line_count(write_ending, &ending) > SCREEN_LINES)
        ending.level++;
    write_ending(&ending, &document);
}
