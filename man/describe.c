/*
 * Writes the manual page and the shell completions from the tables that the program itself uses.
 * Usage: describe man|bash|zsh
 */
#include <stdio.h>
#include <string.h>

#include "cmd/command.h"
#include "suite/suite.h"

#define TARGET_WORDS                                                                               \
    "builtin host runc crun youki runsc docker:runc podman:crun containerd:runc cri:runc "         \
    "crio:crun"

static void each_option(const struct command *command, bool with_common,
                        void (*write)(const struct option_def *def))
{
    bool has_common = with_common && (command->suite || command->takes_plan_options);
    const struct option_def *tables[] = {command->options,
                                         command->suite ? command->suite->options : NULL,
                                         has_common ? plan_options : NULL};

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct option_def *def = tables[i]; def && def->name; def++)
            write(def);
}

static void write_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

/* Returns the completions for the option's value, or "". The caller frees it. */
static char *value_words(const struct option_def *def)
{
    AUTO_STRINGS struct strings words = {0};

    strings_add_all(&words, def->choices);
    return strcmp(def->name, "runtime") == 0 ? xstrdup(TARGET_WORDS) : strings_join(&words, " ");
}

static void man_text(const char *text)
{
    write_escaped(text, "\\*_");
}

static void man_option(const struct option_def *def)
{
    printf("*--%s* ", def->name);
    man_text(def->placeholder ? def->placeholder : "");
    fputs("\n\t", stdout);
    man_text(def->help);
    for (const char *const *choice = def->choices; choice && *choice; choice++) {
        fputs(choice == def->choices ? ": " : ", ", stdout);
        man_text(*choice);
    }
    if (def->fallback) {
        fputs(". Default: ", stdout);
        man_text(def->fallback);
    }
    puts(".\n");
}

static void man_command(const struct command *command)
{
    printf("## rtprobe %s ", command->name);
    man_text(command->operands ? command->operands : "");
    fputs("\n\n", stdout);
    man_text(command->summary);
    printf(".%s\n\n",
           command->suite || command->takes_plan_options ? " It takes the measuring flags." : "");
    each_option(command, false, man_option);
    puts("```");
    write_escaped(command->examples, "\\");
    puts("```\n");
}

/* Copies the page's template from stdin, and fills in its two placeholder lines. */
static void write_man(void)
{
    char line[512];

    while (fgets(line, sizeof(line), stdin)) {
        if (strcmp(line, "@COMMANDS@\n") == 0)
            for (const struct command *const *command = commands; *command; command++)
                man_command(*command);
        else if (strcmp(line, "@MEASURING_FLAGS@\n") == 0)
            each_option(&(struct command){.takes_plan_options = true}, true, man_option);
        else
            fputs(line, stdout);
    }
}

static void bash_flag(const struct option_def *def)
{
    printf("--%s ", def->name);
}

static void bash_value(const struct option_def *def)
{
    AUTO_FREE char *words = value_words(def);

    if (*words)
        printf("        --%s) words='%s' ;;\n", def->name, words);
    else if (def->type != OPTION_FLAG)
        printf("        --%s) %sreturn ;;\n", def->name,
               def->is_path ? "" : "compopt +o default 2>/dev/null; ");
}

static void write_bash(void)
{
    fputs("_rtprobe() {\n"
          "    local current=$2 previous=$3 words= flags=\n"
          "    COMPREPLY=()\n"
          "    case $((COMP_CWORD > 1))${COMP_WORDS[1]} in\n"
          "    0* | 1help) words='",
          stdout);
    for (const struct command *const *command = commands; *command; command++)
        printf("%s ", (*command)->name);
    puts("' ;;");
    for (const struct command *const *command = commands; *command; command++) {
        printf("    1%s)\n        flags='", (*command)->name);
        each_option(*command, true, bash_flag);
        puts("--help'\n        case $previous in");
        each_option(*command, true, bash_value);
        puts("        esac ;;");
    }
    puts("    esac\n"
         "    [[ -z $words && $current == -* ]] && words=$flags\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -o default -F _rtprobe rtprobe");
}

/* Writes text for use inside single quotes, with a backslash before each `special` character. */
static void zsh_text(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            write_escaped((char[]){*text, '\0'}, special);
    }
}

static void zsh_option(const struct option_def *def)
{
    AUTO_FREE char *words = value_words(def);

    printf("        '*--%s%s[", def->name, def->type == OPTION_FLAG ? "" : "=");
    zsh_text(def->help, "\\[]");
    putchar(']');
    if (def->type != OPTION_FLAG) {
        printf(":%s:%s", def->name, *words ? "(" : def->is_path ? "_files" : " ");
        zsh_text(words, ":");
    }
    printf("%s' \\\n", *words ? ")" : "");
}

static void write_zsh(void)
{
    puts("#compdef rtprobe\n\nif ((CURRENT == 2)); then\n    local -a names=(");
    for (const struct command *const *command = commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        zsh_text((*command)->summary, "");
        puts("'");
    }
    puts("    )\n    _describe command names\n    return\nfi\n\nshift words\n((CURRENT--))\ncase "
         "$words[1] in");
    for (const struct command *const *command = commands; *command; command++) {
        printf("%s)\n    _arguments \\\n", (*command)->name);
        each_option(*command, true, zsh_option);
        printf("        '--help[Show help]'%s ;;\n",
               (*command)->operands ? " '*:operand:_files'" : "");
    }
    puts("esac");
}

int main(int argc, char **argv)
{
    const char *format = argc == 2 ? argv[1] : "";

    if (strcmp(format, "man") == 0)
        write_man();
    else if (strcmp(format, "bash") == 0)
        write_bash();
    else if (strcmp(format, "zsh") == 0)
        write_zsh();
    else
        return 2;
    return fflush(stdout) != 0;
}
