/* A child's connections before exec: the socket to its parent (the channel), and its terminal. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "rtmini.h"

void launch_clear(struct launch *launch)
{
    free(launch->filter.program);
    free(launch->program);
    fd_close(&launch->console_fd);
    fd_close(&launch->channel_fd);
}

static int connect_console(struct launch *launch, const char *path, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path))
        return error_set(err, ENAMETOOLONG, "%s is too long a path for a socket", path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    launch->console_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (launch->console_fd < 0 ||
        connect(launch->console_fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_errno(err, "cannot connect to %s", path);
    return 0;
}

int launch_open(struct launch *launch, const char *console_socket, int *parent_fd,
                struct error *err)
{
    int ends[2];

    if (get_flag(launch->process, "terminal") != (console_socket != NULL))
        return error_set(err, EINVAL, "process.terminal and --console-socket go together");
    if (console_socket && connect_console(launch, console_socket, err) < 0)
        return error_code(err);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot create a socket pair");
    *parent_fd = ends[0];
    launch->channel_fd = ends[1];
    return 0;
}

int channel_send(int fd, struct error *err)
{
    return send(fd, "", 1, MSG_NOSIGNAL) < 0 ? error_errno(err, "the runtime has gone") : 0;
}

int channel_receive(int fd, struct error *err)
{
    char text[sizeof(err->message)] = "";
    ssize_t length = TEMP_FAILURE_RETRY(recv(fd, text, sizeof(text) - 1, 0));

    /* If the child died before reading our byte, ECONNRESET comes before its error message. */
    if (length < 0 && errno == ECONNRESET)
        length = recv(fd, text, sizeof(text) - 1, 0);
    if (length <= 0)
        return error_set(err, EPIPE, "a process was killed while it set up the container");
    return *text ? error_set(err, ECHILD, "%s", text) : 0;
}

void child_fail(const struct launch *launch, const struct error *err)
{
    if (send(launch->channel_fd, err->message, strlen(err->message), MSG_NOSIGNAL) < 0)
        dprintf(STDERR_FILENO, "rtmini: %s\n", err->message);
    _exit(1);
}

static int send_descriptor(int socket_fd, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
    char name[] = "/dev/ptmx";
    struct msghdr message = {
        .msg_iov = &(struct iovec){name, sizeof(name) - 1},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof(control),
    };
    struct cmsghdr *header = (struct cmsghdr *)control;

    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
    return sendmsg(socket_fd, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

/* The terminal belongs to the container's devpts, so this runs inside the container. */
int launch_start_session(struct launch *launch, int root_fd, struct error *err)
{
    if ((root_fd >= 0 || launch->console_fd >= 0) && setsid() < 0)
        return error_errno(err, "cannot start a session");
    if (launch->console_fd < 0)
        return 0;

    uid_t owner = (uid_t)get_number(get(launch->process, "user"), "uid");
    AUTO_CLOSE int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return error_errno(err, "cannot open /dev/ptmx");
    AUTO_CLOSE int terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0 || fchown(terminal, owner, (gid_t)-1) < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
        return error_errno(err, "cannot open a terminal");
    if (root_fd >= 0 && mount_bind(root_fd, "/dev/console", terminal, "", 0, err) < 0)
        return error_code(err);
    for (int fd = 0; fd < 3; fd++)
        if (dup2(terminal, fd) < 0)
            return error_errno(err, "cannot attach the terminal");
    if (send_descriptor(launch->console_fd, master) < 0)
        return error_errno(err, "cannot send the terminal to the console socket");
    fd_close(&launch->console_fd);
    return 0;
}
