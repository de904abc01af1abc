#include "trace/symbols.h"

#include <string.h>

#include "common/alloc.h"
#include "trace/search.h"

struct symbol {
    uint64_t address;
    const char *name;
};

static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

void symbols_parse(struct symbols *symbols, char *text)
{
    *symbols = (struct symbols){.text = text};
    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
        char *end;
        uint64_t address = strtoull(line, &end, 16);

        if (!address || end[0] != ' ' || !end[1] || !strchr("tTwW", end[1]) || end[2] != ' ')
            continue;
        char *name = end + 3;
        name[strcspn(name, ". \t")] = '\0';
        *ARRAY_APPEND(symbols->sorted, symbols->count) = (struct symbol){address, name};
    }
    if (symbols->count)
        qsort(symbols->sorted, symbols->count, sizeof(*symbols->sorted), by_address);
}

const char *symbols_find(const struct symbols *symbols, uint64_t address)
{
    const struct symbol *symbol =
        search_last_up_to(symbols->sorted, symbols->count, sizeof(*symbol), address);

    return symbol ? symbol->name : NULL;
}

void symbols_clear(struct symbols *symbols)
{
    free(symbols->text);
    free(symbols->sorted);
    *symbols = (struct symbols){0};
}
