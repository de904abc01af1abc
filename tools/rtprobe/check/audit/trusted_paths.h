/* The host's directories that it executes, loads or obeys, or in which it keeps credentials. */
#pragma once

#include <stdbool.h>

/* What the host keeps in a directory or file. */
struct trusted_use {
    const char *text; /* follows "which holds"; NULL if the host does not depend on the path */
    bool secret;      /* reading does harm too, not only writing */
};

struct trusted_path {
    const char *path;
    enum trusted_content {
        TRUSTED_PROGRAMS,
        TRUSTED_SETTINGS,
        TRUSTED_CREDENTIALS,
        TRUSTED_ENGINE_DATA,
        TRUSTED_RUNTIME_STATE,
        TRUSTED_HOMES,
    } content;
    /* How many levels below `path` count too. Deeper paths are ordinary data, such as volumes. */
    unsigned levels;
};

/* Ends with a NULL path. A directory comes before those below it. */
extern const struct trusted_path trusted_paths[];
/* The row for a runtime's state directory that is not at a default path. */
extern const struct trusted_path trusted_state_root;

/* `path` is the row's directory or is below it. `below` is the end of `path`: "" or "/a/b". */
struct trusted_use trusted_path_use(const struct trusted_path *row, const char *path,
                                    const char *below);
