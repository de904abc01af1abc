/*
 * rtmini: a minimal OCI runtime that shows the lowest cost of a container. It is not for
 * production. This file parses the command line.
 */
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "rtmini.h"

static const struct command {
    const char *name;
    const char *usage;
    const char *flags; /* the flags that it takes, as their short names in `options` */
    int (*run)(const struct request *request, struct error *err);
} commands[] = {
    {"create", "[--bundle DIR] [--pid-file FILE] [--console-socket PATH] ID", "bic",
     command_create},
    {"start", "ID", "", command_start},
    {"run", "[--bundle DIR] [--pid-file FILE] [--console-socket PATH] ID", "bic", command_run},
    {"state", "ID", "", command_state},
    {"exec", "--process FILE [--console-socket PATH] ID", "pc", command_exec},
    {"pause", "ID", "", command_pause},
    {"resume", "ID", "", command_resume},
    {"update", "--resources FILE ID", "r", command_update},
    {"kill", "ID [SIGNAL]", "", command_kill},
    {"delete", "[--force] ID", "f", command_delete},
};

static const struct option options[] = {
    {"root", required_argument, NULL, 'R'},     {"bundle", required_argument, NULL, 'b'},
    {"pid-file", required_argument, NULL, 'i'}, {"console-socket", required_argument, NULL, 'c'},
    {"process", required_argument, NULL, 'p'},  {"resources", required_argument, NULL, 'r'},
    {"force", no_argument, NULL, 'f'},          {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},           {0},
};

static int print_help(void)
{
    puts("A minimal OCI runtime, for measuring. It is not for production.\n");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        printf("rtmini [--root DIR] %s %s\n", commands[i].name, commands[i].usage);
    return 0;
}

static int dispatch(struct request *request, const char *const given[], char **operands, int count,
                    struct error *err)
{
    const struct command *command = NULL;

    if (count == 0)
        return error_set(err, EINVAL, "no command; see rtmini --help");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(commands[i].name, operands[0]) == 0)
            command = &commands[i];
    if (!command)
        return error_set(err, ENOTSUP, "the command \"%s\" is not implemented", operands[0]);

    bool fits = count == 2 || (count == 3 && command->run == command_kill);
    for (const struct option *option = options; option->name; option++)
        if (given[option->val] && option->val != 'R' && !strchr(command->flags, option->val))
            fits = false;
    if (!fits || (command->run == command_exec && !request->process) ||
        (command->run == command_update && !request->resources))
        return error_set(err, EINVAL, "usage: rtmini %s %s", command->name, command->usage);

    request->id = operands[1];
    request->signal = count == 3 ? operands[2] : "TERM";
    return command->run(request, err);
}

static char *default_root(void)
{
    const char *user_dir = geteuid() == 0 ? NULL : getenv("XDG_RUNTIME_DIR");

    return xasprintf("%s/rtmini", user_dir ? user_dir : "/run");
}

int main(int argc, char **argv)
{
    const char *given[128] = {0};
    struct error err;

    for (int letter; (letter = getopt_long(argc, argv, "b:p:r:fvh", options, NULL)) != -1;) {
        if (letter == '?')
            return 1;
        given[letter] = optarg ? optarg : "";
    }
    if (given['h'])
        return print_help();
    if (given['v'])
        return puts("rtmini version " RTMINI_VERSION "\nspec: 1.0.2") < 0;

    AUTO_FREE char *root = given['R'] ? xstrdup(given['R']) : default_root();
    struct request request = {
        .root = root,
        .bundle = given['b'] ? given['b'] : ".",
        .pid_file = given['i'],
        .console_socket = given['c'],
        .process = given['p'],
        .resources = given['r'],
        .force = given['f'] != NULL,
    };
    int code = dispatch(&request, given, argv + optind, argc - optind, &err);
    if (code < 0)
        fprintf(stderr, "rtmini: %s\n", err.message);
    return code < 0 ? 1 : code;
}
