/* One executable or shared library: its functions by address, and how to unwind through them. */
#pragma once

#include "symbols/go_table.h"
#include "util/libdw.h"

struct function {
    char *name; /* with no symbol, the file's name and the function's offset: "crun+0x1a40" */
    const struct binary *binary;
    bool has_symbol;
    bool is_standard; /* part of a language's standard library or runtime */
};

struct binary {
    char *path;
    char *build_id;  /* in hexadecimal; NULL if it has none */
    bool is_library; /* judged by its name */
    struct go_table go;
    Dwarf_CFI *cfi; /* the rules for unwinding; NULL if it has none */

    /* Private. */
    Dwfl *dwfl;
    Dwfl_Module *module;
    struct region file, unwind_index;
    struct region *segments;
    size_t segment_count;
    struct symbol *symbols; /* sorted by address */
    size_t symbol_count;
    bool is_loaded;
    struct lh_table *functions; /* start address -> struct function */
};

/*
 * Takes ownership of `fd`. `path` names the file in reports, and leads to a separate debug file.
 * Returns NULL if it is no ELF file. Call libdw_load() first.
 */
struct binary *binary_open(int fd, const char *path);
void binary_close(struct binary *binary);

/* Reads the symbols, which can take some tens of milliseconds. The functions below need that. */
void binary_load(struct binary *binary);

/* Converts an offset in the file to the address that the symbols and the CFI use. */
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);

/* Never NULL. The function belongs to the binary. */
const struct function *binary_function_at(struct binary *binary, uint64_t address);
