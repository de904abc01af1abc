/* Finds the command, parses its flags and runs it. */
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cmd/command.h"
#include "run/plan_check.h"
#include "util/message.h"
#include "util/stop.h"
#include "util/text.h"

static int find_command(const char *name, const struct command **command, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};

    if (name[0] == '-')
        return error_set(err, EINVAL, "the command comes before \"%.100s\" (see rtprobe --help)",
                         name);
    for (const struct command *const *row = commands; *row; row++) {
        if (strcmp((*row)->name, name) == 0) {
            *command = *row;
            return 0;
        }
        strings_add(&names, (*row)->name);
    }
    return text_unknown("command", name, &names, err);
}

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool asks_for_help(char **arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (is_help(*arguments))
            return true;
    return false;
}

static int take_operands(struct invocation *invocation, struct cell *cell, struct error *err)
{
    const struct command *command = invocation->command;
    const struct strings *operands = &invocation->operands;

    if (operands->count < command->min_operands)
        return error_set(err, EINVAL, "%s needs %s", command->name, command->needs);
    if (operands->count > command->max_operands && (command->max_operands || !command->operands))
        return error_set(err, EINVAL, "unexpected argument \"%.100s\"",
                         operands->items[command->max_operands]);
    for (size_t i = 0; cell && cell->suite->operand_option && i < operands->count; i++) {
        const struct option_def *def =
            option_find(cell->suite->options, cell->suite->operand_option);
        if (option_set(def, cell->options, operands->items[i], err) < 0)
            return error_code(err);
    }
    return 0;
}

static void limit_file_waits(const struct option_group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct option_def *def = option_find(groups[i].defs, "timeout");

        if (def)
            stop_limit_file_waits((const void *)((const char *)groups[i].values + def->offset));
    }
}

static int parse(struct invocation *invocation, struct error *err)
{
    const struct command *command = invocation->command;
    struct option_group groups[3] = {{command->options, invocation->options}};
    struct cell *cell = command->suite ? plan_add_cell(&invocation->plan, command->suite) : NULL;
    size_t count = 1;

    if (cell)
        groups[count++] = (struct option_group){cell->suite->options, cell->options};
    if (cell || command->takes_plan_options)
        groups[count++] = (struct option_group){plan_options, &invocation->plan};

    options_init(command->options, invocation->options);
    if (command_parse_flags(&invocation->arguments, groups, count, &invocation->operands, err) < 0)
        return error_code(err);
    options_finish(command->options, invocation->options);
    limit_file_waits(groups, count);
    return take_operands(invocation, cell, err);
}

static enum exit_code invoke(const struct command *command, char **arguments)
{
    struct invocation invocation = {command, .options = xcalloc(1, command->options_size)};
    struct error err;

    strings_add_all(&invocation.arguments, (const char *const *)arguments);
    plan_init(&invocation.plan);
    enum exit_code code = parse(&invocation, &err) < 0 ? command_usage_error(command, &err)
                                                       : command->run(&invocation);

    stop_limit_file_waits(NULL);
    plan_clear(&invocation.plan);
    options_clear(command->options, invocation.options);
    free(invocation.options);
    strings_clear(&invocation.operands);
    strings_clear(&invocation.arguments);
    return code;
}

static enum exit_code dispatch(char **arguments)
{
    const struct command *command = NULL;
    struct error err;

    if (!arguments[0]) {
        help_print_commands(stderr);
        return EXIT_USAGE;
    }
    bool helping = is_help(arguments[0]) || strcmp(arguments[0], "help") == 0;
    const char *name = strcmp(arguments[0], "--version") == 0 ? "version" : arguments[helping];
    if (!name || is_help(name) || strcmp(name, "help") == 0) {
        help_print_commands(stdout);
        return EXIT_CLEAN;
    }
    if (find_command(name, &command, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (helping || asks_for_help(arguments)) {
        help_print_command(command, stdout);
        return EXIT_CLEAN;
    }
    return invoke(command, arguments);
}

int main(int argc, char **argv)
{
    /* If descriptor 0, 1 or 2 is closed, the next file opened would take its number. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return EXIT_UNKNOWN;
    setlocale(LC_CTYPE, "");
    stop_prepare();

    enum exit_code code = dispatch(argv + (argc > 0));
    errno = 0; /* the error may be from an earlier flush, whose errno is lost */
    /* NFS may report a full disk only when a descriptor is closed. */
    if (fflush(stdout) != 0 || ferror(stdout) ||
        close(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0) {
        message("cannot write to stdout%s%s", errno ? ": " : "", errno ? strerror(errno) : "");
        return code == EXIT_CLEAN ? EXIT_UNKNOWN : code;
    }
    return code;
}
