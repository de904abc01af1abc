/* Tables and trees of processes and namespaces, drawn by libsmartcols. */
#pragma once

#include <inttypes.h>
#include <libsmartcols/libsmartcols.h>

#include "util/text.h"
#include "util/utf8_locale.h"

struct listing_column {
    const char *title;
    int flags;
};

static inline struct libscols_table *listing_new(const struct listing_column *columns, size_t count,
                                                 FILE *out)
{
    struct libscols_table *listing = scols_new_table();

    scols_table_set_stream(listing, out);
    /* Otherwise libsmartcols drops the columns that do not fit a narrow terminal. */
    scols_table_set_termforce(listing, SCOLS_TERMFORCE_NEVER);
    scols_table_enable_noencoding(listing, 1); /* listing_set_text() escapes the text */
    for (size_t i = 0; i < count; i++)
        scols_table_new_column(listing, columns[i].title, 0, columns[i].flags);
    return listing;
}

static inline void listing_set_text(struct libscols_line *row, size_t column, const char *text)
{
    scols_line_refer_data(row, column, text_printable(text));
}

/* Shows 0 as "-". The caller frees the text. */
static inline char *listing_number(uint64_t number)
{
    char text[24], *start = text + sizeof(text) - 1;

    /* A list can have thousands of numbers, and printf() would show in a profile. */
    for (*start = '\0'; number; number /= 10)
        *--start = (char)('0' + number % 10);
    return xstrdup(*start ? start : "-");
}

static inline void listing_set_number(struct libscols_line *row, size_t column, uint64_t number)
{
    scols_line_refer_data(row, column, listing_number(number));
}

static inline void listing_finish(struct libscols_table *listing)
{
    scols_table_set_default_symbols(listing); /* a tree's lines follow the user's locale */

    locale_t before = utf8_locale_enter();
    scols_print_table(listing);
    utf8_locale_leave(before);
    scols_unref_table(listing);
}
