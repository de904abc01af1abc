/*
 * A web server with a known start-up time, for --ready. Usage: server 4|6 PORT LISTEN_MS HEALTHY_MS
 * It listens on the IPv4 or IPv6 loopback address LISTEN_MS after it starts, and prints a line. It
 * replies with 503 until HEALTHY_MS after it starts, and then with 200 to a GET of /health.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int listen_on(int family, uint16_t port)
{
    const struct sockaddr_in v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_in6 v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        (family == AF_INET ? bind(fd, (const struct sockaddr *)&v4, sizeof(v4))
                           : bind(fd, (const struct sockaddr *)&v6, sizeof(v6))) < 0 ||
        listen(fd, 16) < 0) {
        perror("cannot listen");
        exit(1);
    }
    return fd;
}

static void reply(int fd, double healthy_ms)
{
    char request[2048] = "", response[128];

    if (read(fd, request, sizeof(request) - 1) <= 0)
        return;
    int status = now_ms() < healthy_ms                       ? 503
                 : strncmp(request, "GET /health ", 12) == 0 ? 200
                                                             : 404;
    snprintf(response, sizeof(response), "HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n", status);
    send(fd, response, strlen(response), MSG_NOSIGNAL);
}

int main(int argc, char **argv)
{
    double begin_ms = now_ms();

    if (argc != 5)
        return 2;
    usleep((useconds_t)strtoul(argv[3], NULL, 10) * 1000);

    int listener =
        listen_on(*argv[1] == '6' ? AF_INET6 : AF_INET, (uint16_t)strtoul(argv[2], NULL, 10));
    puts("now listening");
    fflush(stdout);
    for (;;) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (fd < 0)
            continue;
        reply(fd, begin_ms + strtod(argv[4], NULL));
        close(fd);
    }
}
