/*
 * The program that a suite's containers run: rtprobe's payload, or the user's own from --bundle or
 * --image-command.
 */
#pragma once

#include "suite/session.h"

/* A suite that can run the user's program has this struct among its options. */
struct program_options {
    struct strings bundles;
    bool image_command;
    char *ending;
};

extern const char *const ending_names[];

/* The rows of the suite's option table, for a `struct program_options` at `base`. */
/* clang-format off */
#define PROGRAM_OPTION_DEFS(base) \
    {"bundle", OPTION_TEXTS, (base) + offsetof(struct program_options, bundles), "DIR", \
     "Measure this OCI bundle, which stays unchanged. Repeatable", \
     .is_path = true, .one_per_cell = true}, \
    {"image-command", OPTION_FLAG, (base) + offsetof(struct program_options, image_command), NULL, \
     "Run the image's own command, with its user, environment and directory"}, \
    {"ending", OPTION_TEXT, (base) + offsetof(struct program_options, ending), "HOW", \
     "Whether your program is left to exit, or is killed. Default: found by running it once", \
     .choices = ending_names}
/* clang-format on */

enum ending {
    ENDING_EXIT, /* it exits by itself, so `run` can be timed but `kill` cannot */
    ENDING_KILL,
    ENDING_UNKNOWN,
};

struct own_program {
    const char *bundle;
    bool image_command;
    enum ending ending;
    bool is_one_of_several;
};

static inline bool own_program_is_payload(const struct own_program *program)
{
    return !program->bundle && !program->image_command;
}

/* Returns the cell's program options, or NULL if its suite has none. */
const struct program_options *program_options_of(const struct cell *cell);

/* Checks the options, and `edits` against each program. `options` may be NULL for the payload. */
int program_options_check(const struct program_options *options, const struct run_settings *run,
                          json_object *edits, struct error *err);

/* There is always one program at least: without any of the options, it is the payload. */
size_t own_program_count(const struct program_options *options);
/* Returns an array of own_program_count() programs. The caller frees it. */
struct own_program *own_programs_new(const struct program_options *options);

/* Makes `spec` run the program. */
void own_program_select(const struct own_program *program, struct container_spec *spec);
/* Adds the param `bundle` if there are several. Takes and returns `params`, which may be NULL. */
json_object *own_program_add_params(const struct own_program *program, json_object *params);

/*
 * If the ending is unknown, finds it by running the program once on `target`. It then holds for
 * every target, so that all of them do the same work.
 */
int own_program_find_ending(struct own_program *program, struct target *target, struct error *err);

/* Why the program's ending leaves no way to time this phase, or NULL. */
const char *own_program_rules_out(const struct own_program *program, enum op op);

/* Fails with the program's last line of output, unless it has exited with 0. */
int own_program_check_exit(const struct container *container, struct error *err);
