#include "symbols/symbol_name.h"

#include <string.h>

#include "symbols/demangle.h"
#include "util/text.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (text_starts_with(text, *prefixes))
            return true;
    return false;
}

char *symbol_demangle(const char *symbol)
{
    static const char *const suffixes[] = {"@",      ".isra.", ".part.",     ".constprop.",
                                           ".llvm.", ".cold",  ".lto_priv.", NULL};
    size_t length = 0;

    while (symbol[length] && !starts_with_any(symbol + length, suffixes))
        length++;

    AUTO_FREE char *plain = xstrndup(symbol, length);
    return demangle(plain) ?: xstrdup(plain);
}

const char *symbol_without_path(const char *name)
{
    const char *slash = memrchr(name, '/', strcspn(name, "([< "));

    return slash ? slash + 1 : name;
}

bool symbol_is_offset(const char *name)
{
    return strstr(name, "+0x") != NULL;
}

bool go_function_is_standard(const char *name)
{
    static const char directories[] =
        " archive bufio bytes cmp compress container context crypto database debug embed encoding "
        "errors expvar flag fmt go hash html image index internal io iter log maps math mime net "
        "os "
        "path plugin reflect regexp runtime slices sort strconv strings sync syscall text time "
        "type "
        "unicode unique vendor weak ";
    size_t length = strcspn(name, "./:");
    AUTO_FREE char *word = xasprintf(" %.*s ", (int)length, name);
    /* "go.example.org/a.F" begins like the package "go". */
    bool is_domain = name[length] == '.' && symbol_without_path(name) != name;

    /* Some of the runtime's assembly is in no package. */
    return !name[length] || (!is_domain && strstr(directories, word));
}

bool rust_function_is_standard(const char *name)
{
    static const char *const crates[] = {
        "core::", "alloc::", "std::", "hashbrown::", "__rust", "T as ", NULL};

    return starts_with_any(name + strspn(name, "<&"), crates);
}

bool library_is_standard(const char *file_name)
{
    static const char *const names[] = {"libc.so",     "libc-2.",      "ld-linux", "ld-musl",
                                        "ld-2.",       "libm.so",      "libdl",    "libpthread",
                                        "libgcc_s.so", "libstdc++.so", "[vdso]",   NULL};

    return starts_with_any(file_name, names);
}
