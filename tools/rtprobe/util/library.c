/* Libraries that only some commands need are loaded on demand, so that the others start fast. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "common/alloc.h"
#include "util/libarchive.h"
#include "util/libdw.h"
#include "util/libnl.h"
#include "util/libsystemd.h"
#include "util/libtraceevent.h"
#include "util/libyaml.h"
#if WITH_ENGINES
#include "util/libcurl.h"
#include "util/libmd.h"
#include "util/libnghttp2.h"
#endif

struct library {
    const char *soname, *package, *prefix;
    const char *const *names; /* the function names, without the prefix */
    size_t count;
    void *pointers; /* a struct of function pointers, in the order of `names` */
    bool loaded;
};

/* The library is never unloaded. */
static int fill(struct library *library, struct error *err)
{
    void *handle = dlopen(library->soname, RTLD_NOW | RTLD_NODELETE);

    if (!handle)
        return error_set(err, ELIBACC, "%s; install the package %s", dlerror(), library->package);
    for (size_t i = 0; i < library->count; i++) {
        AUTO_FREE char *name = xasprintf("%s%s", library->prefix, library->names[i]);
        void *address = dlsym(handle, name);

        if (!address)
            return error_set(err, ELIBACC, "%s lacks %s; upgrade the package %s", library->soname,
                             name, library->package);
        memcpy((char *)library->pointers + i * sizeof(address), &address, sizeof(address));
    }
    library->loaded = true;
    return 0;
}

static int load(struct library *library, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    int r = library->loaded ? 0 : fill(library, err);
    pthread_mutex_unlock(&lock);
    return r;
}

#define NAME(name) #name,
#define LIBRARY(table, FUNCTIONS, prefix, soname, package)                                         \
    struct table table;                                                                            \
    int table##_load(struct error *err)                                                            \
    {                                                                                              \
        static const char *const names[] = {FUNCTIONS(NAME)};                                      \
        static struct library library = {soname, package,           prefix,                        \
                                         names,  ARRAY_SIZE(names), &(table)};                     \
        return load(&library, err);                                                                \
    }

LIBRARY(libarchive, LIBARCHIVE_FUNCTIONS, "archive_", "libarchive.so.13", "libarchive13")
LIBRARY(libdw, LIBDW_FUNCTIONS, "", "libdw.so.1", "libdw1")
LIBRARY(libnl, LIBNL_FUNCTIONS, "", "libnl-route-3.so.200", "libnl-route-3-200")
LIBRARY(libsystemd, LIBSYSTEMD_FUNCTIONS, "sd_bus_", "libsystemd.so.0", "libsystemd0")
LIBRARY(libtraceevent, LIBTRACEEVENT_FUNCTIONS, "", "libtraceevent.so.1", "libtraceevent1")
LIBRARY(libyaml, LIBYAML_FUNCTIONS, "yaml_", "libyaml-0.so.2", "libyaml-0-2")
#if WITH_ENGINES
LIBRARY(libcurl, LIBCURL_FUNCTIONS, "curl_", "libcurl.so.4", "libcurl4")
LIBRARY(libmd, LIBMD_FUNCTIONS, "", "libmd.so.0", "libmd0")
LIBRARY(libnghttp2, LIBNGHTTP2_FUNCTIONS, "nghttp2_", "libnghttp2.so.14", "libnghttp2-14")
#endif
