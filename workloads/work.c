#include "work.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static bool measured;
static uint64_t timed_ns; /* the total of the times that this run has reported */

void work_print(const char *format, ...)
{
    va_list list;

    va_start(list, format);
    if (measured)
        vreply(REPLY_OUTPUT, format, list);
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
        fail("%s=%s is not a positive whole number", key, text);
    return number;
}

char *work_own_path(void)
{
    static char path[PATH_MAX];

    if (readlink("/proc/self/exe", path, sizeof(path) - 1) < 0)
        fail("cannot read /proc/self/exe: %m");
    return path;
}

bool work_is_measured(void)
{
    return measured;
}

void *work_allocate(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        fail("cannot allocate %zu bytes: %m", bytes);
    return memory;
}

/* Lets rtprobe tell whether writes here can reach the host's disk. */
static void report_filesystem(void)
{
    struct statfs filesystem;

    if (statfs(".", &filesystem) == 0)
        reply(REPLY_FILESYSTEM, "%lx", (unsigned long)filesystem.f_type);
}

__attribute__((noreturn)) static void do_work(const struct work *work, int request_fd)
{
    const char *dir = work_text("directory");
    char request;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dir && (mkdir(dir, 0755) < 0 || chdir(dir) < 0))
        fail("cannot make a directory to work in: %m");
    if (dir)
        report_filesystem();
    if (work->set_up)
        work->set_up();
    reply(REPLY_READY, "%s", "");
    while (read(request_fd, &request, 1) == 1) {
        measured = request == REQUEST_RUN;
        timed_ns = 0;
        do
            work->run();
        while (!measured);
        if (timed_ns)
            work_print("timed %" PRIu64, timed_ns);
        reply(REPLY_END, "%s", "");
    }
    _exit(0);
}

/*
 * The state of the first process, which takes requests and supervises the child that does the work.
 */
struct supervisor {
    const struct work *work;
    pid_t child; /* 0 once it has died */
    int status;
    int child_fd; /* passes requests on to the child */
};

/* As PID 1 we also inherit the orphans of a user's command. */
static void reap(struct supervisor *supervisor)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != supervisor->child)
            continue;
        supervisor->child = 0;
        supervisor->status = status;
        if (supervisor->work->report)
            supervisor->work->report(0);
        reply(REPLY_DIED, "%d", status);
    }
}

/* Returns 0 at the end of stdin. SIGCHLD is unblocked only during the wait, so none is missed. */
static char next_request(struct supervisor *supervisor)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    sigset_t none;
    char request;

    sigemptyset(&none);
    do
        reap(supervisor);
    while (ppoll(&input, 1, NULL, &none) <= 0);
    return read(input.fd, &request, 1) == 1 ? request : 0;
}

static int supervise(struct supervisor *supervisor)
{
    bool endless = false;

    for (char request; (request = next_request(supervisor));) {
        if (request != REQUEST_RUN && request != REQUEST_LOAD && request != REQUEST_CLOCK)
            continue;
        if (request == REQUEST_CLOCK && supervisor->work->report)
            supervisor->work->report(supervisor->child);
        reply(REPLY_CLOCK, "%" PRIu64, now_ns());
        endless |= request == REQUEST_LOAD;
        if (request != REQUEST_CLOCK && write(supervisor->child_fd, &request, 1) < 0)
            break;
    }
    close(supervisor->child_fd);
    if (supervisor->child && !endless)
        waitpid(supervisor->child, &supervisor->status, 0);
    return supervisor->status != 0;
}

static void on_child(int number)
{
    (void)number;
}

int work_main(char **argv, const struct work *work)
{
    struct supervisor supervisor = {work};
    sigset_t blocked;
    int channel[2];

    arguments = argv;
    if (pipe2(channel, O_CLOEXEC) < 0 || (supervisor.child = fork()) < 0)
        fail("cannot start the work: %m");
    if (supervisor.child == 0) {
        close(channel[1]);
        do_work(work, channel[0]);
    }

    /* The read end stays open here, so a request for a dead child raises no SIGPIPE. */
    supervisor.child_fd = channel[1];
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);
    return supervise(&supervisor);
}
