#include "symbols/kernel_symbols.h"

#include <string.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/libtraceevent.h"

#define KALLSYMS_LIMIT ((size_t)256 << 20)

struct kernel_symbols {
    char *text;
    struct tep_handle *table;
};

struct kernel_symbols *kernel_symbols_read(void)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));
    struct error ignored;

    /* With kernel.kptr_restrict, every address reads as 0. */
    if (file_read("/proc/kallsyms", KALLSYMS_LIMIT, &symbols->text, NULL, &ignored) < 0 ||
        strstr(symbols->text, "0000000000000000 T _stext") ||
        !(symbols->table = libtraceevent.tep_alloc())) {
        kernel_symbols_free(symbols);
        return NULL;
    }
    libtraceevent.tep_parse_kallsyms(symbols->table, symbols->text);
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->table)
        libtraceevent.tep_free(symbols->table);
    free(symbols->text);
    free(symbols);
}

const char *kernel_function_at(const struct kernel_symbols *symbols, uint64_t address, int *length)
{
    const char *name = symbols ? libtraceevent.tep_find_function(symbols->table, address) : NULL;

    *length = name ? (int)strcspn(name, ".") : 0;
    return name;
}

uint64_t kernel_function_address(const struct kernel_symbols *symbols, const char *name)
{
    AUTO_FREE char *line_end = xasprintf(" %s\n", name);
    const char *line = symbols ? strstr(symbols->text, line_end) : NULL;

    while (line && line > symbols->text && line[-1] != '\n')
        line--;
    return line ? strtoull(line, NULL, 16) : 0;
}
