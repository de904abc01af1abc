#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares a basename() of its own */
#include <libiberty/demangle.h>

char *demangle(const char *symbol)
{
    /* Rust's older names are also valid C++ names, so Rust goes first. */
    return rust_demangle(symbol, DMGL_NO_OPTS) ?: cplus_demangle_v3(symbol, DMGL_NO_OPTS);
}
