/* One row of `rtprobe --help`. */
#pragma once

#include "plan/plan.h"
#include "util/exit_code.h"
#include "util/json.h"

struct invocation {
    const struct command *command;
    struct strings arguments; /* all of them, from the command's name on */
    struct strings operands;
    void *options;    /* the command's own struct */
    struct plan plan; /* filled if the command has a suite or `takes_plan_options` */
};

struct command {
    const char *name;
    const char *summary;
    const char *operands;                 /* "[CONTAINER|PID]..."; NULL if it takes none */
    size_t least_operands, most_operands; /* a most of 0 is no limit */
    const char *needs;                    /* what is missing with too few: "a plan file" */
    const char *examples;                 /* lines, each ending with a newline */
    const struct option_def *options;
    size_t options_size;
    bool takes_plan_options;
    const struct suite *suite; /* its options are flags too, and the plan has it as its one cell */
    enum exit_code (*run)(struct invocation *invocation);
};

extern const struct command *const commands[]; /* ends with NULL */

/* Reports the error and returns `code`. */
enum exit_code command_fail(enum exit_code code, const struct error *err);

/* Reports a fault in the command line, and points to the command's help. */
enum exit_code command_misuse(const struct command *command, const struct error *err);

/* The start of what --json prints: {"format": "rtprobe-NAME", "version": 1}. The caller frees it.
 */
json_object *command_new_answer(const struct command *command);
/* For JSON that people read and keep, such as a schema or a manifest. */
void command_print_indented(json_object *value);

/* Reads the flags of `invocation->arguments` into the groups, and the rest into `operands`. */
int command_parse_flags(const struct strings *arguments, const struct option_group *groups,
                        size_t group_count, struct strings *operands, struct error *err);
