/* Prints a result to the terminal: everything, or the answer and its evidence on one screen. */
#include <string.h>

#include "report/answer.h"
#include "report/report.h"
#include "report/section.h"
#include "report/writers.h"

/* A general table of at most this many lines is printed whole. */
#define TABLE_LINES 14
/* A result with several tasks has a table and a finding for each, so it needs more room. */
#define LINES_FOR_EACH_FURTHER_TASK 8
#define ERROR_BYTES 120

/* The part of the output that can be shortened: everything after the tables. */
struct ending {
    const struct view *view;
    const struct answer *answer;
    size_t level;
    bool with_remarks;
    bool is_verbose;
    bool omits_tables;
};

static void write_findings(const struct view *view, bool in_full, struct document *document)
{
    AUTO_STRINGS struct strings findings = {0};

    findings_collect(view, in_full, &findings);
    if (findings.count == 1)
        document_paragraph(document, "%s", findings.items[0]);
    else
        document_list(document, &findings);
}

static void write_hint(const struct ending *ending, struct document *document)
{
    static const char *const kinds[][2] = {
        {"skipped", "the skips"}, {"errors", "the errors"}, {"notes", "the notes"}};
    AUTO_STRINGS struct strings parts = {0};

    if (ending->omits_tables)
        strings_add(&parts, "the other tables");
    if (ending->level > ANSWER_FOR_PAGE)
        strings_add(&parts, "the whole summary");
    for (size_t i = 0; !ending->with_remarks && i < ARRAY_SIZE(kinds); i++)
        if (json_length(result_list(ending->view->result, kinds[i][0])))
            strings_add(&parts, kinds[i][1]);
    if (parts.count == 0)
        return;

    AUTO_FREE char *text = strings_join(&(struct strings){parts.items, parts.count - 1}, ", ");
    document->started = false;
    document_paragraph(document, "(--verbose prints %s%s%s.)", text, *text ? " and " : "",
                       parts.items[parts.count - 1]);
}

/* An error outside the measured rounds counts as no failure, but still sets the exit code. */
static void write_first_error(const struct result *result, struct document *document)
{
    json_object *errors = result_list(result, "errors");

    if (json_length(errors) == 0)
        return;

    json_object *first = json_object_array_get_idx(errors, 0);
    const char *target = json_text_or_empty(first, RECORD_TARGET);
    const char *text = json_text_or_empty(first, "message");
    AUTO_FREE char *which = json_length(errors) > 1
                                ? xasprintf("First of %zu errors", json_length(errors))
                                : xstrdup("Error");

    document->started = false;
    document_paragraph(document, "%s: %s%s%.*s%s", which, target, *target ? ": " : "", ERROR_BYTES,
                       text, strlen(text) > ERROR_BYTES ? "..." : "");
}

static void write_ending(const void *context, struct document *document)
{
    const struct ending *ending = context;

    write_hint(ending, document);
    if (ending->with_remarks)
        remarks_write(ending->view->result, document);
    else
        write_first_error(ending->view->result, document);
    answer_write(ending->answer, ending->level, document);
    write_findings(ending->view, ending->is_verbose, document);
}

/* Gives up the remarks before any proven difference. */
static void shorten(struct ending *ending, size_t most_lines)
{
    while (terminal_line_count(write_ending, ending) > most_lines) {
        if (ending->with_remarks && ending->level == ANSWER_EVERY_DIFFERENCE)
            ending->with_remarks = false;
        else if (ending->level + 1 < ANSWER_LEVEL_COUNT)
            ending->level++;
        else
            return;
    }
}

static void write_whole_tables(const void *view, struct document *document)
{
    general_tables_write(view, NULL, TABLES_WHOLE, document);
}

static void write_main_tables(const void *view, struct document *document)
{
    general_tables_write(view, NULL, TABLES_MAIN, document);
}

static size_t count_further_tasks(const struct view *view)
{
    size_t count = 0;

    for (const struct table *table = view->tables; table < view->tables + view->table_count;
         table++)
        for (size_t i = 0; i < table->count; i++)
            count += table_headline(table, &table->groups[i]) == &table->groups[i];
    return count ? count - 1 : 0;
}

static bool omits_ratios(const struct answer *answer)
{
    for (size_t i = 0; i < answer->count; i++)
        if (!answer->items[i].is_in_table)
            return true;
    return false;
}

/* Returns the number of lines that are left for the ending. */
static size_t write_brief_tables(struct ending *ending, struct document *document)
{
    const struct view *view = ending->view;
    size_t whole_lines = terminal_line_count(write_whole_tables, view);
    enum table_detail detail = whole_lines <= TABLE_LINES ? TABLES_WHOLE : TABLES_MAIN;
    size_t lines =
        detail == TABLES_WHOLE ? whole_lines : terminal_line_count(write_main_tables, view);

    ending->omits_tables = lines < whole_lines || omits_ratios(ending->answer);
    for (size_t i = 0; i < view->suites.count; i++) {
        const char *suite = view->suites.items[i];
        const struct section *section = section_of(suite);

        if (view->suites.count > 1)
            document_heading(document, 2, "%s", suite);
        general_tables_write(view, suite, detail, document);
        if (section->write_brief || section->write)
            (section->write_brief ? section->write_brief : section->write)(view->result, document);
        ending->omits_tables |= section->write_brief != NULL;
    }
    return SCREEN_LINES - (lines < TABLE_LINES ? lines : TABLE_LINES) +
           LINES_FOR_EACH_FURTHER_TASK * count_further_tasks(view);
}

void result_print_table(const struct result *result, bool verbose, FILE *out)
{
    AUTO_VIEW struct view view = view_of(result);
    AUTO_ANSWER struct answer answer = answer_of(&view);
    struct document document = {.format = &document_terminal, .out = out};
    struct ending ending = {&view, &answer, verbose ? ANSWER_IN_FULL : ANSWER_FOR_PAGE,
                            .with_remarks = true, .is_verbose = verbose};

    for (size_t i = 0; verbose && i < view.suites.count; i++) {
        if (view.suites.count > 1)
            document_heading(&document, 2, "%s", view.suites.items[i]);
        tables_write(&view, view.suites.items[i], &document);
    }
    if (!verbose)
        shorten(&ending, write_brief_tables(&ending, &document));
    tables_write(&view, NULL, &document);
    write_ending(&ending, &document);
}
