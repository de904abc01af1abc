#include "host/net/netns.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "host/net/link.h"
#include "util/libnl.h"

#define THREAD_NETNS "/proc/thread-self/ns/net"
#define NEW_NAMESPACE (-1)

/*
 * Moves the calling thread into the namespace `fd`, and saves the original one in `*original_fd`. A
 * socket or a /proc/sys/net file stays tied to the namespace in which it was opened.
 */
static int enter(int fd, int *original_fd, struct error *err)
{
    *original_fd = open(THREAD_NETNS, O_RDONLY | O_CLOEXEC);
    if (*original_fd < 0)
        return error_errno(err, "cannot open " THREAD_NETNS);
    /*
     * Check first that we can return. Root in a user namespace may be allowed to leave its network
     * namespace but not to re-enter it.
     */
    if (setns(*original_fd, CLONE_NEWNET) == 0 &&
        (fd == NEW_NAMESPACE ? unshare(CLONE_NEWNET) : setns(fd, CLONE_NEWNET)) == 0)
        return 0;

    fd_close(original_fd);
    if (errno == EPERM)
        return error_set(err, EPERM, "building networks takes root; run rtprobe with sudo");
    return error_errno(err, "cannot %s a network namespace", fd < 0 ? "make" : "enter");
}

static void leave(int *original_fd)
{
    /* Continuing in the wrong namespace would put links and rules in the wrong place. */
    if (*original_fd >= 0 && setns(*original_fd, CLONE_NEWNET) < 0)
        abort();
    fd_close(original_fd);
}
#define AUTO_LEAVE __attribute__((cleanup(leave)))

/* The kernel's answer to the request that has just failed. netlink_check() clears it. */
static _Thread_local struct error kernel_error;

/* libnl's error codes merge several errno values and drop the kernel's extended message. */
static int save_kernel_error(struct sockaddr_nl *from, struct nlmsgerr *answer, void *unused)
{
    struct nlmsghdr *header = (void *)((char *)answer - NLMSG_HDRLEN);
    const struct nlattr *reason = libnl.nlmsg_find_attr(header, sizeof(*answer), NLMSGERR_ATTR_MSG);
    bool explained = reason && (header->nlmsg_flags & NLM_F_CAPPED);

    (void)from;
    (void)unused;
    error_format(&kernel_error, -answer->error, "%s",
                 explained ? libnl.nla_get_string(reason) : strerror(-answer->error));
    return NL_STOP;
}

/* Opens the namespace that the calling thread is in. */
static int open_current(struct netns *netns, struct error *err)
{
    const int on = 1;

    if (libnl_load(err) < 0)
        return error_code(err);
    int fd = open(THREAD_NETNS, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot open " THREAD_NETNS);
    *netns = (struct netns){libnl.nl_socket_alloc(), fd};
    if (!netns->netlink)
        abort();
    snprintf(netns->path, sizeof(netns->path), "/proc/%d/fd/%d", getpid(), fd);

    int r = libnl.nl_connect(netns->netlink, NETLINK_ROUTE);
    if (r < 0) {
        netns_close(netns);
        return error_set(err, EIO, "cannot open a netlink socket: %s", libnl.nl_geterror(r));
    }
    setsockopt(libnl.nl_socket_get_fd(netns->netlink), SOL_NETLINK, NETLINK_EXT_ACK, &on,
               sizeof(on));
    setsockopt(libnl.nl_socket_get_fd(netns->netlink), SOL_NETLINK, NETLINK_CAP_ACK, &on,
               sizeof(on));
    libnl.nl_socket_modify_err_cb(netns->netlink, NL_CB_CUSTOM, save_kernel_error, NULL);
    return 0;
}

int netns_create(struct netns *netns, struct error *err)
{
    AUTO_LEAVE int original_fd = -1;
    struct error no_ipv6;

    if (enter(NEW_NAMESPACE, &original_fd, err) < 0 || open_current(netns, err) < 0)
        return error_code(err);
    /* IPv6 neighbour discovery would add traffic to the links whose bytes we count. */
    file_write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1", &no_ipv6);
    if (link_up(netns, "lo", err) < 0) {
        netns_close(netns);
        return error_code(err);
    }
    return 0;
}

int netns_open(struct netns *netns, const char *path, struct error *err)
{
    AUTO_LEAVE int original_fd = -1;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot open %s", path);
    return enter(fd, &original_fd, err) < 0 ? error_code(err) : open_current(netns, err);
}

void netns_close(struct netns *netns)
{
    if (netns->netlink) {
        libnl.nl_socket_free(netns->netlink);
        close(netns->fd);
    }
    *netns = (struct netns){0};
}

int netns_set(const struct netns *netns, const char *name, const char *value, struct error *err)
{
    AUTO_LEAVE int original_fd = -1;
    AUTO_FREE char *path = xasprintf("/proc/sys/net/%s", name);

    return enter(netns->fd, &original_fd, err) < 0 ? error_code(err) : file_write(path, value, err);
}

int netns_hide_settings(const struct netns *netns, const char *dir, struct error *err)
{
    AUTO_LEAVE int original_fd = -1;
    AUTO_FREE char *path = xasprintf("/proc/sys/net/%s", dir);

    if (enter(netns->fd, &original_fd, err) < 0)
        return error_code(err);
    if (mount("tmpfs", path, "tmpfs", MS_RDONLY, NULL) < 0)
        return error_errno(err, "cannot mount over %s", path);
    return 0;
}

int netns_tcp_socket(const struct netns *netns, int *fd, struct error *err)
{
    AUTO_LEAVE int original_fd = -1;

    if (enter(netns->fd, &original_fd, err) < 0)
        return error_code(err);
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return *fd < 0 ? error_errno(err, "cannot make a socket") : 0;
}

int netlink_check(int result, struct error *err)
{
    struct error kernel = kernel_error;

    kernel_error.code = 0;
    if (result >= 0)
        return 0;
    if (kernel.code)
        return error_set(err, kernel.code, "%s", kernel.message);
    return error_set(err, result == -NLE_NODEV ? ENODEV : EIO, "%s", libnl.nl_geterror(result));
}
