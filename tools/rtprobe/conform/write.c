/* Writes the answer of `conform` for a terminal or a page: a matrix of setting by target. */
#include <inttypes.h>
#include <string.h>

#include "conform/conform.h"

#define SCREEN_LINES 45

/* What one target made of one setting. */
struct cell_summary {
    json_object *checks; /* all its checks; owned */
    json_object *worst;  /* the first check that has the worst verdict, or NULL */
    const char *skipped_why;
};

static json_object *list_of(json_object *answer, const char *key)
{
    return json_get(answer, key, json_type_array);
}

static bool has(json_object *entry, const char *key, const char *text)
{
    return strcmp(json_text_or_empty(entry, key), text) == 0;
}

/* A difference that is not yet known matters most. */
static int rank_of(json_object *check)
{
    static const char *const order[] = {"honoured", "refused", "unknown", "different", "weaker"};
    int rank = 0;

    while (!has(check, "verdict", order[rank]))
        rank++;
    return check_differs(check) && !json_get_text(check, "known") ? rank + 2 : rank;
}

static struct cell_summary summarise(json_object *answer, const char *setting, json_object *target)
{
    const char *label = json_get_text(target, "label");
    json_object *checks = list_of(answer, "checks"), *skipped = list_of(answer, "skipped");
    struct cell_summary cell = {json_object_new_array()};

    json_array_foreach (checks, check) {
        if (!has(check, "setting", setting) || !has(check, "target", label))
            continue;
        json_push(cell.checks, json_object_get(check));
        if (!cell.worst || rank_of(check) > rank_of(cell.worst))
            cell.worst = check;
    }
    json_array_foreach (skipped, entry)
        if (has(entry, "setting", setting) && has(entry, "target", label))
            cell.skipped_why = json_get_text(entry, "reason");
    return cell;
}

static void summary_clear(struct cell_summary *cell)
{
    json_object_put(cell->checks);
}
#define AUTO_SUMMARY __attribute__((cleanup(summary_clear)))

/* Says which process has the cell's verdict, unless that is init. */
static const char *place_of(const struct cell_summary *cell)
{
    if (!json_get_text(cell->worst, "exec"))
        return json_get_text(cell->worst, "after") ? " (update)" : "";
    json_array_foreach (cell->checks, check)
        if (json_get_text(check, "exec") && !has(check, "exec", "command") &&
            rank_of(check) == rank_of(cell->worst))
            return " (exec)";
    return " (cmd)";
}

static void add_cell(struct grid *grid, const struct cell_summary *cell)
{
    if (!cell->worst)
        grid_cell(grid, "-");
    else if (has(cell->worst, "verdict", "honoured"))
        grid_cell(grid, "ok");
    else
        grid_cell(grid, "%s%s%s", json_get_text(cell->worst, "verdict"), place_of(cell),
                  json_get_text(cell->worst, "known") ? "*" : "");
}

enum section_of_matrix {
    SOME_WEAKER,
    SOME_DIFFERENT, /* or unknown */
    NONE_DIFFERENT,
    NOT_TRIED,
};

static enum section_of_matrix section_of(json_object *answer, const char *setting)
{
    json_object *checks = list_of(answer, "checks");
    enum section_of_matrix first = NOT_TRIED;

    json_array_foreach (checks, check) {
        enum section_of_matrix own = has(check, "verdict", "weaker") ? SOME_WEAKER
                                     : check_differs(check) || has(check, "verdict", "unknown")
                                         ? SOME_DIFFERENT
                                         : NONE_DIFFERENT;

        if (has(check, "setting", setting) && own < first)
            first = own;
    }
    return first;
}

/* Counts the settings by what the target made of them. */
static void add_totals(json_object *answer, struct grid *grid)
{
    static const char *const verdicts[] = {"honoured", "refused", "skipped"};
    json_object *targets = list_of(answer, "targets");

    for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++) {
        grid_row(grid);
        grid_cell(grid, "Settings %s", verdicts[i]);
        json_array_foreach (targets, target) {
            size_t count = 0;

            for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
                AUTO_SUMMARY struct cell_summary cell = summarise(answer, setting->name, target);

                count += cell.worst ? has(cell.worst, "verdict", verdicts[i])
                                    : cell.skipped_why && i == ARRAY_SIZE(verdicts) - 1;
            }
            grid_cell(grid, "%zu", count);
        }
    }
}

static void write_legend(const struct grid *grid, struct document *document)
{
    static const char *const marks[][2] = {{"(cmd)", "only after `exec ID COMMAND`"},
                                           {"(exec)", "after exec as engines call it"},
                                           {"(update)", "after update"},
                                           {"*", "known"},
                                           {"-", "skipped"}};
    AUTO_STRINGS struct strings used = {0};

    for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
        bool found = false;

        for (size_t row = 0; row < grid->row_count; row++)
            for (size_t column = 1; column < grid->column_count; column++)
                found |= strstr(grid_text(&grid->rows[row], column), marks[i][0]) != NULL;
        if (found)
            strings_addf(&used, "%s %s", marks[i][0], marks[i][1]);
    }
    AUTO_FREE char *text = strings_join(&used, "; ");
    if (used.count)
        document_paragraph(document, "%s", text);
}

static void write_matrix(json_object *answer, enum section_of_matrix last,
                         struct document *document)
{
    json_object *targets = list_of(answer, "targets");
    AUTO_GRID struct grid grid = {0};

    grid_column(&grid, "Setting", ALIGN_LEFT);
    json_array_foreach (targets, target)
        grid_column(&grid, json_get_text(target, "label"), ALIGN_LEFT);
    for (enum section_of_matrix section = SOME_WEAKER; section <= last; section++) {
        for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
            if (section_of(answer, setting->name) != section)
                continue;
            grid_row(&grid);
            grid_cell(&grid, "%s", setting->name);
            json_array_foreach (targets, target) {
                AUTO_SUMMARY struct cell_summary cell = summarise(answer, setting->name, target);
                add_cell(&grid, &cell);
            }
        }
    }
    add_totals(answer, &grid);
    document_grid(document, &grid);
    write_legend(&grid, document);
}

static void write_headline(json_object *answer, struct document *document)
{
    json_object *targets = list_of(answer, "targets"), *checks = list_of(answer, "checks");
    size_t weaker = 0, different = 0, known = 0, unknown = 0;

    json_array_foreach (targets, target) {
        for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
            AUTO_SUMMARY struct cell_summary cell = summarise(answer, setting->name, target);
            bool is_known = json_get_text(cell.worst, "known");

            known += is_known;
            weaker += !is_known && has(cell.worst, "verdict", "weaker");
            different += !is_known && has(cell.worst, "verdict", "different");
            unknown += !is_known && has(cell.worst, "verdict", "unknown");
        }
    }
    AUTO_FREE char *besides = known ? xasprintf(", besides %zu known", known) : xstrdup("");
    if (weaker + different)
        document_paragraph(document,
                           "%zu difference%s from config.json%s. In %zu, the container is less "
                           "confined than asked (weaker).",
                           weaker + different, weaker + different > 1 ? "s" : "", besides, weaker);
    else if (!json_length(checks))
        document_paragraph(document, "No setting was checked.");
    else
        document_paragraph(document, "No difference from config.json%s%s.", besides,
                           conform_exit_code(answer) == EXIT_CLEAN ? ""
                           : unknown ? ", but some settings could not be checked"
                                     : ", but the run is incomplete");
}

static void describe_check(json_object *check, struct strings *items)
{
    const char *reason = json_get_text(check, "reason"), *known = json_get_text(check, "known");
    AUTO_FREE char *values =
        xasprintf("asked %s, got %s", json_compact(json_object_object_get(check, "asked")),
                  json_compact(json_object_object_get(check, "got")));

    strings_addf(items, "%s, %s, %s: %s: %s%s%s", json_get_text(check, "setting"),
                 json_get_text(check, "target"), check_process_name(check),
                 json_get_text(check, "verdict"), reason ? reason : values,
                 known ? ". Known: " : "", known ? known : "");
}

/* Lists the checks that make the command fail. */
static void write_failures(const void *context, struct document *document)
{
    json_object *checks = list_of(*(json_object *const *)context, "checks");
    AUTO_STRINGS struct strings items = {0};

    json_array_foreach (checks, check)
        if ((check_differs(check) || has(check, "verdict", "unknown")) &&
            !json_get_text(check, "known"))
            describe_check(check, &items);
    document_list(document, &items);
}

static void write_script(const char *script, struct document *document)
{
    AUTO_FREE char *copy = xstrdup(script);
    AUTO_STRINGS struct strings lines = {0};

    for (char *rest = copy, *line; (line = strtok_r(rest, "\n", &rest));)
        strings_add(&lines, line);
    document_code(document, &lines);
}

static void write_difference(const struct cell_summary *cell, struct document *document)
{
    AUTO_STRINGS struct strings items = {0};

    document_heading(document, 3, "%s under %s", json_get_text(cell->worst, "setting"),
                     json_get_text(cell->worst, "target"));
    json_array_foreach (cell->checks, check)
        describe_check(check, &items);
    document_list(document, &items);
    write_script(json_text_or_empty(cell->worst, "reproduce"), document);
}

static void write_details(json_object *answer, struct document *document)
{
    json_object *targets = list_of(answer, "targets");
    AUTO_STRINGS struct strings refused = {0}, skipped = {0};
    bool any = false;

    for (const struct oci_setting *setting = oci_settings; setting->name; setting++) {
        json_array_foreach (targets, target) {
            AUTO_SUMMARY struct cell_summary cell = summarise(answer, setting->name, target);

            if (cell.skipped_why)
                strings_addf(&skipped, "%s, %s: %s", setting->name, json_get_text(target, "label"),
                             cell.skipped_why);
            if (!cell.worst || has(cell.worst, "verdict", "honoured"))
                continue;
            if (has(cell.worst, "verdict", "refused")) {
                describe_check(cell.worst, &refused);
                continue;
            }
            if (!any)
                document_heading(document, 2, "Differences");
            any = true;
            write_difference(&cell, document);
        }
    }
    if (refused.count)
        document_heading(document, 2, "Refused");
    document_list(document, &refused);
    if (skipped.count)
        document_heading(document, 2, "Skipped");
    document_list(document, &skipped);
}

static void write_notes(json_object *answer, bool verbose, struct document *document)
{
    json_object *targets = list_of(answer, "targets"), *errors = list_of(answer, "errors");
    json_object *skipped = list_of(answer, "skipped"), *resolved = list_of(answer, "resolved");
    AUTO_STRINGS struct strings notes = {0};

    json_array_foreach (targets, target)
        if (verbose)
            strings_addf(&notes, "%s: version %s", json_get_text(target, "label"),
                         json_text_or_empty(target, "version"));
    json_array_foreach (errors, error)
        strings_addf(&notes, "%s%s%s", json_text_or_empty(error, "target"),
                     json_get_text(error, "target") ? " was not checked: " : "",
                     json_get_text(error, "message"));
    json_array_foreach (skipped, entry)
        if (!json_get_text(entry, "setting"))
            strings_addf(&notes, "%s: %s", json_get_text(entry, "target"),
                         json_get_text(entry, "reason"));
    json_array_foreach (resolved, entry)
        strings_addf(&notes,
                     "The known difference on line %" PRId64 " is gone, and can be removed.",
                     json_get_int(entry, "line"));
    if (json_get_bool(answer, "interrupted"))
        strings_add(&notes, "The run was interrupted, so not every setting was tried.");
    document_list(document, &notes);
}

static void write_summary(const void *context, struct document *document)
{
    json_object *answer = *(json_object *const *)context;

    write_headline(answer, document);
    write_matrix(answer, SOME_DIFFERENT, document);
    write_notes(answer, false, document);
}

void conform_write(json_object *answer, bool verbose, struct document *document)
{
    if (verbose) {
        write_headline(answer, document);
        write_matrix(answer, NONE_DIFFERENT, document);
        write_notes(answer, true, document);
        write_details(answer, document);
        return;
    }
    size_t failure_lines = terminal_line_count(write_failures, &answer);

    write_summary(&answer, document);
    if (terminal_line_count(write_summary, &answer) + failure_lines < SCREEN_LINES)
        write_failures(&answer, document);
    if (failure_lines)
        document_paragraph(document, "For the values and a script that reproduces each difference, "
                                     "use --verbose, or the page that --output DIR saves.");
}
