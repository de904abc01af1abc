/* One lasting copy of each text, so that equal texts are equal pointers. */
#pragma once

struct names {
    struct lh_table *table;
};

const char *names_keep(struct names *names, const char *text);
__attribute__((format(printf, 2, 3))) const char *names_keepf(struct names *names,
                                                              const char *format, ...);
void names_clear(struct names *names);
