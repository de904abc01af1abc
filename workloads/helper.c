#include "helper.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void vreply(enum reply_kind kind, const char *format, va_list arguments)
{
    char line[PIPE_BUF];

    line[0] = (char)kind;
    vsnprintf(line + 1, sizeof(line) - 1, format, arguments);
    size_t length = strcspn(line, "\n");
    line[length++] = '\n';
    if (write(STDOUT_FILENO, line, length) < 0)
        _exit(1);
}

void reply(enum reply_kind kind, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vreply(kind, format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vreply(REPLY_ERROR, format, arguments);
    va_end(arguments);
    _exit(1);
}

uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

pid_t fork_command(char **argv, int output_fd)
{
    if (!argv[0])
        fail("a command is empty");

    pid_t pid = fork();
    if (pid < 0)
        fail("cannot fork: %m");
    if (pid == 0) {
        int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (dup2(output_fd, STDOUT_FILENO) >= 0 && dup2(output_fd, STDERR_FILENO) >= 0 &&
            dup2(null_fd, STDIN_FILENO) >= 0)
            execvp(argv[0], argv);
        dprintf(STDERR_FILENO, "cannot execute %s: %m\n", argv[0]);
        _exit(127);
    }
    return pid;
}

int run_command(char **argv, int *output_fd)
{
    int status;

    *output_fd = memfd_create("output", MFD_CLOEXEC);
    if (*output_fd < 0)
        fail("cannot make a file for the output: %m");
    if (waitpid(fork_command(argv, *output_fd), &status, 0) < 0)
        fail("cannot wait for %s: %m", argv[0]);
    return status;
}

const char *drain_output(int output_fd, bool send)
{
    static char last[256];
    FILE *output = fdopen(output_fd, "r");
    char *line = NULL;
    size_t size = 0;

    if (!output)
        fail("cannot read the command's output: %m");
    rewind(output);
    last[0] = '\0';
    while (getline(&line, &size, output) > 0) {
        /* A carriage return ends a line too: progress meters overwrite themselves with it. */
        for (char *rest = line, *part; (part = strtok_r(rest, "\r\n", &rest));) {
            if (send)
                reply(REPLY_OUTPUT, "%s", part);
            snprintf(last, sizeof(last), "%s", part);
        }
    }
    fclose(output);
    free(line);
    return last;
}

const char *describe_status(int status)
{
    static char text[48];

    if (WIFSIGNALED(status))
        snprintf(text, sizeof(text), "was killed by signal %d (SIG%s)", WTERMSIG(status),
                 sigabbrev_np(WTERMSIG(status)) ?: "RT");
    else
        snprintf(text, sizeof(text), "exited with %d", WEXITSTATUS(status));
    return text;
}
