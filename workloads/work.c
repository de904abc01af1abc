#include "work.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ORDER_FILE_PERIOD_NS 4000000

static char **arguments;
static bool measured;
static uint64_t timed_ns; /* all the time that this run's figures stand for */

/* One write of at most PIPE_BUF, so that the lines of the two processes never mix. */
static void say_list(const char *tag, const char *format, va_list list)
{
    char line[PIPE_BUF];
    size_t length = (size_t)snprintf(line, sizeof(line), "%s", tag);

    vsnprintf(line + length, sizeof(line) - length, format, list);
    length = strlen(line);
    line[length++] = '\n';
    if (write(STDOUT_FILENO, line, length) < 0)
        _exit(1);
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    va_list list;

    va_start(list, format);
    say_list("", format, list);
    va_end(list);
}

void work_print(const char *format, ...)
{
    va_list list;

    va_start(list, format);
    if (measured)
        say_list("out ", format, list);
    va_end(list);
}

void work_report_rate(const char *name, double amount, uint64_t elapsed_ns)
{
    work_print("%s %.9g", name, amount * 1e9 / (double)(elapsed_ns ? elapsed_ns : 1));
    timed_ns += elapsed_ns;
}

void work_report_time(const char *name, uint64_t elapsed_ns)
{
    work_print("%s %" PRIu64, name, elapsed_ns);
    timed_ns += elapsed_ns;
}

void work_fact(const char *key, const char *text)
{
    say("fact %s %s", key, text);
}

void work_fail(const char *format, ...)
{
    va_list list;

    va_start(list, format);
    say_list("fail ", format, list);
    va_end(list);
    _exit(1);
}

void work_fail_errno(const char *what)
{
    work_fail("cannot %s: %s", what, strerror(errno));
}

const char *work_text(const char *key)
{
    size_t length = strlen(key);

    for (char **word = arguments + 1; *word; word++)
        if (strncmp(*word, key, length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    return NULL;
}

uint64_t work_number(const char *key, uint64_t fallback)
{
    const char *text = work_text(key);
    char *end;

    if (!text)
        return fallback;
    uint64_t number = strtoull(text, &end, 10);
    if (*end || number == 0)
        work_fail("%s=%s is not a positive whole number", key, text);
    return number;
}

char *work_own_path(void)
{
    static char path[PATH_MAX];

    if (readlink("/proc/self/exe", path, sizeof(path) - 1) < 0)
        work_fail_errno("read /proc/self/exe");
    return path;
}

uint64_t work_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool work_is_measured(void)
{
    return measured;
}

void *work_allocate(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        work_fail("cannot allocate %zu bytes: %s", bytes, strerror(errno));
    return memory;
}

__attribute__((noreturn)) static void do_work(const struct work *work, int orders_fd)
{
    const char *dir = work_text("directory");
    char order;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dir && (mkdir(dir, 0755) < 0 || chdir(dir) < 0))
        work_fail_errno("make a directory to work in");
    if (work->set_up)
        work->set_up();
    say("ready");
    while (read(orders_fd, &order, 1) == 1) {
        measured = order == 'g';
        timed_ns = 0;
        do
            work->run();
        while (!measured);
        if (timed_ns)
            work_print("timed %" PRIu64, timed_ns);
        say("end");
    }
    _exit(0);
}

struct foreman {
    pid_t child; /* 0 once it has died */
    int status;
    int orders_fd, child_fd;
    bool orders_in_file, filling;
    sigset_t waiting_mask;
};

/* As PID 1 we also inherit the orphans of a user's command. */
static void reap(struct foreman *foreman)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != foreman->child)
            continue;
        foreman->child = 0;
        foreman->status = status;
        say("died %d", status);
    }
}

/* The next order, or 0 at the end of stdin. */
static char next_order(struct foreman *foreman)
{
    static const struct timespec period = {.tv_nsec = ORDER_FILE_PERIOD_NS};
    struct pollfd input = {foreman->orders_fd, POLLIN};
    char order;

    for (;;) {
        reap(foreman);
        if (!foreman->orders_in_file) {
            if (ppoll(&input, 1, NULL, &foreman->waiting_mask) > 0)
                return read(input.fd, &order, 1) == 1 ? order : 0;
        } else if (read(input.fd, &order, 1) == 1) {
            return order;
        } else {
            ppoll(NULL, 0, foreman->filling ? NULL : &period, &foreman->waiting_mask);
        }
    }
}

static int supervise(struct foreman *foreman)
{
    for (char order; (order = next_order(foreman));) {
        if (!strchr("gfc", order))
            continue;
        say("clock %" PRIu64, work_now_ns());
        foreman->filling |= order == 'f';
        if (order != 'c' && write(foreman->child_fd, &order, 1) < 0)
            break;
    }
    close(foreman->child_fd);
    if (foreman->child && !foreman->filling)
        waitpid(foreman->child, &foreman->status, 0);
    return foreman->status != 0;
}

static void on_child(int number)
{
    (void)number;
}

int work_main(char **argv, const struct work *work)
{
    struct foreman foreman = {.orders_fd = STDIN_FILENO};
    sigset_t blocked;
    int channel[2];

    arguments = argv;
    const char *orders = work_text("orders");
    foreman.orders_in_file = orders != NULL;
    if (orders && (foreman.orders_fd = open(orders, O_RDONLY | O_CLOEXEC)) < 0)
        work_fail_errno("open the file of orders");
    if (pipe2(channel, O_CLOEXEC) < 0 || (foreman.child = fork()) < 0)
        work_fail_errno("start the work");
    if (foreman.child == 0) {
        close(channel[1]);
        do_work(work, channel[0]);
    }

    /* The read end stays open here, so an order for a dead child raises no SIGPIPE. */
    foreman.child_fd = channel[1];
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    sigemptyset(&foreman.waiting_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);
    return supervise(&foreman);
}
