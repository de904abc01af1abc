#include "driver/engine/runtime_name.h"

#include <string.h>

#include "util/program.h"
#include "util/text.h"

#define SHIM_PREFIX "io.containerd."
#define PROGRAM_PREFIX "containerd-shim-"

bool runtime_is_shim(const char *name)
{
    return text_starts_with(name, SHIM_PREFIX) && strchr(name + strlen(SHIM_PREFIX), '.');
}

char *runtime_likely_path(const char *name)
{
    struct error ignored;
    char *path;

    if (program_find(name, &path, &ignored) == 0)
        return path;
    return strchr(name, '/') ? xstrdup(name) : xasprintf("/usr/local/bin/%s", name);
}

char *runtime_shim_program(const char *shim)
{
    if (!runtime_is_shim(shim))
        return NULL;
    const char *version = strrchr(shim, '.');
    const char *name = (const char *)memrchr(shim, '.', (size_t)(version - shim)) + 1;
    return xasprintf(PROGRAM_PREFIX "%.*s-%s", (int)(version - name), name, version + 1);
}

char *runtime_shim_of_program(const char *program)
{
    if (!text_starts_with(program, PROGRAM_PREFIX))
        return NULL;
    const char *name = program + strlen(PROGRAM_PREFIX), *version = strrchr(name, '-');
    return version ? xasprintf(SHIM_PREFIX "%.*s.%s", (int)(version - name), name, version + 1)
                   : NULL;
}

char *runtime_shim_for(const char *name)
{
    const struct known_runtime *known = known_runtime_named(name);

    if (runtime_is_shim(name))
        return xstrdup(name);
    if (!known->shim || strcmp(name, known->name) != 0)
        return NULL;
    AUTO_FREE char *program = runtime_shim_program(known->shim);
    return program_exists(program) ? xstrdup(known->shim) : NULL;
}

int runtime_check_generic_shim(const char *name, struct error *err)
{
    const char *why = known_runtime_named(name)->needs_shim_why;

    return why ? error_set(err, EINVAL, "%s", why) : 0;
}

int runtime_check_conmon(const char *name, struct error *err)
{
    const char *why = known_runtime_named(name)->no_conmon_why;

    return why ? error_set(err, EINVAL, "%s", why) : 0;
}
