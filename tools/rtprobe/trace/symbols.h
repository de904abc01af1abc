/* The names of the kernel's functions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct symbols {
    char *text;
    struct symbol *sorted;
    size_t count; /* 0 if the kernel hides its addresses */
};

/* Takes over `text`, which is as in /proc/kallsyms. */
void symbols_parse(struct symbols *symbols, char *text);
/* The function that holds the address, without a suffix such as ".isra.0"; or NULL. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);
void symbols_clear(struct symbols *symbols);
