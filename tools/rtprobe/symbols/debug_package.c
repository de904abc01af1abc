#include "symbols/debug_package.h"

#include <string.h>

#include "util/program.h"
#include "util/quantity.h"
#include "util/text.h"

#define QUERY_TIMEOUT_NS (5 * NS_PER_S)

/* Each command prints the owner's name first. */
static const struct {
    const char *command[5];
    const char *suffix;
} package_managers[] = {
    {{"dpkg-query", "--search"}, "-dbgsym"},
    {{"rpm", "--queryformat", "%{NAME}\n", "-qf"}, "-debuginfo"},
};

/* Returns NULL if the command is missing, or knows no owner. */
static char *ask_for_owner(const char *const *command, const char *path)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_FREE char *output = NULL;
    struct error ignored;

    if (!program_exists(command[0]))
        return NULL;
    strings_add_all(&argv, command);
    strings_add(&argv, path);
    if (program_run(&(struct program){strings_argv(&argv), .timeout_ns = QUERY_TIMEOUT_NS,
                                      .stoppable = true},
                    &output, &ignored) < 0)
        return NULL;

    /* dpkg lists any diversions of the file before its owner. */
    const char *line = output;
    while (text_starts_with(line, "diversion ") || text_starts_with(line, "local diversion "))
        line = strchr(line, '\n') ? strchr(line, '\n') + 1 : "";
    return *line ? xstrndup(line, strcspn(line, ":,\n")) : NULL;
}

char *debug_package_for(const char *path)
{
    for (size_t i = 0; *path == '/' && i < ARRAY_SIZE(package_managers); i++) {
        AUTO_FREE char *owner = ask_for_owner(package_managers[i].command, path);

        /* /lib is a link to /usr/lib, and a package may list its files under either. */
        if (!owner && text_starts_with(path, "/usr/"))
            owner = ask_for_owner(package_managers[i].command, path + strlen("/usr"));
        if (owner)
            return xasprintf("%s%s", owner,
                             strcmp(owner, "libc6") == 0 ? "-dbg" : package_managers[i].suffix);
    }
    return NULL;
}
