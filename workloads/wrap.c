/*
 * Makes a workload of any command. Each `run=WORD` is a word of the command, each `prepare=WORD`
 * one of a command for the set-up, and each `link=NAME` puts our sibling files/NAME into the
 * working directory. Programs are looked for beside this one first.
 */
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static char **arguments;
static size_t argument_count;

/* The values of all arguments that start with `prefix`. New; ends with NULL. */
static char **collect(const char *prefix)
{
    char **words = calloc(argument_count, sizeof(*words));

    if (!words)
        work_fail_errno("allocate");
    for (size_t i = 1, count = 0; i < argument_count; i++)
        if (strncmp(arguments[i], prefix, strlen(prefix)) == 0)
            words[count++] = arguments[i] + strlen(prefix);
    return words;
}

/* Output goes to a file in memory, so nobody wakes up to read it while the command works. */
static int run_to_end(char **words, int output_fd)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (dup2(nothing, STDIN_FILENO) >= 0 && dup2(output_fd, STDOUT_FILENO) >= 0 &&
            dup2(output_fd, STDERR_FILENO) >= 0)
            execvp(words[0], words);
        perror("cannot execute it");
        _exit(127);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        work_fail_errno("run the command");
    return status;
}

static void run_command(const char *prefix)
{
    char **words = collect(prefix), *line = NULL, last[256] = "";
    int fd = memfd_create("output", MFD_CLOEXEC);
    FILE *output = fd < 0 ? NULL : fdopen(fd, "r");
    size_t size = 0;

    if (!output)
        work_fail_errno("make a file for the output");
    int status = words[0] ? run_to_end(words, fd) : 0;
    rewind(output);
    while (getline(&line, &size, output) > 0) {
        /* A carriage return ends a line too: progress meters overwrite themselves with it. */
        for (char *rest = line, *part; (part = strtok_r(rest, "\r\n", &rest));) {
            work_print("%s", part);
            snprintf(last, sizeof(last), ": %s", part);
        }
    }
    if (WIFSIGNALED(status))
        work_fail("%s was killed by SIG%s%s", words[0], sigabbrev_np(WTERMSIG(status)) ?: "RT",
                  last);
    if (status != 0)
        work_fail("%s exited with %d%s", words[0], WEXITSTATUS(status), last);
    fclose(output);
    free(line);
    free(words);
}

static void set_up(void)
{
    char *home = dirname(work_own_path()), **links = collect("link="), *text;

    if (asprintf(&text, "%s:%s", home, getenv("PATH") ?: "/bin") < 0 || setenv("PATH", text, 1) < 0)
        work_fail_errno("set PATH");
    free(text);
    for (char **name = links; *name; name++) {
        if (asprintf(&text, "%s/files/%s", home, *name) < 0 || symlink(text, *name) < 0)
            work_fail_errno("link to a copied file");
        free(text);
    }
    free(links);
    run_command("prepare=");
}

static void run(void)
{
    run_command("run=");
}

int main(int argc, char **argv)
{
    arguments = argv;
    argument_count = (size_t)argc;
    return work_main(argv, &(struct work){set_up, run});
}
