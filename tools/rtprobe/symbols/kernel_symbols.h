/* The kernel's functions, from /proc/kallsyms. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct kernel_symbols;

/* Returns NULL if the addresses are hidden. Call libtraceevent_load() first. */
struct kernel_symbols *kernel_symbols_read(void);
void kernel_symbols_free(struct kernel_symbols *symbols);

/*
 * Returns the function that has `address`, or NULL. `symbols` may be NULL. The first `length` bytes
 * are the name without a compiler's suffix, such as ".isra.0".
 */
const char *kernel_function_at(const struct kernel_symbols *symbols, uint64_t address, int *length);

/* Returns 0 if the kernel has no such function. `symbols` may be NULL. */
uint64_t kernel_function_address(const struct kernel_symbols *symbols, const char *name);
