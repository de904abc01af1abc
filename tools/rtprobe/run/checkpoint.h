/*
 * The file in which a run saves the results of its finished cells (the steps of its plan). A lock
 * keeps a second run from using the file.
 */
#pragma once

#include "result/result.h"

struct checkpoint {
    char *path; /* NULL if none is open */
    int fd;
    bool holds_cells;
    bool has_failed; /* at least one save has failed */
};

/* Creates and locks the file. Returns -EBUSY if another run holds the lock. */
int checkpoint_open(struct checkpoint *checkpoint, const char *path, struct error *err);

/* Atomically replaces the file with `result`, marked as "interrupted". */
int checkpoint_save(struct checkpoint *checkpoint, struct result *result, struct error *err);

/* Unlocks the file, and removes it unless `keep` is set and it holds finished cells. */
void checkpoint_close(struct checkpoint *checkpoint, bool keep);
