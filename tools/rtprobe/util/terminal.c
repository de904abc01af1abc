#include "util/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/stop.h"

/* Enough to drain a terminal's buffer, but finite in case a leftover process keeps writing. */
#define LAST_READS 64

int terminal_listen(struct terminal *terminal, const char *path, struct error *err)
{
    struct sockaddr_un address = {AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path))
        return error_set(err, ENAMETOOLONG, "%s is too long for a socket", path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    terminal->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (terminal->listener < 0 ||
        bind(terminal->listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(terminal->listener, 1) < 0)
        return error_errno(err, "cannot listen on %s", path);
    return 0;
}

static int receive_master(int listener, uint64_t deadline_ns)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    char name[256];
    struct iovec text = {name, sizeof(name)};
    struct msghdr message = {.msg_iov = &text,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    int master, r = wait_readable(listener, deadline_ns);

    if (r < 0)
        return r;
    AUTO_CLOSE int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return -EIO;
    if ((r = wait_readable(connection, deadline_ns)) < 0)
        return r;
    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) < 0 || !CMSG_FIRSTHDR(&message) ||
        control.header.cmsg_type != SCM_RIGHTS)
        return -EPROTO;
    memcpy(&master, CMSG_DATA(&control.header), sizeof(master));
    return master;
}

static void copy_size(const struct terminal *terminal)
{
    struct winsize size;

    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &size);
}

int terminal_receive(struct terminal *terminal, uint64_t deadline_ns, struct error *err)
{
    int master = receive_master(terminal->listener, deadline_ns);

    if (master < 0)
        return error_set(err, -master, "the runtime sent no terminal: %s", strerror(-master));
    terminal->master = master;
    return 0;
}

int terminal_attach(struct terminal *terminal, uint64_t deadline_ns, struct error *err)
{
    sigset_t resize;

    if (terminal_receive(terminal, deadline_ns, err) < 0)
        return error_code(err);
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    terminal->resize_fd = signalfd(-1, &resize, SFD_CLOEXEC | SFD_NONBLOCK);
    if (terminal->resize_fd < 0 || fcntl(terminal->master, F_SETFL, O_NONBLOCK) < 0 ||
        tcgetattr(STDIN_FILENO, &terminal->usual) < 0)
        return error_errno(err, "cannot set up the terminal");
    copy_size(terminal);

    struct termios raw = terminal->usual;
    cfmakeraw(&raw);
    terminal->is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    return 0;
}

/* Returns the number of bytes shown, or a negative errno. */
static ssize_t show_output(const struct terminal *terminal)
{
    char bytes[16384];
    ssize_t got = read(terminal->master, bytes, sizeof(bytes));

    if (got <= 0)
        return got < 0 ? -errno : -EIO;
    fd_write_all(STDOUT_FILENO, bytes, (size_t)got);
    return got;
}

static void read_keys(struct terminal *terminal)
{
    ssize_t got = read(STDIN_FILENO, terminal->typed, sizeof(terminal->typed));

    terminal->typed_length = got > 0 ? (size_t)got : 0;
    terminal->input_ended = got == 0 || (got < 0 && errno != EAGAIN);
}

/* Never blocks: during a long paste, the container may be waiting for us to read its echo. */
static void pass_keys(struct terminal *terminal)
{
    ssize_t taken = write(terminal->master, terminal->typed, terminal->typed_length);

    if (taken > 0) {
        terminal->typed_length -= (size_t)taken;
        memmove(terminal->typed, terminal->typed + taken, terminal->typed_length);
    }
}

int terminal_relay(struct terminal *terminal, int fd)
{
    for (bool hung_up = false;;) {
        bool wants_keys = !terminal->typed_length;
        struct signalfd_siginfo resized;
        struct pollfd watched[] = {
            {fd, POLLIN},
            {terminal->resize_fd, POLLIN},
            {wants_keys ? STDIN_FILENO : -1, POLLIN},
            {hung_up ? -1 : terminal->master, POLLIN | (terminal->typed_length ? POLLOUT : 0)},
        };
        int r = poll_until(watched, ARRAY_SIZE(watched), NO_DEADLINE);

        if (r < 0 || watched[0].revents)
            return r < 0 ? r : 0;
        if (watched[1].revents && read(terminal->resize_fd, &resized, sizeof(resized)) > 0)
            copy_size(terminal);
        if (watched[2].revents)
            read_keys(terminal);
        if (terminal->input_ended)
            return -ECANCELED; /* in raw mode, end of input means a hang-up */
        if (watched[3].revents & POLLOUT)
            pass_keys(terminal);
        if (watched[3].revents & ~POLLOUT)
            hung_up = show_output(terminal) == -EIO;
    }
}

void terminal_close(struct terminal *terminal)
{
    for (int i = 0; terminal->master >= 0 && i < LAST_READS && show_output(terminal) > 0; i++)
        continue;
    if (terminal->is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &terminal->usual);
    terminal->is_raw = false;
    fd_close(&terminal->listener);
    fd_close(&terminal->master);
    fd_close(&terminal->resize_fd);
}
