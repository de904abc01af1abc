/* Maps kernel addresses to function names. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct symbols {
    char *text;
    struct symbol *sorted;
    size_t count; /* 0 if the kernel hides its addresses */
};

/* Parses `text`, which has the format of /proc/kallsyms, and takes ownership of it. */
void symbols_parse(struct symbols *symbols, char *text);
/* Returns the function that contains `address`, without a suffix such as ".isra.0", or NULL. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);
void symbols_clear(struct symbols *symbols);
