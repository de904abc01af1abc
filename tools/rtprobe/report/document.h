/*
 * Writes headings, paragraphs, lists and tables to a terminal, an HTML page or Markdown, through
 * one interface. Each format escapes the strings, so they never become markup.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "common/alloc.h"

enum align {
    ALIGN_LEFT,
    ALIGN_RIGHT,
};

struct grid_column {
    char *title;
    enum align align;
    bool used; /* some cell in it is not empty; unused columns are not written */
};

struct grid_row {
    struct strings cells;
    bool is_heading_row; /* its one cell is a title over the rows that follow */
};

/* A table of text. Start with a zeroed struct, and add the columns before the rows. */
struct grid {
    struct grid_column *columns;
    size_t column_count;
    struct grid_row *rows;
    size_t row_count;
};

void grid_column(struct grid *grid, const char *title, enum align align);
void grid_heading_row(struct grid *grid, const char *title);
void grid_row(struct grid *grid);
/* Appends a cell to the last row. Cells missing from the end of a row are empty. */
__attribute__((format(printf, 2, 3))) void grid_cell(struct grid *grid, const char *format, ...);
const char *grid_text(const struct grid_row *row, size_t column);
void grid_clear(struct grid *grid);
#define AUTO_GRID __attribute__((cleanup(grid_clear)))

struct document;

struct document_format {
    void (*heading)(struct document *document, int level, const char *text);
    void (*paragraph)(struct document *document, const char *text);
    void (*list)(struct document *document, const struct strings *items);
    void (*code)(struct document *document, const struct strings *lines);
    void (*grid)(struct document *document, const struct grid *grid);
};

extern const struct document_format document_terminal, document_html, document_markdown;

/*
 * If `format` is &document_html, a caller may also write its own markup to `out`, escaping text
 * with html_write_text().
 */
struct document {
    const struct document_format *format;
    FILE *out;
    bool started; /* the next block needs a blank line before it */
};

/* Level 1 is the title, 2 a suite, and 3 a part of a suite. */
__attribute__((format(printf, 3, 4))) void document_heading(struct document *document, int level,
                                                            const char *format, ...);
__attribute__((format(printf, 2, 3))) void document_paragraph(struct document *document,
                                                              const char *format, ...);
/* A paragraph of text that a user wrote over several lines. Its line breaks become spaces. */
void document_prose(struct document *document, const char *lead, const char *text);
/* These three write nothing if there is nothing to show. A code block keeps its whitespace. */
void document_list(struct document *document, const struct strings *items);
void document_code(struct document *document, const struct strings *lines);
void document_grid(struct document *document, const struct grid *grid);

/* The number of lines that `write` would print to a terminal. */
size_t terminal_line_count(void (*write)(const void *context, struct document *document),
                           const void *context);

void html_write_text(FILE *out, const char *text);
void markdown_write_text(FILE *out, const char *text);
