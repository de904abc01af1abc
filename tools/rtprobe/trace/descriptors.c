/* Tracks which file each descriptor refers to, by following open, dup and close calls. */
#include <fcntl.h>
#include <string.h>

#include "common/alloc.h"
#include "trace/call.h"

#define MAX_DESCRIPTORS 4096

static const char *path_of(const struct descriptors *open, uint64_t argument)
{
    uint32_t fd = (uint32_t)argument;

    return fd < open->count ? open->paths[fd] : NULL;
}

static void set_path(struct descriptors *open, uint32_t fd, const char *path)
{
    while (path && fd < MAX_DESCRIPTORS && open->count <= fd)
        *ARRAY_APPEND(open->paths, open->count) = NULL;
    if (fd < open->count)
        open->paths[fd] = path;
}

static bool named(const struct call *call, const char *name)
{
    return strcmp(call->name, name) == 0;
}

void call_resolve(struct call *call, const char *path, const struct descriptors *open,
                  struct names *names)
{
    const char *first = call->rule.traits & CALL_ON_FD ? path_of(open, call->args[0]) : NULL;

    if (named(call, "sendfile")) {
        call->path = path_of(open, call->args[1]);
        call->target = first;
    } else if (named(call, "copy_file_range") || named(call, "splice")) {
        call->path = first;
        call->target = path_of(open, call->args[2]);
    } else if (named(call, "memfd_create")) {
        call->path = names_internf(names, "memfd%s%s", path ? ":" : "", path ? path : "");
    } else if (!path || !*path) {
        call->path = call->rule.traits & CALL_OPENS ? "" : first;
    } else if (first && *first && (*path != '/' || named(call, "openat2"))) {
        /* Runtimes pass RESOLVE_IN_ROOT to openat2, so even an absolute path is below `first`. */
        call->path = names_internf(names, "%s%s%s", strcmp(first, "/") == 0 ? "" : first,
                                   *path == '/' ? "" : "/", path);
    } else {
        call->path = path;
    }
}

void call_apply(const struct call *call, struct descriptors *open)
{
    int command = (int)call->args[1];

    if (call->result < 0)
        return;
    if (call->rule.traits & CALL_OPENS || strncmp(call->name, "dup", 3) == 0 ||
        (named(call, "fcntl") && (command == F_DUPFD || command == F_DUPFD_CLOEXEC)))
        set_path(open, (uint32_t)call->result, call->path);
    else if (named(call, "close"))
        set_path(open, (uint32_t)call->args[0], NULL);
    else if (named(call, "close_range") && !(uint32_t)call->args[2])
        for (uint32_t fd = call->args[0]; fd <= (uint32_t)call->args[1] && fd < open->count; fd++)
            set_path(open, fd, NULL);
}

struct descriptors descriptors_copy(const struct descriptors *open)
{
    struct descriptors copy = {0};

    for (uint32_t fd = 0; fd < open->count; fd++)
        set_path(&copy, fd, open->paths[fd]);
    return copy;
}
