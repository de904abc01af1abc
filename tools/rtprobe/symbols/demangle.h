/* libiberty's demanglers. They have a file of their own, as its header clashes with ours. */
#pragma once

/* Returns NULL if `symbol` is no mangled name of Rust or C++. The caller frees the result. */
char *demangle(const char *symbol);
