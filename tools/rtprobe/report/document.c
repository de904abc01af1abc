#include "report/document.h"

#include <stdarg.h>
#include <string.h>

void grid_column(struct grid *grid, const char *title, enum align align)
{
    *ARRAY_APPEND(grid->columns, grid->column_count) =
        (struct grid_column){.title = xstrdup(title), .align = align};
}

void grid_heading_row(struct grid *grid, const char *title)
{
    struct grid_row *row = ARRAY_APPEND(grid->rows, grid->row_count);

    row->is_heading_row = true;
    strings_add(&row->cells, title);
}

void grid_row(struct grid *grid)
{
    *ARRAY_APPEND(grid->rows, grid->row_count) = (struct grid_row){0};
}

void grid_cell(struct grid *grid, const char *format, ...)
{
    struct strings *cells = &grid->rows[grid->row_count - 1].cells;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (*text && cells->count < grid->column_count)
        grid->columns[cells->count].used = true;
    strings_add(cells, text);
}

const char *grid_text(const struct grid_row *row, size_t column)
{
    return column < row->cells.count ? row->cells.items[column] : "";
}

void grid_clear(struct grid *grid)
{
    for (size_t i = 0; i < grid->column_count; i++)
        free(grid->columns[i].title);
    for (size_t i = 0; i < grid->row_count; i++)
        strings_clear(&grid->rows[i].cells);
    free(grid->columns);
    free(grid->rows);
    *grid = (struct grid){0};
}

/* Every format puts a blank line between two blocks. */
static void begin_block(struct document *document)
{
    if (document->started)
        fputc('\n', document->out);
    document->started = true;
}

void document_heading(struct document *document, int level, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    begin_block(document);
    document->format->heading(document, level, text);
}

void document_paragraph(struct document *document, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    begin_block(document);
    document->format->paragraph(document, text);
}

void document_prose(struct document *document, const char *lead, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_STRINGS struct strings words = {0};

    for (char *rest = copy, *word; (word = strtok_r(rest, " \t\r\n", &rest));)
        strings_add(&words, word);
    AUTO_FREE char *joined = strings_join(&words, " ");
    document_paragraph(document, "%s%s", lead, joined);
}

void document_list(struct document *document, const struct strings *items)
{
    if (items->count == 0)
        return;
    begin_block(document);
    document->format->list(document, items);
}

void document_code(struct document *document, const struct strings *lines)
{
    if (lines->count == 0)
        return;
    begin_block(document);
    document->format->code(document, lines);
}

void document_grid(struct document *document, const struct grid *grid)
{
    if (grid->row_count == 0)
        return;
    begin_block(document);
    document->format->grid(document, grid);
}
