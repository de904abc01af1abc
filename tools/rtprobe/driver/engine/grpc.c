#include "driver/engine/grpc.h"

#include <ctype.h>
#include <endian.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/libnghttp2.h"

#define FRAME_HEADER_BYTES 5
#define MAX_REPLY_BYTES ((size_t)64 << 20)

struct grpc {
    char *endpoint;
    char *namespace;
    int fd;
    nghttp2_session *session; /* NULL while there is no connection */
};

struct exchange {
    uint8_t *request;
    size_t request_length, sent;
    uint8_t *reply;
    size_t reply_length;
    long http_status;
    long status; /* -1 until the grpc-status header or trailer arrives */
    char *message;
    bool closed;
    uint32_t reset_code;
};

char *grpc_decode_message(const char *encoded, size_t length)
{
    char *text = xcalloc(length + 1, 1), *end = text;

    for (size_t i = 0; i < length; i++) {
        if (encoded[i] == '%' && i + 2 < length && isxdigit((unsigned char)encoded[i + 1]) &&
            isxdigit((unsigned char)encoded[i + 2])) {
            *end++ = (char)strtol((char[]){encoded[i + 1], encoded[i + 2], '\0'}, NULL, 16);
            i += 2;
        } else {
            *end++ = encoded[i];
        }
    }
    return text;
}

int grpc_join_frames(uint8_t *bytes, size_t *length, struct error *err)
{
    size_t joined = 0;

    for (size_t at = 0; at < *length;) {
        uint32_t size;

        if (*length - at < FRAME_HEADER_BYTES)
            return error_set(err, EPROTO, "the daemon's reply is cut short");
        if (bytes[at] != 0)
            return error_set(err, EPROTO,
                             "the daemon's reply is compressed, which we did not ask for");
        memcpy(&size, bytes + at + 1, sizeof(size));
        size = be32toh(size);
        at += FRAME_HEADER_BYTES;
        if (size > *length - at)
            return error_set(err, EPROTO, "the daemon's reply is cut short");
        memmove(bytes + joined, bytes + at, size);
        joined += size;
        at += size;
    }
    *length = joined;
    return 0;
}

static int take_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                       size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                       void *unused)
{
    struct exchange *exchange =
        libnghttp2.session_get_stream_user_data(session, frame->hd.stream_id);
    const char *key = (const char *)name, *text = (const char *)value; /* both end with NUL */

    (void)name_length, (void)flags, (void)unused;
    if (!exchange)
        return 0;
    if (strcmp(key, ":status") == 0)
        exchange->http_status = strtol(text, NULL, 10);
    else if (strcmp(key, "grpc-status") == 0 && isdigit(*value))
        exchange->status = strtol(text, NULL, 10);
    else if (strcmp(key, "grpc-message") == 0 && !exchange->message)
        exchange->message = grpc_decode_message(text, value_length);
    return 0;
}

static int take_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                     size_t length, void *unused)
{
    struct exchange *exchange = libnghttp2.session_get_stream_user_data(session, stream);

    (void)flags, (void)unused;
    if (!exchange || exchange->reply_length + length > MAX_REPLY_BYTES)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    exchange->reply = xreallocarray(exchange->reply, exchange->reply_length + length + 1, 1);
    memcpy(exchange->reply + exchange->reply_length, bytes, length);
    exchange->reply_length += length;
    return 0;
}

static int note_close(nghttp2_session *session, int32_t stream, uint32_t code, void *unused)
{
    struct exchange *exchange = libnghttp2.session_get_stream_user_data(session, stream);

    (void)unused;
    if (exchange) {
        exchange->closed = true;
        exchange->reset_code = code;
    }
    return 0;
}

static ssize_t give_data(nghttp2_session *session, int32_t stream, uint8_t *buffer, size_t size,
                         uint32_t *flags, nghttp2_data_source *source, void *unused)
{
    struct exchange *exchange = source->ptr;
    size_t left = exchange->request_length - exchange->sent;
    size_t length = left < size ? left : size;

    (void)session, (void)stream, (void)unused;
    memcpy(buffer, exchange->request + exchange->sent, length);
    exchange->sent += length;
    if (length == left)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)length;
}

static void disconnect(struct grpc *grpc)
{
    libnghttp2.session_del(grpc->session);
    grpc->session = NULL;
    fd_close(&grpc->fd);
}

static int reconnect(struct grpc *grpc, struct error *err)
{
    nghttp2_session_callbacks *callbacks;

    disconnect(grpc);
    grpc->fd = endpoint_connect(grpc->endpoint, err);
    if (grpc->fd < 0)
        return error_code(err);

    if (libnghttp2.session_callbacks_new(&callbacks) < 0)
        abort();
    libnghttp2.session_callbacks_set_on_header_callback(callbacks, take_header);
    libnghttp2.session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_data);
    libnghttp2.session_callbacks_set_on_stream_close_callback(callbacks, note_close);
    if (libnghttp2.session_client_new(&grpc->session, callbacks, NULL) < 0)
        abort();
    libnghttp2.session_callbacks_del(callbacks);
    libnghttp2.submit_settings(grpc->session, NGHTTP2_FLAG_NONE, NULL, 0);
    return 0;
}

int grpc_open(const char *endpoint, const char *namespace, struct grpc **grpc, struct error *err)
{
    if (libnghttp2_load(err) < 0)
        return error_code(err);

    struct grpc *opened = xcalloc(1, sizeof(*opened));
    *opened = (struct grpc){xstrdup(endpoint), namespace ? xstrdup(namespace) : NULL, .fd = -1};
    if (reconnect(opened, err) < 0) {
        grpc_close(opened);
        return error_code(err);
    }
    *grpc = opened;
    return 0;
}

void grpc_close(struct grpc *grpc)
{
    if (!grpc)
        return;
    disconnect(grpc);
    free(grpc->endpoint);
    free(grpc->namespace);
    free(grpc);
}

/* Sends all pending frames in one write, so that the daemon wakes only once. */
static int send_frames(struct grpc *grpc, const struct deadline *deadline, struct error *err)
{
    AUTO_FREE uint8_t *frames = NULL;
    const uint8_t *frame;
    size_t length = 0;

    for (ssize_t size; (size = libnghttp2.session_mem_send(grpc->session, &frame)) > 0;) {
        frames = xreallocarray(frames, length + (size_t)size, 1);
        memcpy(frames + length, frame, (size_t)size);
        length += (size_t)size;
    }
    return endpoint_write(deadline, grpc->fd, frames, length, err);
}

static int receive_frames(struct grpc *grpc, struct error *err)
{
    uint8_t buffer[1 << 14];
    ssize_t length = read(grpc->fd, buffer, sizeof(buffer));

    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (length <= 0)
        return error_set(err, ECONNRESET, "lost the connection to the daemon at %s",
                         grpc->endpoint);
    if (libnghttp2.session_mem_recv(grpc->session, buffer, (size_t)length) < 0 ||
        !libnghttp2.session_want_read(grpc->session))
        return error_set(err, EPROTO, "%s does not speak gRPC, or hung up", grpc->endpoint);
    return 0;
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

static int send_and_receive(struct grpc *grpc, const char *method, struct exchange *exchange,
                            const struct deadline *deadline, struct error *err)
{
    const nghttp2_data_provider body = {.source.ptr = exchange, .read_callback = give_data};
    const nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", "http"),
        header(":path", method),
        header(":authority", "localhost"),
        header("content-type", "application/grpc"),
        header("te", "trailers"),
        header("containerd-namespace", grpc->namespace ? grpc->namespace : ""),
    };
    size_t count = ARRAY_SIZE(headers) - !grpc->namespace;

    if (libnghttp2.submit_request(grpc->session, NULL, headers, count, &body, exchange) < 0)
        return error_set(err, ECONNRESET, "the daemon at %s takes no more calls", grpc->endpoint);
    while (!exchange->closed) {
        if (send_frames(grpc, deadline, err) < 0)
            return error_code(err);
        if (exchange->closed)
            break;
        if (endpoint_wait(deadline, grpc->fd, POLLIN, err) < 0 ||
            (receive_frames(grpc, err) < 0 && !exchange->closed))
            return error_code(err);
    }
    return 0;
}

static int check_reply(const struct exchange *exchange, struct error *err)
{
    static const int codes[] = {
        [5] = ENOENT, [6] = EEXIST, [7] = EACCES, [9] = EBUSY, [12] = EOPNOTSUPP, [16] = EACCES,
    };
    long status = exchange->status;

    if (status == 0)
        return 0;
    if (status < 0)
        return error_set(err, EPROTO,
                         "the daemon ended the call with no gRPC status (HTTP %ld, %s)",
                         exchange->http_status, libnghttp2.http2_strerror(exchange->reset_code));
    int code = status < (long)ARRAY_SIZE(codes) && codes[status] ? codes[status] : EREMOTEIO;
    return error_set(err, code, "%.800s (gRPC status %ld)",
                     exchange->message ? exchange->message : "failed", status);
}

static int unpack(struct exchange *exchange, const ProtobufCMessageDescriptor *type, void *reply,
                  struct error *err)
{
    if (grpc_join_frames(exchange->reply, &exchange->reply_length, err) < 0)
        return error_code(err);

    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, NULL, exchange->reply_length, exchange->reply);
    if (!message)
        return error_set(err, EPROTO, "the daemon's reply is not a valid %s", type->short_name);
    *(void **)reply = message;
    return 0;
}

int grpc_call(struct grpc *grpc, const char *method, const void *request,
              const ProtobufCMessageDescriptor *reply_type, void *reply,
              const struct deadline *deadline, struct error *err)
{
    /* The daemon may have been restarted since the last call. */
    bool usable = grpc->session && receive_frames(grpc, err) == 0 &&
                  libnghttp2.session_check_request_allowed(grpc->session);
    if (!usable && reconnect(grpc, err) < 0)
        return error_code(err);

    size_t size = request ? protobuf_c_message_get_packed_size(request) : 0;
    struct exchange exchange = {xcalloc(FRAME_HEADER_BYTES + size, 1), FRAME_HEADER_BYTES + size,
                                .status = -1};
    memcpy(exchange.request + 1, &(uint32_t){htobe32((uint32_t)size)}, sizeof(uint32_t));
    if (request)
        protobuf_c_message_pack(request, exchange.request + FRAME_HEADER_BYTES);

    int r = send_and_receive(grpc, method, &exchange, deadline, err);
    if (r < 0)
        disconnect(grpc); /* disconnecting also cancels the call */
    else
        r = check_reply(&exchange, err);
    if (r == 0 && reply_type)
        r = unpack(&exchange, reply_type, reply, err);

    free(exchange.request);
    free(exchange.reply);
    free(exchange.message);
    return r;
}

void grpc_release_reply(void *reply)
{
    ProtobufCMessage *message = *(void **)reply;

    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}
