/*
 * witness DIRECTORY RUNTIME [ARGUMENT]...
 * A wrapper runtime for soak.py. It times each call of the real runtime, and injects faults.
 *
 * DIRECTORY/plan has a line "LIFECYCLE VERB FAULT" for each fault. DIRECTORY/count grows by a byte
 * for each lifecycle. DIRECTORY/log gets a line "LIFECYCLE VERB BEGIN_NS END_NS CPU_NS" for each
 * call that the real runtime completed.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAUSE_US 30000

static int dir_fd;

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int open_file(const char *name, int flags)
{
    int fd = openat(dir_fd, name, flags | O_CLOEXEC);

    if (fd < 0) {
        perror(name);
        exit(125);
    }
    return fd;
}

/* NULL for a call that is not a phase, such as the `delete --force` of a clean-up. */
static const char *find_verb(char **arguments)
{
    static const char *const verbs[] = {"create", "start", "kill", "delete", NULL};

    for (; *arguments; arguments++)
        for (const char *const *verb = verbs; *verb; verb++)
            if (strcmp(*arguments, *verb) == 0)
                return arguments[1] && strcmp(arguments[1], "--force") == 0 ? NULL : *verb;
    return NULL;
}

static long count_lifecycle(const char *verb)
{
    int fd = open_file("count", O_WRONLY | O_APPEND);
    struct stat status;

    if ((strcmp(verb, "create") == 0 && write(fd, ".", 1) != 1) || fstat(fd, &status) < 0)
        exit(125);
    return (long)status.st_size - 1;
}

static bool is_planned(const char *call, const char *fault)
{
    static char plan[1 << 16];
    char line[64];

    if (!*plan) {
        plan[0] = '\n';
        if (read(open_file("plan", O_RDONLY), plan + 1, sizeof(plan) - 2) < 0)
            exit(125);
    }
    snprintf(line, sizeof(line), "\n%s %s\n", call, fault);
    return strstr(plan, line);
}

static void inject_before(const char *call)
{
    if (is_planned(call, "fail"))
        exit(1);
    if (is_planned(call, "idle"))
        exit(0);
    if (is_planned(call, "hang"))
        pause();
    if (is_planned(call, "slow"))
        usleep(PAUSE_US);
    if (is_planned(call, "daemon") && fork() == 0) {
        setsid();
        pause();
    }
    if (is_planned(call, "suspend")) {
        kill(getppid(), SIGSTOP);
        usleep(PAUSE_US);
        kill(getppid(), SIGCONT);
    }
    /* soak.py waits for this, and sends its signal a little later. */
    if (is_planned(call, "signal") && write(open_file("cue", O_WRONLY), ".", 1) != 1)
        exit(125);
}

int main(int argc, char **argv)
{
    int64_t begin_ns = now_ns();
    struct rusage usage;
    char call[32];
    int status;

    if (argc < 3 || (dir_fd = open(argv[1], O_PATH | O_CLOEXEC)) < 0)
        return 125;
    const char *verb = find_verb(argv + 3);
    if (verb) {
        snprintf(call, sizeof(call), "%ld %s", count_lifecycle(verb), verb);
        inject_before(call);
    }

    pid_t child = verb ? fork() : 0;
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        return 127;
    }
    if (child < 0 || wait4(child, &status, 0, &usage) < 0)
        return 125;
    if (status != 0)
        return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (is_planned(call, "crash"))
        raise(SIGKILL);

    int64_t cpu_us = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * INT64_C(1000000) +
                     usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    dprintf(open_file("log", O_WRONLY | O_APPEND), "%s %" PRId64 " %" PRId64 " %" PRId64 "\n", call,
            begin_ns, now_ns(), cpu_us * 1000);
    return 0;
}
