/*
 * Writes a set of files into a hidden staging directory, and moves them into place only once all
 * are complete.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "common/alloc.h"
#include "common/error.h"
#include "host/journal.h"

struct output_dir {
    char *path;
    char *staging;
    struct journal journal; /* so that `staging` is removed even if we are killed */
    struct strings names;   /* the files that are complete, in order */
    struct open_file *open_files;
    struct error
        omission; /* set by the caller: why a file that the rest can do without is missing */
};

int output_dir_begin(struct output_dir *dir, const char *path, struct error *err);

/* Creates `name`, which may include subdirectories. output_dir_close() reports failed writes. */
int output_dir_create(struct output_dir *dir, const char *name, FILE **out, struct error *err);
int output_dir_close(struct output_dir *dir, FILE *out, struct error *err);

/* The same in one step, for bytes that are at hand. */
int output_dir_add(struct output_dir *dir, const char *name, const void *bytes, size_t length,
                   struct error *err);

/*
 * Moves the files into place, in reverse order of creation. If a name is taken and `replace` is
 * false, all files go into a new subdirectory, run-N, and `path` is changed to name it. A
 * file that cannot be moved does not hold back the others. Nor does an `omission`, which is
 * returned as the error afterwards.
 */
int output_dir_commit(struct output_dir *dir, bool replace, struct error *err);

/* Removes the staging directory, with any files that were not committed. */
void output_dir_clear(struct output_dir *dir);
#define AUTO_OUTPUT_DIR __attribute__((cleanup(output_dir_clear)))
