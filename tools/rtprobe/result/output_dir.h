/* Files are written in a hidden directory, and moved into their places once all are whole. */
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
    struct strings names;   /* in the order of their making */
};

int output_dir_begin(struct output_dir *dir, const char *path, struct error *err);

/* Opens `name`, such as "workers/1.csv". dir_close() reports any write that failed. */
int output_dir_create(struct output_dir *dir, const char *name, FILE **out, struct error *err);
int output_dir_close(struct output_dir *dir, FILE *out, struct error *err);

/* Takes in a file that another program made under `staging`. False if there is none. */
bool output_dir_adopt(struct output_dir *dir, const char *name);

/*
 * The file that was made first appears last. If a name is taken and `replace` is false, all go
 * into a new directory inside, which `path` then names.
 */
int output_dir_commit(struct output_dir *dir, bool replace, struct error *err);

/* Removes whatever was not committed. */
void output_dir_clear(struct output_dir *dir);
#define AUTO_OUTPUT_DIR __attribute__((cleanup(output_dir_clear)))
