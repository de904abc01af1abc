/*
 * Headings, sentences and tables, written once and shown in a terminal, a page or Markdown.
 * Whatever the strings hold stays text.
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
    bool used; /* a column with nothing in it is left out */
};

struct grid_row {
    struct strings cells;
    bool is_heading_row; /* its one cell is a title over the rows that follow */
};

/* A table of text. Zeroed, it is empty. Add the columns first. */
struct grid {
    struct grid_column *columns;
    size_t column_count;
    struct grid_row *rows;
    size_t row_count;
};

void grid_column(struct grid *grid, const char *title, enum align align);
void grid_heading_row(struct grid *grid, const char *title);
void grid_row(struct grid *grid);
/* The next cell of the last row. Cells that are never given are empty. */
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

/* Where `format` is &sheet_html, markup of one's own may go to `out`, with html_write_text(). */
struct document {
    const struct document_format *format;
    FILE *out;
    bool started;
};

/* Level 1 is the title, 2 a suite, and 3 a part of a suite. */
__attribute__((format(printf, 3, 4))) void document_heading(struct document *document, int level,
                                                            const char *format, ...);
__attribute__((format(printf, 2, 3))) void document_paragraph(struct document *document,
                                                              const char *format, ...);
/* These three write nothing if there is nothing to show. Code keeps its lines and spaces. */
void document_list(struct document *document, const struct strings *items);
void document_code(struct document *document, const struct strings *lines);
void document_grid(struct document *document, const struct grid *grid);

void html_write_text(FILE *out, const char *text);
void markdown_write_text(FILE *out, const char *text);
