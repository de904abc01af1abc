/*
 * Reads the function table that every Go program carries for its own stack traces (.gopclntab).
 * Stripping a program leaves this table in place. Only the 64-bit format of Go 1.18 and later is
 * read.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A part of a file, and the address at which the program sees it. */
struct region {
    const unsigned char *bytes;
    size_t size;
    uint64_t address;
};

struct go_table {
    struct region data;      /* from the table's header on; borrowed */
    uint64_t function_count; /* 0 if there is no table */
    uint64_t text_address;   /* the table's offsets of code count from here */
    uint64_t names_offset, values_offset, functions_offset;
};

struct go_function {
    uint64_t begin, end;
    const char *name; /* points into the table */
    bool has_frame;   /* at the address asked for, the function has moved the stack pointer */
};

/*
 * Searches `region` for the table, since a position-independent program may have no section for it.
 * `variables` is the program's initialised data, which since Go 1.26 is the only place that gives
 * the address of the code.
 */
bool go_table_find(struct region region, struct region variables, struct go_table *table);

bool go_table_look_up(const struct go_table *table, uint64_t address, struct go_function *function);
