/* The HTML format of a document. page.c has the style sheet. */
#include <string.h>

#include "report/document.h"
#include "util/text.h"

void html_write_text(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_printable(text);

    for (const char *at = safe; *at; at++) {
        if (strchr("&<>\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
}

static void write_element(FILE *out, const char *tag, const char *attributes, const char *text)
{
    fprintf(out, "<%s%s>", tag, attributes);
    html_write_text(out, text);
    fprintf(out, "</%s>", tag);
}

static void write_heading(struct document *document, int level, const char *text)
{
    write_element(document->out, (char[]){'h', (char)('0' + level), '\0'}, "", text);
}

static void write_paragraph(struct document *document, const char *text)
{
    write_element(document->out, "p", "", text);
}

static void write_list(struct document *document, const struct strings *items)
{
    fputs("<ul>", document->out);
    for (size_t i = 0; i < items->count; i++)
        write_element(document->out, "li", "", items->items[i]);
    fputs("</ul>", document->out);
}

static void write_code(struct document *document, const struct strings *lines)
{
    fputs("<pre>", document->out);
    for (size_t i = 0; i < lines->count; i++) {
        html_write_text(document->out, lines->items[i]);
        fputc('\n', document->out);
    }
    fputs("</pre>", document->out);
}

static const char *cell_class(const struct grid_column *column, const char *text)
{
    if (strcmp(text, "better") == 0)
        return " class=\"better\"";
    if (strcmp(text, "worse") == 0)
        return " class=\"worse\"";
    return column->align == ALIGN_RIGHT ? " class=\"number\"" : "";
}

/* Writes the column titles if `row` is NULL. */
static void write_row(FILE *out, const struct grid *grid, const struct grid_row *row)
{
    fputs("<tr>", out);
    for (size_t i = 0; i < grid->column_count; i++) {
        const char *text = row ? grid_text(row, i) : grid->columns[i].title;
        if (grid->columns[i].used)
            write_element(out, row ? "td" : "th", cell_class(&grid->columns[i], text), text);
    }
    fputs("</tr>\n", out);
}

static void write_grid(struct document *document, const struct grid *grid)
{
    size_t shown = 0;

    for (size_t i = 0; i < grid->column_count; i++)
        shown += grid->columns[i].used;
    fputs("<div class=\"scroll\" tabindex=\"0\"><table><thead>", document->out);
    write_row(document->out, grid, NULL);
    fputs("</thead><tbody>\n", document->out);
    for (size_t i = 0; i < grid->row_count; i++) {
        if (!grid->rows[i].is_heading_row) {
            write_row(document->out, grid, &grid->rows[i]);
            continue;
        }
        fprintf(document->out, "<tr class=\"heading\"><th colspan=\"%zu\">", shown);
        write_element(document->out, "span", "", grid_text(&grid->rows[i], 0));
        fputs("</th></tr>\n", document->out);
    }
    fputs("</tbody></table></div>", document->out);
}

const struct document_format document_html = {
    .heading = write_heading,
    .paragraph = write_paragraph,
    .list = write_list,
    .code = write_code,
    .grid = write_grid,
};
