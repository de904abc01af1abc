/* The plain-text format of a document. libsmartcols aligns the tables. */
#include <libsmartcols.h>
#include <string.h>

#include "report/document.h"
#include "util/text.h"
#include "util/utf8_locale.h"

#define LINE_WIDTH 100

static void write_line(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_printable(text);

    fprintf(out, "%s\n", safe);
}

static void write_wrapped(FILE *out, const char *lead, const char *text)
{
    AUTO_FREE char *safe = text_printable(text);
    size_t indent = strlen(lead), column = indent;

    fputs(lead, out);
    for (char *rest = safe, *word; (word = strtok_r(rest, " ", &rest));) {
        if (column > indent && column + 1 + strlen(word) > LINE_WIDTH) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        column += (size_t)fprintf(out, "%s%s", column > indent ? " " : "", word);
    }
    fputc('\n', out);
}

static void write_heading(struct document *document, int level, const char *text)
{
    AUTO_FREE char *safe = text_printable(text);

    fprintf(document->out, level < 3 ? "== %s ==\n" : "%s\n", safe);
}

static void write_paragraph(struct document *document, const char *text)
{
    write_wrapped(document->out, "", text);
}

static void write_list(struct document *document, const struct strings *items)
{
    for (size_t i = 0; i < items->count; i++)
        write_wrapped(document->out, "- ", items->items[i]);
}

static void write_code(struct document *document, const struct strings *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        write_line(document->out, lines->items[i]);
}

static void add_line(struct libscols_table *table, const struct grid *grid,
                     const struct grid_row *row, bool indented)
{
    struct libscols_line *line = scols_table_new_line(table, NULL);

    for (size_t i = 0, shown = 0; i < grid->column_count; i++) {
        if (!grid->columns[i].used)
            continue;
        AUTO_FREE char *safe = text_printable(row ? grid_text(row, i) : grid->columns[i].title);
        scols_line_refer_data(line, shown, xasprintf("%s%s", indented && !shown ? "  " : "", safe));
        shown++;
    }
}

/*
 * Returns the column titles and the rows as aligned lines of text, leaving out heading rows. The
 * caller frees the text.
 */
static char *align_rows(const struct grid *grid)
{
    struct libscols_table *table = scols_new_table();
    bool indented = false;
    char *text = NULL;

    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    scols_table_set_column_separator(table, "  ");
    scols_table_enable_noheadings(table, true);
    scols_table_enable_noencoding(table, true);
    for (size_t i = 0; i < grid->column_count; i++)
        if (grid->columns[i].used)
            scols_table_new_column(table, "", 0,
                                   grid->columns[i].align == ALIGN_RIGHT ? SCOLS_FL_RIGHT : 0);
    add_line(table, grid, NULL, false);
    for (size_t i = 0; i < grid->row_count; i++) {
        indented |= grid->rows[i].is_heading_row;
        if (!grid->rows[i].is_heading_row)
            add_line(table, grid, &grid->rows[i], indented);
    }

    locale_t before = utf8_locale_enter();
    scols_print_table_to_string(table, &text);
    utf8_locale_leave(before);
    scols_unref_table(table);
    return text;
}

static void copy_line(FILE *out, char **rest)
{
    const char *line = strsep(rest, "\n");
    size_t length = line ? strlen(line) : 0;

    while (length && line[length - 1] == ' ')
        length--;
    fprintf(out, "%.*s\n", (int)length, line ? line : "");
}

/* libsmartcols cannot span a cell over columns, so heading rows are put between its lines. */
static void write_grid(struct document *document, const struct grid *grid)
{
    AUTO_FREE char *aligned = align_rows(grid);
    char *rest = aligned;

    copy_line(document->out, &rest);
    for (size_t i = 0; i < grid->row_count; i++) {
        if (grid->rows[i].is_heading_row)
            write_line(document->out, grid_text(&grid->rows[i], 0));
        else
            copy_line(document->out, &rest);
    }
}

const struct document_format document_terminal = {
    .heading = write_heading,
    .paragraph = write_paragraph,
    .list = write_list,
    .code = write_code,
    .grid = write_grid,
};

size_t terminal_line_count(void (*write)(const void *context, struct document *document),
                           const void *context)
{
    AUTO_FREE char *text = NULL;
    size_t length = 0, count = 0;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        return 0;
    write(context, &(struct document){&document_terminal, out, .started = true});
    fclose(out);
    for (size_t i = 0; i < length; i++)
        count += text[i] == '\n';
    return count;
}
