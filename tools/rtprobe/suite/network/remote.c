/* Connects the two machines of a --half run over TCP, and exchanges lines of JSON. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "host/net/link.h"
#include "host/net/route.h"
#include "suite/network/network.h"
#include "util/line_reader.h"
#include "util/message.h"
#include "util/quantity.h"
#include "util/stop.h"

#define CONTROL_LINK "control0"
#define CONTROL_BYTE 251 /* the last byte of the server's address; the client's is one more */
#define CONTROL_PORT 5199
#define RETRY_NS (100 * NS_PER_MS)

/* Creates a namespace with a macvlan on --interface, so that the real link needs no new address. */
static int create_control_link(struct remote *remote, const struct network_options *options,
                               uint32_t address, struct error *err)
{
    AUTO_NETNS struct netns machine = {0};
    struct link_state parent;

    if (netns_open(&machine, NETNS_OURS, err) < 0 ||
        link_read(&machine, options->interface, &parent, err) < 0 ||
        netns_create(&remote->netns, err) < 0 ||
        link_add_macvlan(&(struct link){&remote->netns, CONTROL_LINK}, &machine, options->interface,
                         err) < 0)
        return error_wrap(err, "--interface");
    if (parent.mtu < options->mtu)
        return error_set(err, EINVAL, "the MTU of %s is only %u; give --mtu %u", options->interface,
                         parent.mtu, parent.mtu);
    return address_add(&remote->netns, CONTROL_LINK, address, 24, err);
}

static int accept_client(struct remote *remote, const struct sockaddr_in *server,
                         uint64_t deadline_ns, struct error *err)
{
    AUTO_CLOSE int listener = -1;

    if (netns_tcp_socket(&remote->netns, &listener, err) < 0)
        return error_code(err);
    if (bind(listener, (const struct sockaddr *)server, sizeof(*server)) < 0 ||
        listen(listener, 1) < 0)
        return error_errno(err, "cannot listen on port %d", CONTROL_PORT);
    while (remote->fd < 0) {
        int r = wait_readable(listener, deadline_ns);

        if (r < 0)
            return error_set(err, -r, "interrupted");
        remote->fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    }
    return 0;
}

static int connect_to_server(struct remote *remote, const struct sockaddr_in *server,
                             uint64_t deadline_ns, struct error *err)
{
    while (nsi_clock_now_ns() < deadline_ns) {
        if (netns_tcp_socket(&remote->netns, &remote->fd, err) < 0)
            return error_code(err);

        struct pollfd watched = {remote->fd, POLLOUT};
        if ((connect(remote->fd, (const struct sockaddr *)server, sizeof(*server)) == 0 ||
             errno == EINPROGRESS) &&
            poll_until(&watched, 1, deadline_ns) > 0 && watched.revents == POLLOUT)
            return 0;
        fd_close(&remote->fd);
        if (sleep_for(RETRY_NS) < 0)
            return error_set(err, ECANCELED, "interrupted");
    }
    return error_set(err, ETIMEDOUT, "timed out");
}

static const char *other_side_name(const struct remote *remote)
{
    return side_names[remote->side == SIDE_SERVER ? SIDE_CLIENT : SIDE_SERVER];
}

int remote_open(struct remote *remote, enum side side, const struct session *session,
                const struct network_options *options, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + options->wait_ns;
    uint32_t underlay;
    const int on = 1;

    *remote = (struct remote){.fd = -1, side, options->wait_ns + 4 * session->settings.timeout_ns};
    if (topology_parse_underlay(options->subnet, &underlay, err) < 0 ||
        create_control_link(remote, options, underlay + CONTROL_BYTE + side, err) < 0)
        return error_code(err);

    const struct sockaddr_in server = {
        AF_INET, htons(CONTROL_PORT), {htonl(underlay + CONTROL_BYTE)}};
    message("waiting on %s for the %s half", options->interface, other_side_name(remote));
    int r = (side == SIDE_SERVER ? accept_client : connect_to_server)(remote, &server, deadline_ns,
                                                                      err);
    if (r == -ETIMEDOUT)
        return error_set(err, ETIMEDOUT,
                         "no %s half was found on %s in %s; it needs the same --subnet and the "
                         "same Ethernet segment",
                         other_side_name(remote), options->interface,
                         format_quantity((double)options->wait_ns, "ns").text);
    if (r == 0)
        setsockopt(remote->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    return r;
}

void remote_close(struct remote *remote)
{
    struct error ignored;

    fd_close(&remote->fd);
    if (remote->netns.netlink)
        link_delete(&remote->netns, CONTROL_LINK, &ignored);
    netns_close(&remote->netns);
}

/* Closes the connection: after a lost message, answers would be matched with the wrong requests. */
static int disconnect(struct remote *remote, int code, const char *why, struct error *err)
{
    fd_close(&remote->fd);
    return error_set(err, code, "lost the %s half: %s", other_side_name(remote), why);
}

int remote_send(struct remote *remote, json_object *message, struct error *err)
{
    AUTO_FREE char *line = xasprintf("%s\n", json_compact(message));
    size_t length = strlen(line);

    if (remote->fd < 0 || send(remote->fd, line, length, MSG_NOSIGNAL) != (ssize_t)length)
        return disconnect(remote, EPIPE, "the connection is closed", err);
    return 0;
}

/* The reader keeps nothing between calls, because the two machines take turns to send one line. */
int remote_receive(struct remote *remote, json_object **message, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + remote->timeout_ns;
    struct line_reader reader = {0};
    char *line;
    int r;

    while ((r = line_reader_next(&reader, remote->fd, &line)) == -EAGAIN) {
        r = wait_readable(remote->fd, deadline_ns);
        if (r < 0)
            return disconnect(remote, -r,
                              r == -ECANCELED ? "interrupted" : "it did not answer in time", err);
    }
    if (r == -EMSGSIZE)
        return disconnect(remote, EPROTO, "its message is too long", err);
    if (r < 0)
        return disconnect(remote, EPIPE, "the connection is closed", err);
    if (json_parse(line, strlen(line), message, err) < 0)
        return disconnect(remote, EPROTO, "its message is not JSON", err);
    return 0;
}
