#include "suite/ready_check.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "util/text.h"

#define LONGEST_TEXT 1024
#define LOG_CHUNK_BYTES (16 << 10)
#define STATUS_LINE_BYTES (sizeof("HTTP/1.1 200") - 1)

static const int families[PROBE_SOCKETS] = {AF_INET, AF_INET6};

static int parse_port_and_path(const char *text, struct ready_check *check, struct error *err)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long port = digits && digits <= 5 ? strtoul(text, NULL, 10) : 0;
    const char *path = text + digits;

    if (port == 0 || port > UINT16_MAX || (*path && (check->kind == READY_TCP || *path != '/')))
        return error_set(err, EINVAL, "write %s, with a port from 1 to 65535 and no host",
                         check->kind == READY_TCP ? "tcp:PORT" : "http:PORT/PATH");
    for (const char *c = path; *c; c++)
        if (*c <= ' ' || *c > '~')
            return error_set(err, EINVAL,
                             "percent-encode spaces, control characters and non-ASCII in the path");
    check->port = (uint16_t)port;
    check->text = *path ? path : "/";
    return 0;
}

int ready_check_parse(const char *text, struct ready_check *check, struct error *err)
{
    *check = (struct ready_check){text_starts_with(text, "log:")    ? READY_LOG
                                  : text_starts_with(text, "tcp:")  ? READY_TCP
                                  : text_starts_with(text, "http:") ? READY_HTTP
                                                                    : READY_NONE};
    if (check->kind == READY_NONE)
        return error_set(err, EINVAL, "write log:TEXT, tcp:PORT or http:PORT/PATH");

    const char *rest = strchr(text, ':') + 1;
    if (strlen(rest) > LONGEST_TEXT)
        return error_set(err, EINVAL, "it is longer than %d bytes", LONGEST_TEXT);
    if (check->kind != READY_LOG)
        return parse_port_and_path(rest, check, err);
    check->text = rest;
    return *rest ? 0 : error_set(err, EINVAL, "log: needs the text to wait for");
}

int ready_option_check(const char *ready, const struct program_options *program, struct error *err)
{
    struct ready_check check;

    if (!ready)
        return 0;
    if (ready_check_parse(ready, &check, err) < 0)
        return error_wrap(err, "--ready");
    if (!program->bundles.count && !program->image_command)
        return error_set(err, EINVAL, "--ready needs --bundle or --image-command");
    if (program->ending && strcmp(program->ending, ending_names[ENDING_EXIT]) == 0)
        return error_set(err, EINVAL, "--ready kills the program, so it excludes --ending exit");
    return 0;
}

static bool uses_network(const struct ready_check *check)
{
    return check->kind == READY_TCP || check->kind == READY_HTTP;
}

const char *ready_check_ruled_out(const struct ready_check *check, const struct target *target)
{
    if (uses_network(check) && target->guest_kernel)
        return "its ports are in a kernel of its own, which the probe cannot enter; use --ready "
               "log:TEXT";
    return NULL;
}

void ready_probe_init(struct ready_probe *probe, const struct ready_check *check,
                      const struct container *container)
{
    *probe =
        (struct ready_probe){check, container->log_fd, .raises_loopback = container->has_new_netns,
                             .sockets = {{-1}, {-1}}};
}

void ready_probe_clear(struct ready_probe *probe)
{
    for (size_t i = 0; i < PROBE_SOCKETS; i++) {
        fd_close(&probe->sockets[i].fd);
        probe->sockets[i].state = SOCKET_IDLE;
    }
    probe->netns = 0;
}

/* youki leaves that to an engine or to CNI. If this fails, connect() will report it. */
static void raise_loopback(int fd)
{
    struct ifreq request = {.ifr_name = "lo"};

    if (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || request.ifr_flags & IFF_UP)
        return;
    request.ifr_flags |= IFF_UP;
    ioctl(fd, SIOCSIFFLAGS, &request);
}

/*
 * Runs in a child that shares our descriptors, and returns an errno. Without root, joining the
 * network namespace needs the user namespace that owns it, which a threaded process cannot join.
 */
static int replace_sockets(const struct ready_probe *probe, int pidfd)
{
    if (setns(pidfd, CLONE_NEWNET) < 0 && setns(pidfd, CLONE_NEWUSER | CLONE_NEWNET) < 0)
        return errno;
    for (size_t i = 0; i < PROBE_SOCKETS; i++) {
        if (probe->sockets[i].fd < 0)
            continue;
        int fd = socket(families[i], SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0 || dup3(fd, probe->sockets[i].fd, O_CLOEXEC) < 0)
            return errno;
        close(fd);
    }
    if (probe->raises_loopback)
        raise_loopback(probe->sockets[0].fd);
    return 0;
}

static int make_sockets(struct ready_probe *probe, int pidfd, struct error *err)
{
    int status;

    /* These only reserve descriptors for the child. The second fails on a kernel without IPv6. */
    for (size_t i = 0; i < PROBE_SOCKETS; i++)
        probe->sockets[i].fd = socket(families[i], SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe->sockets[0].fd < 0)
        return error_errno(err, "cannot make a socket");

    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        syscall(SYS_exit_group, replace_sockets(probe, pidfd));
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_errno(err, "cannot fork");
    if (status == 0)
        return 0;
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
    return error_set(err, code, "cannot enter the container's network namespace: %s",
                     strerror(code));
}

int ready_probe_attach(struct ready_probe *probe, pid_t pid, int pidfd, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/net", (int)pid);
    struct stat theirs, ours;

    if (!uses_network(probe->check))
        return 0;
    if (stat(path, &theirs) < 0 || stat("/proc/thread-self/ns/net", &ours) < 0)
        return error_errno(err, "cannot find the container's network namespace");
    if (theirs.st_ino == probe->netns)
        return 0;
    ready_probe_clear(probe);
    if (theirs.st_ino == ours.st_ino)
        return error_set(err, EOPNOTSUPP,
                         "the container shares the host's network, where another program could "
                         "answer; give it a network namespace, or use --ready log:TEXT");
    if (make_sockets(probe, pidfd, err) < 0) {
        ready_probe_clear(probe);
        return error_code(err);
    }
    probe->netns = theirs.st_ino;
    return 0;
}

/* The log has a fixed size, and reads as zeros beyond what has been written. */
static bool try_log(struct ready_probe *probe)
{
    size_t wanted = strlen(probe->check->text);
    char chunk[LOG_CHUNK_BYTES];

    for (;;) {
        ssize_t length = pread(probe->log_fd, chunk, sizeof(chunk), probe->log_offset);

        if (length <= 0)
            return false;
        if (memmem(chunk, (size_t)length, probe->check->text, wanted))
            return true;

        size_t written = strnlen(chunk, (size_t)length);
        /* If anything but zeros follows the first zero, the program printed that zero itself. */
        if (written + 1 < (size_t)length &&
            memcmp(chunk + written, chunk + written + 1, (size_t)length - written - 1) != 0)
            for (written = (size_t)length; !chunk[written - 1];)
                written--;
        if (written < wanted)
            return false;
        probe->log_offset += (off_t)(written - wanted + 1); /* the text may be half written */
    }
}

/* Connecting to AF_UNSPEC drops the connection, and lets the socket connect again. */
static void disconnect(struct probe_socket *sock)
{
    const struct sockaddr unspecified = {.sa_family = AF_UNSPEC};

    if (connect(sock->fd, &unspecified, sizeof(unspecified)) == 0)
        sock->state = SOCKET_IDLE;
}

/* Returns 0 once connected, -EINPROGRESS, or why the connection failed. */
static int connect_to_loopback(int fd, int family, uint16_t port)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {.v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    socklen_t size = sizeof(address);

    if (family == AF_INET)
        address.v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    /* On loopback the handshake usually ends within the first call, and the second reports it. */
    int r = connect(fd, &address.any, size);
    if (r < 0 && errno == EINPROGRESS)
        r = connect(fd, &address.any, size);
    if (r < 0 && errno != EISCONN)
        return errno == EALREADY ? -EINPROGRESS : -errno;

    /* If the kernel picks the same port as our source port, the socket connects to itself. */
    if (getsockname(fd, &address.any, &size) == 0 &&
        (family == AF_INET ? address.v4.sin_port : address.v6.sin6_port) == htons(port))
        return -ECONNREFUSED;
    return 0;
}

static bool send_request(const struct ready_check *check, const struct probe_socket *sock)
{
    AUTO_FREE char *request = xasprintf("GET %s HTTP/1.1\r\nHost: localhost:%d\r\nUser-Agent: "
                                        "rtprobe\r\nAccept: */*\r\nConnection: close\r\n\r\n",
                                        check->text, check->port);

    return send(sock->fd, request, strlen(request), MSG_NOSIGNAL) == (ssize_t)strlen(request);
}

/* As with a Kubernetes probe, any status from 200 to 399 passes. */
static bool read_status(struct ready_probe *probe, struct probe_socket *sock)
{
    ssize_t length =
        recv(sock->fd, sock->reply + sock->reply_length, STATUS_LINE_BYTES - sock->reply_length, 0);

    if (length < 0 && errno == EAGAIN)
        return false;
    if (length > 0 && (sock->reply_length += (size_t)length) < STATUS_LINE_BYTES)
        return false;
    if (length > 0) {
        sock->reply[STATUS_LINE_BYTES] = '\0';
        probe->last_status = text_starts_with(sock->reply, "HTTP/1.")
                                 ? (int)strtol(sock->reply + strlen("HTTP/1.1"), NULL, 10)
                                 : -1;
        if (probe->last_status >= 200 && probe->last_status < 400)
            return true;
    } else {
        probe->last_errno = ECONNRESET;
    }
    disconnect(sock);
    return false;
}

static bool try_socket(struct ready_probe *probe, size_t index)
{
    struct probe_socket *sock = &probe->sockets[index];

    if (sock->state == SOCKET_AWAITING_REPLY)
        return read_status(probe, sock);

    int r = connect_to_loopback(sock->fd, families[index], probe->check->port);
    if (r == 0 && probe->check->kind == READY_TCP)
        return true;
    if (r == 0 && send_request(probe->check, sock)) {
        *sock = (struct probe_socket){sock->fd, SOCKET_AWAITING_REPLY};
    } else if (r == -EINPROGRESS) {
        sock->state = SOCKET_CONNECTING;
    } else {
        if (families[index] == AF_INET)
            probe->last_errno = r < 0 ? -r : ECONNRESET;
        disconnect(sock);
    }
    return false;
}

bool ready_probe_try(struct ready_probe *probe)
{
    if (probe->check->kind == READY_LOG)
        return try_log(probe);
    for (size_t i = 0; probe->netns && i < PROBE_SOCKETS; i++)
        if (probe->sockets[i].fd >= 0 && try_socket(probe, i))
            return true;
    return false;
}

void ready_probe_watch(const struct ready_probe *probe, struct pollfd fds[PROBE_SOCKETS])
{
    for (size_t i = 0; i < PROBE_SOCKETS; i++) {
        const struct probe_socket *sock = &probe->sockets[i];

        fds[i] = (struct pollfd){sock->state == SOCKET_IDLE ? -1 : sock->fd,
                                 sock->state == SOCKET_CONNECTING ? POLLOUT : POLLIN};
    }
}

char *ready_probe_describe(const struct ready_probe *probe)
{
    const struct ready_check *check = probe->check;

    if (check->kind == READY_LOG)
        return xasprintf("it did not print \"%.80s\"", check->text);
    if (probe->last_status > 0)
        return xasprintf("GET %.80s on port %d gave status %d", check->text, check->port,
                         probe->last_status);
    if (probe->last_status < 0)
        return xasprintf("the reply on port %d is not HTTP", check->port);
    for (size_t i = 0; i < PROBE_SOCKETS; i++)
        if (probe->sockets[i].state == SOCKET_AWAITING_REPLY)
            return xasprintf("port %d accepted the request, but did not reply", check->port);
    return xasprintf("port %d on its loopback interface: %s", check->port,
                     probe->last_errno ? strerror(probe->last_errno) : "no connection");
}
