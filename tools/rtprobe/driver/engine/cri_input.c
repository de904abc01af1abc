/*
 * CRI takes stdin through a streaming server, whose address Attach returns. We use its WebSocket
 * protocol, in which each message starts with a channel number; 0 is stdin.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/engine/cri.h"
#include "util/libcurl.h"
#include "util/text.h"

/*
 * The header is opcode, length, a zero mask and the channel. A one-byte length allows 125 bytes, of
 * which the channel takes one.
 */
#define FRAME_HEADER_BYTES 7
#define FRAME_INPUT_BYTES 124

/*
 * The streaming server listens on the daemon's loopback interface. Opens the daemon's network
 * namespace, or returns -1 if we are already in it.
 */
static int open_daemon_network(const struct engine *engine)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/net", engine->pid);

    return process_shares_namespace(engine->pid, "net") ? -1 : open(path, O_RDONLY | O_CLOEXEC);
}

static int open_stream(struct call *call, const char *url, struct error *err)
{
    static const char *const headers[] = {
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        /* A constant key is enough, since the key only guards against caching proxies. */
        "Sec-WebSocket-Key: cnRwcm9iZS1zdGRpbi0wMA==",
        "Sec-WebSocket-Protocol: v4.channel.k8s.io",
        NULL,
    };
    const char *path =
        text_starts_with(url, "http://") ? strchr(url + strlen("http://"), '/') : NULL;
    AUTO_CLOSE int netns_fd = open_daemon_network(call->engine);

    if (!path)
        return error_set(err, EOPNOTSUPP, "its streaming server, %s, is not plain HTTP", url);
    if (http_open(url, &call->client.http, err) < 0)
        return error_code(err);
    const struct http_request request = {"GET", path, .headers = headers,
                                         .upgraded_fd = &call->container->stream_fds[0],
                                         .netns_fd = netns_fd};
    return http_call(call->client.http, &request, &call->deadline, NULL, err);
}

static int attach(struct engine_container *container, struct error *err)
{
    struct call call = {container->engine, container, .deadline = container->relay.deadline};
    Cri__Attach request = CRI__ATTACH__INIT;
    AUTO_REPLY Cri__Stream *stream = NULL;

    request.id = container->id;
    request.wants_stdin = true;
    int r = cri_connect(&call, err);
    if (r == 0)
        r = call_grpc(&call, CRI("Attach"), &request, &cri__stream__descriptor, &stream, err);
    if (r == 0)
        r = open_stream(&call, stream->url, err);
    grpc_close(call.client.grpc);
    http_close(call.client.http);
    return r;
}

/* Attaches only once there is input, so a container that takes none pays nothing for it. */
void *cri_feed_input(void *argument)
{
    static const uint8_t closing[] = {0x88, 0x80, 0, 0, 0, 0};
    uint8_t frame[FRAME_HEADER_BYTES + FRAME_INPUT_BYTES] = {0x82};
    struct engine_container *container = argument;
    struct relay *relay = &container->relay;
    struct error err;
    ssize_t length;

    while ((length = relay_read_input(relay, frame + FRAME_HEADER_BYTES, FRAME_INPUT_BYTES)) >= 0) {
        if (container->stream_fds[0] < 0 && attach(container, &err) < 0) {
            if (err.code != ECANCELED) /* the container has ended first */
                dprintf(relay->log_fd, "cannot attach to its stdin: %s\n", err.message);
            relay_end_output(relay); /* otherwise the suite would wait for an answer */
            break;
        }
        if (length == 0) {
            endpoint_write(&relay->deadline, container->stream_fds[0], closing, sizeof(closing),
                           &err);
            break;
        }
        frame[1] = (uint8_t)(0x80 | (length + 1));
        if (endpoint_write(&relay->deadline, container->stream_fds[0], frame,
                           FRAME_HEADER_BYTES + (size_t)length, &err) < 0)
            break;
    }
    return NULL;
}
