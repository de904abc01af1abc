#include "cmd/command.h"

#include <stdio.h>
#include <string.h>

#include "util/message.h"
#include "util/text.h"

const struct option_def json_only_options[] = {
    {"json", OPTION_FLAG, 0, NULL, "Print only JSON on stdout"},
    {0},
};

enum exit_code command_fail(enum exit_code code, const struct error *err)
{
    message("%s", err->message);
    return code;
}

enum exit_code command_usage_error(const struct command *command, const struct error *err)
{
    message("%s (see rtprobe %s --help)", err->message, command->name);
    return EXIT_USAGE;
}

json_object *command_new_answer(const struct command *command)
{
    json_object *answer = json_object_new_object();
    AUTO_FREE char *format = xasprintf("rtprobe-%s", command->name);

    json_set_text(answer, "format", format);
    json_set_int(answer, "version", 1);
    return answer;
}

void command_print_indented(json_object *value)
{
    puts(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                   JSON_C_TO_STRING_NOSLASHESCAPE));
}

void command_print_table(struct document *document, json_object *rows,
                         const struct json_column *columns)
{
    AUTO_GRID struct grid grid = {0};

    for (const struct json_column *column = columns; column->key; column++)
        grid_column(&grid, column->title ?: column->key, ALIGN_LEFT);
    json_array_foreach (rows, row) {
        grid_row(&grid);
        for (const struct json_column *column = columns; column->key; column++)
            grid_cell(&grid, "%s", json_get_text(row, column->key));
    }
    document_grid(document, &grid);
}

/*
 * `argument` is "--name" or "--name=value". If there is no such flag, the returned `defs` is NULL.
 */
static struct option_group find_flag(const char *argument, const struct option_group *groups,
                                     size_t group_count)
{
    AUTO_FREE char *flag = xstrndup(argument, strcspn(argument, "="));

    for (size_t i = 0; text_starts_with(flag, "--") && i < group_count; i++) {
        const struct option_def *def = option_find(groups[i].defs, flag + 2);
        if (def)
            return (struct option_group){def, groups[i].values};
    }
    return (struct option_group){0};
}

static int refuse_flag(const char *flag, const struct option_group *groups, size_t group_count,
                       struct error *err)
{
    AUTO_STRINGS struct strings known = {0};

    if (strcmp(flag, "--help") == 0)
        return error_set(err, EINVAL, "--help takes no value");
    for (size_t i = 0; i < group_count; i++)
        for (const struct option_def *def = groups[i].defs; def && def->name; def++)
            strings_addf(&known, "--%s", def->name);
    strings_add(&known, "--help");
    return text_unknown("flag", flag, &known, err);
}

/*
 * We avoid getopt_long(): it accepts abbreviations, so adding a flag could break existing command
 * lines.
 */
int command_parse_flags(const struct strings *arguments, const struct option_group *groups,
                        size_t group_count, struct strings *operands, struct error *err)
{
    for (size_t i = 1; i < arguments->count; i++) {
        const char *argument = arguments->items[i];

        if (strcmp(argument, "--") == 0) {
            strings_add_all(operands, strings_argv(arguments) + i + 1);
            break;
        }
        if (argument[0] != '-' || argument[1] == '\0') {
            strings_add(operands, argument);
            continue;
        }

        const char *equals = strchr(argument, '=');
        AUTO_FREE char *flag = xstrndup(argument, strcspn(argument, "="));
        const struct option_group found = find_flag(flag, groups, group_count);
        if (!found.defs)
            return refuse_flag(flag, groups, group_count, err);
        const char *value = equals                            ? equals + 1
                            : found.defs->type == OPTION_FLAG ? "true"
                                                              : arguments->items[++i];
        /* With an empty $DIR, "--output $DIR --json" must not save in a directory named --json. */
        if (!value || (!equals && find_flag(value, groups, group_count).defs))
            return error_set(err, EINVAL, "%s needs a value (%s)", flag, found.defs->placeholder);
        if (option_set(found.defs, found.values, value, err) < 0)
            return error_wrap(err, "%s", flag);
    }
    return 0;
}
