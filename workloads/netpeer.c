/*
 * The first process of a network container. Commands are separated by ";".
 *
 *   netpeer serve PORT COUNT [READY_TEXT COMMAND... ;]...
 *     Checks that COUNT ports from PORT on are free, starts each command, and waits until the
 *     command prints READY_TEXT. Then it sends REPLY_READY, and tells each client that connects to
 *     PORT which address the connection came from.
 *   netpeer call ADDRESS PORT [COMMAND... ;]...
 *     Connects until the server answers, sends REPLY_READY, and runs the commands one after
 *     another. It sends REPLY_CLOCK before and after each, then the output, then REPLY_END.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper.h"

#define MAX_SERVERS 4
#define MAX_OPEN_FILES 1024
#define CALL_TIMEOUT_MS 250
/* rtprobe reads our CPU time at each REPLY_CLOCK. This pause lets it do so while we are idle. */
#define CLOCK_PAUSE_US 30000

struct child {
    const char *name;
    pid_t pid;
    int output_fd;
    char output[2048]; /* the end of its output so far */
    size_t length;
};

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

/* Replaces the next ";" with NULL, and returns the command after it. */
static char **split_command(char **argv)
{
    while (*argv && strcmp(*argv, ";") != 0)
        argv++;
    if (*argv)
        *argv++ = NULL;
    return argv;
}

__attribute__((noreturn)) static void report_death(struct child *child)
{
    int status = 0;

    waitpid(child->pid, &status, 0);
    while (child->length && child->output[child->length - 1] == '\n')
        child->output[--child->length] = '\0';

    const char *newline = strrchr(child->output, '\n');
    fail("%s %s%s%s", child->name, describe_status(status), child->length ? ": " : "",
         newline ? newline + 1 : child->output);
}

static void read_output(struct child *child)
{
    const size_t half = sizeof(child->output) / 2;

    if (child->length > half) {
        memmove(child->output, child->output + child->length - half, half + 1);
        child->length = half;
    }
    ssize_t got = read(child->output_fd, child->output + child->length, half - 1);
    if (got <= 0)
        report_death(child);
    child->length += (size_t)got;
    child->output[child->length] = '\0';
}

static void start_server(struct child *child, const char *ready_text, char **argv)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        fail("cannot make a pipe: %m");
    *child = (struct child){.pid = fork_command(argv, ends[1]), .output_fd = ends[0]};
    child->name = basename(argv[0]);
    close(ends[1]);
    while (!strstr(child->output, ready_text))
        read_output(child);
    child->length = 0; /* discard its start-up output, which would not explain a later death */
    child->output[0] = '\0';
}

static int bind_port(int type, int port)
{
    const struct sockaddr_in address = {AF_INET, htons(port)};
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    if (errno == EADDRINUSE)
        fail("port %d is taken; choose others with --port", port);
    fail("cannot bind port %d: %m", port);
}

static void answer(int listener)
{
    struct sockaddr_in caller = {0};
    socklen_t size = sizeof(caller);
    int fd = accept4(listener, (struct sockaddr *)&caller, &size, SOCK_CLOEXEC);

    if (fd >= 0) {
        send(fd, &caller.sin_addr, sizeof(caller.sin_addr), MSG_NOSIGNAL);
        close(fd);
    }
}

static int serve(int port, int port_count, char **commands)
{
    static struct child children[MAX_SERVERS];
    struct pollfd watched[2 + MAX_SERVERS] = {{STDOUT_FILENO, 0},
                                              {bind_port(SOCK_STREAM, port), POLLIN}};
    size_t count = 0;

    for (int i = 1; i < port_count; i++) {
        close(bind_port(SOCK_STREAM, port + i));
        close(bind_port(SOCK_DGRAM, port + i));
    }
    for (char **next; *commands && count < MAX_SERVERS; commands = next, count++) {
        next = split_command(commands + 1);
        start_server(&children[count], commands[0], commands + 1);
        watched[2 + count] = (struct pollfd){children[count].output_fd, POLLIN};
    }
    if (listen(watched[1].fd, 8) < 0)
        fail("cannot listen on port %d: %m", port);
    reply(REPLY_READY, "%s", "");

    /* Serve until rtprobe closes our stdout. */
    while (poll(watched, 2 + count, -1) >= 0 && !watched[0].revents) {
        if (watched[1].revents)
            answer(watched[1].fd);
        for (size_t i = 0; i < count; i++)
            if (watched[2 + i].revents)
                read_output(&children[i]);
    }
    return 0;
}

static int is_answered(const struct sockaddr_in *server, struct in_addr *seen_as)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct pollfd watched = {fd, POLLIN};

    if (fd < 0)
        fail("cannot make a socket: %m");
    int answered = (connect(fd, (const struct sockaddr *)server, sizeof(*server)) == 0 ||
                    errno == EINPROGRESS) &&
                   poll(&watched, 1, CALL_TIMEOUT_MS) == 1 &&
                   recv(fd, seen_as, sizeof(*seen_as), 0) == sizeof(*seen_as);
    close(fd);
    return answered;
}

static void send_clock(void)
{
    reply(REPLY_CLOCK, "%" PRIu64, now_ns());
    usleep(CLOCK_PAUSE_US);
}

static int call(const char *address, int port, char **commands)
{
    struct sockaddr_in server = {AF_INET, htons(port)};
    struct pollfd reader = {STDOUT_FILENO, 0};
    struct in_addr seen_as;

    if (inet_pton(AF_INET, address, &server.sin_addr) != 1)
        fail("%s is not an IPv4 address", address);
    while (!is_answered(&server, &seen_as))
        if (poll(&reader, 1, 5) != 0)
            return 0;
    reply(REPLY_READY, "%s", inet_ntoa(seen_as));

    for (char **next; *commands; commands = next) {
        int output_fd;

        next = split_command(commands);
        send_clock();
        int status = run_command(commands, &output_fd);
        send_clock();
        drain_output(output_fd, true);
        reply(REPLY_END, "%s", describe_status(status));
    }
    poll(&reader, 1, -1);
    return 0;
}

/*
 * sockperf allocates a table entry for every descriptor that the hard RLIMIT_NOFILE allows.
 * Under Debian 13's containerd, containers inherit a limit of a billion, and that allocation fails.
 */
static void lower_open_file_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max > MAX_OPEN_FILES) {
        limit.rlim_cur = limit.rlim_max = MAX_OPEN_FILES;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    lower_open_file_limit();
    if (argc >= 4 && strcmp(argv[1], "serve") == 0)
        return serve(number(argv[2]), number(argv[3]), argv + 4);
    if (argc >= 4 && strcmp(argv[1], "call") == 0)
        return call(argv[2], number(argv[3]), argv + 4);
    fail("usage: netpeer serve PORT COUNT ... | netpeer call ADDRESS PORT ...");
}
