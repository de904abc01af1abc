#include "trace/names.h"

#include <json-c/linkhash.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/alloc.h"

static void free_entry(struct lh_entry *entry)
{
    free(lh_entry_k(entry));
}

const char *names_intern(struct names *names, const char *text)
{
    void *kept;

    if (!names->table && !(names->table = lh_kchar_table_new(1024, free_entry)))
        abort();
    if (lh_table_lookup_ex(names->table, text, &kept))
        return kept;
    kept = xstrdup(text);
    if (lh_table_insert(names->table, kept, kept) < 0)
        abort();
    return kept;
}

const char *names_internf(struct names *names, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return names_intern(names, text);
}

void names_clear(struct names *names)
{
    if (names->table)
        lh_table_free(names->table);
    names->table = NULL;
}
