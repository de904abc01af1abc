#include "driver/engine/endpoint.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/file.h"
#include "util/quantity.h"
#include "util/text.h"

static int wait_error(int r, struct error *err)
{
    if (r == -ECANCELED)
        return error_set(err, ECANCELED, "interrupted");
    if (r == -ETIMEDOUT)
        return error_set(err, ETIMEDOUT, "the daemon did not answer in time");
    return r < 0 ? error_set(err, -r, "cannot wait for the daemon: %s", strerror(-r)) : 0;
}

int endpoint_wait(const struct deadline *deadline, int fd, short events, struct error *err)
{
    return wait_error(deadline_wait(deadline, fd, events), err);
}

int endpoint_sleep(const struct deadline *deadline, int fd, int duration_ms, struct error *err)
{
    struct deadline wake = *deadline;

    wake.at_ns = duration_ms ? nsi_clock_now_ns() + (uint64_t)duration_ms * NS_PER_MS : 0;
    int r = deadline_wait(&wake, fd, POLLIN);
    if (r == 0 || r == -ETIMEDOUT)
        r = nsi_clock_now_ns() >= deadline->at_ns ? -ETIMEDOUT : 0;
    return wait_error(r, err);
}

int endpoint_write(const struct deadline *deadline, int fd, const void *bytes, size_t length,
                   struct error *err)
{
    for (const char *rest = bytes; length;) {
        ssize_t written = send(fd, rest, length, MSG_NOSIGNAL);
        if (written < 0 && errno == ENOTSOCK)
            written = write(fd, rest, length);

        if (written >= 0) {
            rest += written;
            length -= (size_t)written;
        } else if (errno != EAGAIN && errno != EINTR) {
            return error_errno(err, "lost the connection to the daemon");
        } else if (endpoint_wait(deadline, fd, POLLOUT, err) < 0) {
            return error_code(err);
        }
    }
    return 0;
}

const char *endpoint_path(const char *endpoint)
{
    if (text_starts_with(endpoint, "unix://"))
        return endpoint + strlen("unix://");
    if (text_starts_with(endpoint, "unix:"))
        return endpoint + strlen("unix:");
    return strstr(endpoint, "://") ? NULL : endpoint;
}

int endpoint_connect(const char *endpoint, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = endpoint_path(endpoint);

    if (!path || !*path)
        return error_set(err, EINVAL, "%s is not a Unix socket; write unix:///PATH", endpoint);
    if (strlen(path) >= sizeof(address.sun_path))
        return error_set(err, ENAMETOOLONG, "the path %s is too long for a socket", path);
    memcpy(address.sun_path, path, strlen(path));

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    fd_close(&fd);
    if (errno == EACCES || errno == EPERM)
        return error_set(err, EACCES,
                         "permission denied on %s; run as root, or join the socket's group", path);
    if (errno == ENOENT || errno == ECONNREFUSED)
        return error_set(err, ECONNREFUSED, "no daemon listens at %s", path);
    return error_errno(err, "cannot connect to %s", path);
}

pid_t endpoint_peer(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}
