/* The commands of rtprobe: how each is described, and the parts that they share. */
#pragma once

#include <stdio.h>

#include "plan/plan.h"
#include "report/document.h"
#include "util/exit_code.h"
#include "util/json.h"

/* A parsed command line. */
struct invocation {
    const struct command *command;
    struct strings arguments; /* as typed, starting with the command's name */
    struct strings operands;  /* the arguments that are not flags */
    void *options;            /* the struct that the command's option table describes */
    /* Filled from the flags if the command has `suite` or `takes_plan_options`. */
    struct plan plan;
};

struct command {
    const char *name;
    const char *summary;
    const char *operands;              /* for the usage line, such as "[PID]..."; NULL for none */
    size_t min_operands, max_operands; /* a maximum of 0 means no limit */
    const char *needs;    /* completes "NAME needs ..." when there are too few operands */
    const char *examples; /* each line ends with a newline */
    const struct option_def *options;
    size_t options_size;
    bool takes_plan_options;
    const struct suite *suite; /* if set, the command runs this suite, whose options become flags */
    enum exit_code (*run)(struct invocation *invocation);
};

extern const struct command *const commands[]; /* ends with NULL */

/* The option table of a command whose only flag is --json. Its options struct is one bool. */
extern const struct option_def json_only_options[];

/*
 * Parses `arguments`. Stores each flag's value in the struct of its option group, and adds the
 * other arguments to `operands`.
 */
int command_parse_flags(const struct strings *arguments, const struct option_group *groups,
                        size_t group_count, struct strings *operands, struct error *err);

/* Prints the error and returns `code`. */
enum exit_code command_fail(enum exit_code code, const struct error *err);
/* Prints an error in the command line, with a pointer to --help, and returns EXIT_USAGE. */
enum exit_code command_usage_error(const struct command *command, const struct error *err);

/* Starts the --json output: {"format": "rtprobe-NAME", "version": 1}. The caller frees it. */
json_object *command_new_answer(const struct command *command);
/* Prints indented JSON, for output that people read, such as a schema or a manifest. */
void command_print_indented(json_object *value);

struct json_column {
    const char *key;
    const char *title; /* NULL: use the key */
};

/* Prints an array of JSON objects with string values as a table. A zeroed row ends `columns`. */
void command_print_table(struct document *document, json_object *rows,
                         const struct json_column *columns);

void help_print_commands(FILE *out);
void help_print_command(const struct command *command, FILE *out);
