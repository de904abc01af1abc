/* HTTP to a daemon, over one connection that is kept alive. One thread at a time may use it. */
#pragma once

#include "driver/engine/endpoint.h"
#include "util/json.h"

struct http;

struct http_request {
    const char *method;
    const char *path;
    const char *json;           /* the body, or NULL */
    const char *tar_path;       /* a file to send as the body instead */
    const char *const *headers; /* ends with NULL; may be NULL */
    /* If set, receives the body of a successful reply piece by piece. */
    void (*sink)(void *context, const char *bytes, size_t length);
    void *context;
    /*
     * If set, the reply must be 101 (Switching Protocols), and this receives the non-blocking
     * socket.
     */
    int *upgraded_fd;
    int netns_fd; /* if above 0, the network namespace to connect from */
};

/* `endpoint` is a Unix socket, tcp://HOST:PORT or http://HOST:PORT. Call libcurl_load() first. */
int http_open(const char *endpoint, struct http **http, struct error *err);
void http_close(struct http *http);

/*
 * `body`, if not NULL, gets the reply's body, which the caller frees. A status of 300 or more fails
 * with the daemon's message: -ENOENT for 404, -EACCES for 401 and 403, -EBUSY for 409, otherwise
 * -EREMOTEIO.
 */
int http_call(struct http *http, const struct http_request *request,
              const struct deadline *deadline, char **body, struct error *err);

/* Percent-encoded. The caller frees it. */
char *http_escape(const char *text);
