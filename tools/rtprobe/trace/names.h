/* Interned strings: the table keeps one copy of each, so equal strings have equal pointers. */
#pragma once

struct names {
    struct lh_table *table;
};

/* Both return the table's copy, which is valid until names_clear(). */
const char *names_intern(struct names *names, const char *text);
__attribute__((format(printf, 2, 3))) const char *names_internf(struct names *names,
                                                                const char *format, ...);
void names_clear(struct names *names);
