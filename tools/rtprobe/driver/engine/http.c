#include "driver/engine/http.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/file.h"
#include "util/libcurl.h"
#include "util/text.h"

#define MAX_BODY_BYTES ((size_t)64 << 20)

struct http {
    CURLM *multi; /* keeps the connection open, and lets us cancel a wait */
    CURL *easy;
    char *endpoint;
    char *base_url;
    int socket_fd; /* the most recently opened socket, which libcurl closes */
};

struct exchange {
    struct http *http;
    const struct http_request *request;
    struct curl_slist *headers;
    FILE *upload;
    long status;
    char *body;
    size_t body_length;
};

int http_open(const char *endpoint, struct http **http, struct error *err)
{
    bool is_tcp = text_starts_with(endpoint, "tcp://") || text_starts_with(endpoint, "http://");

    if (!is_tcp && !endpoint_path(endpoint))
        return error_set(err, EINVAL,
                         "cannot use %s: only unix:// and tcp:// are supported; run rtprobe on the "
                         "daemon's host",
                         endpoint);
    *http = xcalloc(1, sizeof(**http));
    **http = (struct http){
        .multi = libcurl.multi_init(),
        .easy = libcurl.easy_init(),
        .endpoint = xstrdup(endpoint),
        .base_url = xasprintf("http%s", is_tcp ? strstr(endpoint, "://") : "://localhost"),
        .socket_fd = -1,
    };
    char *slash = strchr((*http)->base_url + strlen("http://"), '/');
    if (slash)
        *slash = '\0';
    return 0;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    libcurl.easy_cleanup(http->easy);
    libcurl.multi_cleanup(http->multi);
    free(http->endpoint);
    free(http->base_url);
    free(http);
}

char *http_escape(const char *text)
{
    char *escaped = libcurl.easy_escape(NULL, text, 0);
    char *copy = xstrdup(escaped ? escaped : "");

    libcurl.free(escaped);
    return copy;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    const struct exchange *exchange = context;
    int netns_fd = exchange->request->netns_fd;
    AUTO_CLOSE int home_fd =
        netns_fd > 0 ? open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC) : -1;

    (void)purpose;
    if (netns_fd > 0 && (home_fd < 0 || setns(netns_fd, CLONE_NEWNET) < 0))
        return CURL_SOCKET_BAD;
    exchange->http->socket_fd =
        socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (netns_fd > 0 && setns(home_fd, CLONE_NEWNET) < 0)
        abort(); /* the thread would go on in the wrong network namespace */
    return exchange->http->socket_fd;
}

static size_t take_header(char *line, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    int *upgraded_fd = exchange->request->upgraded_fd;

    libcurl.easy_getinfo(exchange->http->easy, CURLINFO_RESPONSE_CODE, &exchange->status);
    if (!upgraded_fd || exchange->status != 101 || (line[0] != '\r' && line[0] != '\n'))
        return size * count;

    /* The rest is not HTTP. Keep a copy of the socket, and make libcurl abort the transfer. */
    *upgraded_fd = fcntl(exchange->http->socket_fd, F_DUPFD_CLOEXEC, 3);
    return 0;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    size_t length = size * count;

    if (exchange->request->sink && exchange->status < 300) {
        exchange->request->sink(exchange->request->context, bytes, length);
        return length;
    }
    if (exchange->body_length + length > MAX_BODY_BYTES)
        return 0;
    exchange->body = xreallocarray(exchange->body, exchange->body_length + length + 1, 1);
    memcpy(exchange->body + exchange->body_length, bytes, length);
    exchange->body[exchange->body_length += length] = '\0';
    return length;
}

static void add_header(struct exchange *exchange, const char *header)
{
    exchange->headers = libcurl.slist_append(exchange->headers, header);
}

static int set_body(struct exchange *exchange, struct error *err)
{
    const struct http_request *request = exchange->request;
    CURL *easy = exchange->http->easy;
    struct stat status;

    if (request->tar_path) {
        exchange->upload = fopen(request->tar_path, "re");
        if (!exchange->upload || fstat(fileno(exchange->upload), &status) < 0)
            return error_errno(err, "cannot read %s", request->tar_path);
        libcurl.easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        libcurl.easy_setopt(easy, CURLOPT_READDATA, exchange->upload);
        libcurl.easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)status.st_size);
        add_header(exchange, "Content-Type: application/x-tar");
    } else if (strcmp(request->method, "POST") == 0) {
        libcurl.easy_setopt(easy, CURLOPT_POSTFIELDS, request->json ? request->json : "");
        add_header(exchange, request->json ? "Content-Type: application/json" : "Content-Type:");
    }
    add_header(exchange, "Expect:");
    return 0;
}

static int set_up(struct exchange *exchange, struct error *err)
{
    const struct http_request *request = exchange->request;
    AUTO_FREE char *url = xasprintf("%s%s", exchange->http->base_url, request->path);
    CURL *easy = exchange->http->easy;

    libcurl.easy_reset(easy);
    if (set_body(exchange, err) < 0)
        return error_code(err);
    for (const char *const *header = request->headers; header && *header; header++)
        add_header(exchange, *header);

    libcurl.easy_setopt(easy, CURLOPT_URL, url);
    libcurl.easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, endpoint_path(exchange->http->endpoint));
    libcurl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    libcurl.easy_setopt(easy, CURLOPT_HTTPHEADER, exchange->headers);
    libcurl.easy_setopt(easy, CURLOPT_PROXY, "");
    libcurl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    libcurl.easy_setopt(easy, CURLOPT_OPENSOCKETDATA, exchange);
    libcurl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    libcurl.easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    libcurl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    libcurl.easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    return 0;
}

/* libcurl does its own waiting, and cannot see the deadline or a stop request. */
#define CHECK_DEADLINE_MS 100

static int transfer(struct http *http, const struct deadline *deadline, CURLcode *code,
                    struct error *err)
{
    struct curl_waitfd cancel = {deadline->cancel_fd, CURL_WAIT_POLLIN};
    int running = 0, left, r = 0;

    libcurl.multi_add_handle(http->multi, http->easy);
    while (r == 0 && libcurl.multi_perform(http->multi, &running) == CURLM_OK && running) {
        libcurl.multi_poll(http->multi, &cancel, cancel.fd >= 0, CHECK_DEADLINE_MS, NULL);
        r = endpoint_sleep(deadline, -1, 0, err); /* only checks the deadline */
    }
    const CURLMsg *done = libcurl.multi_info_read(http->multi, &left);
    *code = done ? done->data.result : CURLE_FAILED_INIT;
    libcurl.multi_remove_handle(http->multi, http->easy);
    return r;
}

static int explain_transport(const struct http *http, CURLcode code, struct error *err)
{
    if (code == CURLE_WRITE_ERROR)
        return error_set(err, EFBIG, "the daemon's reply is larger than 64 MiB");
    if (code != CURLE_COULDNT_CONNECT && code != CURLE_COULDNT_RESOLVE_HOST)
        return error_set(err, ECONNRESET, "lost the connection to the daemon at %s: %s",
                         http->endpoint, libcurl.easy_strerror(code));

    if (endpoint_path(http->endpoint)) { /* connect again, to get the errno */
        AUTO_CLOSE int fd = endpoint_connect(http->endpoint, err);
        if (fd < 0)
            return error_code(err);
    }
    return error_set(err, ECONNREFUSED, "no daemon listens at %s", http->endpoint);
}

static int explain_status(const struct exchange *exchange, struct error *err)
{
    AUTO_JSON json_object *reply = NULL;
    long status = exchange->status;
    int code = status == 404                    ? ENOENT
               : status == 409                  ? EBUSY
               : status == 401 || status == 403 ? EACCES
                                                : EREMOTEIO;

    json_parse(exchange->body, exchange->body_length, &reply, err);
    const char *text = json_get_text(reply, "message");
    text = text ? text : exchange->body;
    int length = (int)strnlen(text, 700);
    return error_set(err, code, "%.*s (HTTP %ld)", length - (length && text[length - 1] == '\n'),
                     text, status);
}

static int check_reply(const struct exchange *exchange, CURLcode code, struct error *err)
{
    const int *upgraded_fd = exchange->request->upgraded_fd;

    if (upgraded_fd && *upgraded_fd >= 0)
        return 0;
    if (code != CURLE_OK)
        return explain_transport(exchange->http, code, err);
    return exchange->status >= 300 || upgraded_fd ? explain_status(exchange, err) : 0;
}

int http_call(struct http *http, const struct http_request *request,
              const struct deadline *deadline, char **body, struct error *err)
{
    struct exchange exchange = {http, request, .body = xstrdup("")};
    CURLcode code;

    int r = set_up(&exchange, err);
    if (r == 0)
        r = transfer(http, deadline, &code, err);
    if (r == 0)
        r = check_reply(&exchange, code, err);

    libcurl.slist_free_all(exchange.headers);
    if (exchange.upload)
        fclose(exchange.upload);
    if (r == 0 && body)
        *body = exchange.body;
    else
        free(exchange.body);
    return r;
}
