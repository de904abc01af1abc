/* What the name of a function or a library says about it. */
#pragma once

#include <stdbool.h>

/*
 * Returns the name as the source spells it: demangled, and without the suffixes that compilers and
 * linkers add, such as ".isra.0". The caller frees it.
 */
char *symbol_demangle(const char *symbol);

/* Returns a Go function's name without the directories of its package; any other name unchanged. */
const char *symbol_without_path(const char *name);

/* Whether the name is only a file and an offset, which stands for a function without a symbol. */
bool symbol_is_offset(const char *name);

/* Each tells whether code belongs to a language's standard library or runtime. */
bool go_function_is_standard(const char *name);
bool rust_function_is_standard(const char *name);
bool library_is_standard(const char *file_name);
