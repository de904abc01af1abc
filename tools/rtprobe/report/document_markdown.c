/* The Markdown format of a document, in GitHub's dialect. */
#include <ctype.h>
#include <string.h>

#include "report/document.h"
#include "util/text.h"

static bool is_markup(const char *text, const char *at)
{
    if (*at == '_') /* inside a word, it does not start emphasis */
        return at == text || !isalnum((unsigned char)at[-1]) || !isalnum((unsigned char)at[1]);
    if (*at == '.' || *at == ')') /* "1. " would begin a list */
        return at > text && at == text + strspn(text, "0123456789") && at[1] == ' ';
    return strchr("\\`*[]<>|~&#$@", *at) || (at == text && strchr("+-=", *at));
}

void markdown_write_text(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_printable(text);

    for (const char *at = safe; *at; at++) {
        if (is_markup(safe, at))
            fputc('\\', out);
        fputc(*at, out);
    }
}

static void write_paragraph(struct document *document, const char *text)
{
    markdown_write_text(document->out, text);
    fputc('\n', document->out);
}

static void write_heading(struct document *document, int level, const char *text)
{
    fprintf(document->out, "%.*s ", level, "######");
    write_paragraph(document, text);
}

static void write_list(struct document *document, const struct strings *items)
{
    for (size_t i = 0; i < items->count; i++) {
        fputs("- ", document->out);
        write_paragraph(document, items->items[i]);
    }
}

/* A line that starts with a backtick is indented four spaces, so it cannot close the block. */
static void write_code(struct document *document, const struct strings *lines)
{
    fputs("```text\n", document->out);
    for (size_t i = 0; i < lines->count; i++) {
        AUTO_FREE char *safe = text_printable(lines->items[i]);
        fprintf(document->out, "%s%s\n", safe[strspn(safe, " ")] == '`' ? "    " : "", safe);
    }
    fputs("```\n", document->out);
}

/* Writes the column titles if `row` is NULL. */
static void write_row(FILE *out, const struct grid *grid, const struct grid_row *row)
{
    const char *bold = row && row->is_heading_row ? "**" : "";

    for (size_t i = 0; i < grid->column_count; i++) {
        if (!grid->columns[i].used)
            continue;
        fprintf(out, "| %s", bold);
        markdown_write_text(out, row ? grid_text(row, i) : grid->columns[i].title);
        fprintf(out, "%s ", bold);
        bold = "";
    }
    fputs("|\n", out);
}

static void write_grid(struct document *document, const struct grid *grid)
{
    write_row(document->out, grid, NULL);
    for (size_t i = 0; i < grid->column_count; i++)
        if (grid->columns[i].used)
            fputs(grid->columns[i].align == ALIGN_RIGHT ? "|--:" : "|---", document->out);
    fputs("|\n", document->out);
    for (size_t i = 0; i < grid->row_count; i++)
        write_row(document->out, grid, &grid->rows[i]);
}

const struct document_format document_markdown = {
    .heading = write_heading,
    .paragraph = write_paragraph,
    .list = write_list,
    .code = write_code,
    .grid = write_grid,
};
