/* Prints --help from the command and option tables. */
#include <string.h>

#include "cmd/command.h"
#include "suite/suite.h"

#define HELP_COLUMN 27
#define LINE_WIDTH 100

void help_print_commands(FILE *out)
{
    fputs("Usage: rtprobe COMMAND [FLAG]...\n\n"
          "How fast is a container runtime, why, and is a container really confined?\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *row = commands; *row; row++)
        fprintf(out, "  %-10s %s\n", (*row)->name, (*row)->summary);
    fputs("\nExamples:\n"
          "  rtprobe lifecycle --runtime crun --runtime runc\n"
          "  rtprobe doctor\n"
          "  rtprobe lifecycle --help\n\n"
          "Durations are in seconds and sizes in bytes, unless they have a unit: 500ms, 4G.\n\n"
          "Exit codes: 0 done and clean; 1 a finding or a regression; 2 bad usage or input;\n"
          "3 could not measure or could not tell.\n",
          out);
}

static void print_wrapped(const char *text, int column, FILE *out)
{
    while (*(text += strspn(text, " "))) {
        int length = (int)strcspn(text, " ");

        if (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH)
            column = fprintf(out, "\n%*s", HELP_COLUMN, "") - 1;
        column += fprintf(out, " %.*s", length, text);
        text += length;
    }
    fputc('\n', out);
}

static void print_option(const struct option_def *def, FILE *out)
{
    AUTO_STRINGS struct strings choices = {0};
    int column =
        fprintf(out, "  --%s%s%s", def->name, def->placeholder ? " " : "", def->placeholder ?: "");

    strings_add_all(&choices, def->choices);
    AUTO_FREE char *listed = strings_join(&choices, ", ");
    AUTO_FREE char *text = xasprintf("%s%s%s%s%s%s", def->help, *listed ? ". Choices: " : "",
                                     listed, def->fallback ? " (default: " : "",
                                     def->fallback ?: "", def->fallback ? ")" : "");
    if (column > HELP_COLUMN)
        fprintf(out, "\n%*s", HELP_COLUMN, "");
    else
        fprintf(out, "%*s", HELP_COLUMN - column, "");
    print_wrapped(text, HELP_COLUMN, out);
}

static void print_options(const char *title, const struct option_def *defs, FILE *out)
{
    if (defs && defs->name && title)
        fprintf(out, "\n%s:\n", title);
    for (; defs && defs->name; defs++)
        print_option(defs, out);
}

void help_print_command(const struct command *command, FILE *out)
{
    fprintf(out, "Usage: rtprobe %s [FLAG]...%s%s\n\n%s\n", command->name,
            command->operands ? " " : "", command->operands ? command->operands : "",
            command->summary);
    print_options("Flags", command->options, out);
    if (command->suite)
        print_options(command->options ? NULL : "Flags", command->suite->options, out);
    if (command->suite || command->takes_plan_options)
        print_options("Flags of every measuring command", plan_options, out);

    fputs("\nExamples:\n", out);
    for (const char *at = command->examples; *at; at++)
        fprintf(out, "%s%c", at == command->examples || at[-1] == '\n' ? "  " : "", *at);
}
