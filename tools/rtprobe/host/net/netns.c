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

/* Sockets and the files of /proc/sys/net belong to the namespace in which they were opened. */
static int visit(int fd, int *home_fd, struct error *err)
{
    *home_fd = open(THREAD_NETNS, O_RDONLY | O_CLOEXEC);
    if (*home_fd < 0)
        return error_errno(err, "cannot open " THREAD_NETNS);
    /* Root of a user namespace may leave the machine's network namespace, but not return to it. */
    if (setns(*home_fd, CLONE_NEWNET) == 0 &&
        (fd == NEW_NAMESPACE ? unshare(CLONE_NEWNET) : setns(fd, CLONE_NEWNET)) == 0)
        return 0;

    fd_close(home_fd);
    if (errno == EPERM)
        return error_set(err, EPERM, "building networks takes root; run rtprobe with sudo");
    return error_errno(err, "cannot %s a network namespace", fd < 0 ? "make" : "enter");
}

static void go_home(int *home_fd)
{
    /* To go on in the wrong namespace would put links and rules in the wrong place. */
    if (*home_fd >= 0 && setns(*home_fd, CLONE_NEWNET) < 0)
        abort();
    fd_close(home_fd);
}
#define AUTO_HOME __attribute__((cleanup(go_home)))

static int hold_current(struct netns *netns, struct error *err)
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
    /* A refusal or a dump ends with no acknowledgement, which libnl's own count would miss. */
    libnl.nl_socket_disable_seq_check(netns->netlink);
    libnl.nl_socket_disable_auto_ack(netns->netlink);
    return 0;
}

int netns_create(struct netns *netns, struct error *err)
{
    AUTO_HOME int home_fd = -1;
    struct error no_ipv6;

    if (visit(NEW_NAMESPACE, &home_fd, err) < 0 || hold_current(netns, err) < 0)
        return error_code(err);
    /* Neighbour discovery would chatter on the links that we count. */
    file_write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1", &no_ipv6);
    if (link_up(netns, "lo", err) < 0) {
        netns_close(netns);
        return error_code(err);
    }
    return 0;
}

int netns_open(struct netns *netns, const char *path, struct error *err)
{
    AUTO_HOME int home_fd = -1;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot open %s", path);
    return visit(fd, &home_fd, err) < 0 ? error_code(err) : hold_current(netns, err);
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
    AUTO_HOME int home_fd = -1;
    AUTO_FREE char *path = xasprintf("/proc/sys/net/%s", name);

    return visit(netns->fd, &home_fd, err) < 0 ? error_code(err) : file_write(path, value, err);
}

int netns_hide_settings(const struct netns *netns, const char *dir, struct error *err)
{
    AUTO_HOME int home_fd = -1;
    AUTO_FREE char *path = xasprintf("/proc/sys/net/%s", dir);

    if (visit(netns->fd, &home_fd, err) < 0)
        return error_code(err);
    if (mount("tmpfs", path, "tmpfs", MS_RDONLY, NULL) < 0)
        return error_errno(err, "cannot cover %s", path);
    return 0;
}

int netns_tcp_socket(const struct netns *netns, int *fd, struct error *err)
{
    AUTO_HOME int home_fd = -1;

    if (visit(netns->fd, &home_fd, err) < 0)
        return error_code(err);
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return *fd < 0 ? error_errno(err, "cannot make a socket") : 0;
}

struct nl_msg *netns_new_request(int type, int flags, void *header, size_t size)
{
    struct nl_msg *message = libnl.nlmsg_alloc_simple(type, flags);

    if (!message)
        abort();
    libnl.nlmsg_append(message, header, size, NLMSG_ALIGNTO);
    return message;
}

/* libnl's own codes blur the errno and drop the kernel's sentence. */
static int keep_refusal(struct sockaddr_nl *from, struct nlmsgerr *refusal, void *err)
{
    const struct nlmsghdr *header = (const void *)((const char *)refusal - NLMSG_HDRLEN);
    const struct nlattr *reason =
        libnl.nlmsg_find_attr((struct nlmsghdr *)header, sizeof(*refusal), NLMSGERR_ATTR_MSG);
    bool explained = reason && (header->nlmsg_flags & NLM_F_CAPPED);

    (void)from;
    error_format(err, -refusal->error, "%s",
                 explained ? libnl.nla_get_string(reason) : strerror(-refusal->error));
    return NL_STOP;
}

int netns_request(const struct netns *netns, struct nl_msg *request, netns_reader *reader,
                  void *context, struct error *err)
{
    struct nl_cb *callbacks = libnl.nl_socket_get_cb(netns->netlink);
    struct error refusal = {0};

    /* Each request has exactly one answer: what the reader wants, or else an acknowledgement. */
    if (!reader)
        libnl.nlmsg_hdr(request)->nlmsg_flags |= NLM_F_ACK;
    libnl.nl_cb_set(callbacks, NL_CB_VALID, NL_CB_CUSTOM, reader, context);
    libnl.nl_cb_err(callbacks, NL_CB_CUSTOM, keep_refusal, &refusal);
    int r = libnl.nl_send_auto(netns->netlink, request);
    if (r >= 0)
        r = libnl.nl_recvmsgs(netns->netlink, callbacks);
    libnl.nl_cb_put(callbacks);
    libnl.nlmsg_free(request);

    if (refusal.code)
        return error_set(err, refusal.code, "%s", refusal.message);
    return r < 0 ? error_set(err, EIO, "netlink: %s", libnl.nl_geterror(r)) : 0;
}
