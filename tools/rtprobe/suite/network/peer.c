#include "suite/network/peer.h"

#include <string.h>

#include "host/rootfs.h"
#include "util/quantity.h"
#include "util/stop.h"

#define OUTPUT_LIMIT (1 << 20)
#define CHUNK 16384

struct container_spec peer_spec(void)
{
    /* iperf3 maps its buffer from a file there, which then is memory for every target. */
    static const char *const environment[] = {"TMPDIR=/dev/shm", NULL};

    return (struct container_spec){.env = environment, .cwd = ROOTFS_BIN};
}

void mark_clear(struct mark *mark)
{
    free(mark->before);
    free(mark->detail);
    *mark = (struct mark){0};
}

/* Takes the output up to the end of the whole line that starts with "@NAME", if there is one. */
static bool take_mark(struct peer *peer, const char *name, struct mark *mark)
{
    char *end;

    for (char *line = peer->output; line && (end = strchr(line, '\n')); line = end + 1) {
        if (line[0] != '@' || strncmp(line + 1, name, strlen(name)) != 0)
            continue;
        const char *detail = line + 1 + strlen(name);
        detail += *detail == ' ';
        *mark = (struct mark){xstrndup(peer->output, (size_t)(line - peer->output)),
                              xstrndup(detail, (size_t)(end - detail))};
        peer->length -= (size_t)(end + 1 - peer->output);
        memmove(peer->output, end + 1, peer->length + 1);
        return true;
    }
    return false;
}

static int read_more(struct peer *peer, struct error *err)
{
    AUTO_MARK struct mark failure = {0};

    if (peer->length > OUTPUT_LIMIT)
        return error_set(err, EFBIG, "the %s wrote more than 1 MiB", peer->role);
    peer->read_ns = nsi_clock_now_ns();
    peer->output = xreallocarray(peer->output, peer->length + CHUNK + 1, 1);
    ssize_t got = container_read(peer->container, peer->output + peer->length, CHUNK);
    peer->length += got > 0 ? (size_t)got : 0;
    peer->output[peer->length] = '\0';

    if (take_mark(peer, "error", &failure))
        return error_set(err, EIO, "the %s failed: %s", peer->role, failure.detail);
    if (got > 0 || got == -EAGAIN)
        return 0;
    AUTO_FREE char *words = container_last_words(peer->container);
    return error_set(err, EIO, "the %s's container died%s%s", peer->role, *words ? ": " : "",
                     words);
}

/* Waits for news of either, and reads it. */
static int follow(struct peer *const peers[2], uint64_t deadline_ns, struct error *err)
{
    struct pollfd watched[4];

    for (size_t i = 0; i < 2; i++) {
        const struct container *container = peers[i] ? peers[i]->container : NULL;

        watched[i] = (struct pollfd){container ? container->output_fd : -1, POLLIN};
        watched[2 + i] = (struct pollfd){container ? container->pidfd : -1, POLLIN};
    }
    int r = poll_until(watched, 4, deadline_ns);
    if (r < 0)
        return error_set(err, -r, "%s", r == -ECANCELED ? "interrupted" : strerror(-r));

    for (size_t i = 0; i < 2; i++) {
        if (!peers[i] || !(watched[i].revents || watched[2 + i].revents))
            continue;
        /* An engine may still be relaying the last words of a process that is gone. */
        if (watched[i].revents || wait_readable(watched[i].fd, nsi_clock_now_ns() + NS_PER_S) == 0)
            r = read_more(peers[i], err);
        else
            r = error_set(err, EIO, "the %s's container died", peers[i]->role);
        peers[i]->has_failed = r < 0;
        if (r < 0)
            return r;
    }
    return 0;
}

int peer_await(struct peer *peer, const char *name, struct peer *partner, uint64_t timeout_ns,
               struct mark *mark, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + timeout_ns;
    AUTO_MARK struct mark unwanted = {0};

    while (!take_mark(peer, name, mark ? mark : &unwanted)) {
        int r = follow((struct peer *[]){peer, partner}, deadline_ns, err);

        if (r == -ETIMEDOUT)
            return error_set(err, ETIMEDOUT, "the %s was still waiting after %s", peer->role,
                             format_quantity((double)timeout_ns, "ns").text);
        if (r < 0)
            return r;
    }
    return 0;
}

int peer_check(struct peer *peer, uint64_t patience_ns, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + patience_ns;
    int r;

    do
        r = follow((struct peer *[]){peer, NULL}, deadline_ns, err);
    while (r == 0);
    return r == -ETIMEDOUT ? 0 : r;
}

void peer_close(struct peer *peer)
{
    container_free(peer->container);
    strings_clear(&peer->argv);
    free(peer->cpus);
    free(peer->output);
    *peer = (struct peer){0};
}
