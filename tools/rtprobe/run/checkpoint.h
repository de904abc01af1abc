/* The file in which a plan keeps what it has measured so far. It is locked while the run lives. */
#pragma once

#include "result/result.h"

struct checkpoint {
    char *path; /* NULL if none is open */
    int fd;
    bool holds_cells;
};

/* -EBUSY if another run has it. */
int checkpoint_open(struct checkpoint *checkpoint, const char *path, struct error *err);

/* Replaces the file, whole or not at all, with a result that says "interrupted". */
int checkpoint_save(struct checkpoint *checkpoint, struct result *result, struct error *err);

/* Removes the file unless it holds cells that are needed still. */
void checkpoint_close(struct checkpoint *checkpoint, bool needed);
