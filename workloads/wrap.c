/*
 * Runs any command as a workload. Each `run=WORD` is one word of the measured command, and each
 * `prepare=WORD` is one word of a command that runs once before it. Each `link=NAME` links
 * files/NAME, from this program's directory, into the working directory. This program's directory
 * comes first on PATH.
 */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

static char **arguments;
static size_t argument_count;

/* The values of the arguments that start with `prefix`, then NULL. The caller frees the array. */
static char **collect(const char *prefix)
{
    char **words = calloc(argument_count, sizeof(*words));

    if (!words)
        fail("cannot allocate: %m");
    for (size_t i = 1, count = 0; i < argument_count; i++)
        if (strncmp(arguments[i], prefix, strlen(prefix)) == 0)
            words[count++] = arguments[i] + strlen(prefix);
    return words;
}

static void run_words(const char *prefix)
{
    char **words = collect(prefix);
    int output_fd;

    if (words[0]) {
        int status = run_command(words, &output_fd);
        const char *last = drain_output(output_fd, work_is_measured());

        if (status != 0)
            fail("%s %s%s%s", words[0], describe_status(status), *last ? ": " : "", last);
    }
    free(words);
}

static void set_up(void)
{
    char *home = dirname(work_own_path()), **links = collect("link="), *text;

    if (asprintf(&text, "%s:%s", home, getenv("PATH") ?: "/bin") < 0 || setenv("PATH", text, 1) < 0)
        fail("cannot set PATH: %m");
    free(text);
    for (char **name = links; *name; name++) {
        if (asprintf(&text, "%s/files/%s", home, *name) < 0 || symlink(text, *name) < 0)
            fail("cannot link to a copied file: %m");
        free(text);
    }
    free(links);
    run_words("prepare=");
}

static void run(void)
{
    run_words("run=");
}

int main(int argc, char **argv)
{
    arguments = argv;
    argument_count = (size_t)argc;
    return work_main(argv, &(struct work){set_up, run});
}
