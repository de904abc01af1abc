/* A container that runs netpeer; workloads/netpeer.c has the protocol. */
#pragma once

#include "driver/container.h"

/* Zeroed, it has not been started. */
struct peer {
    const char *role; /* "server" */
    struct strings argv;
    char *cpus;
    struct container *container;
    char *output; /* read, and not yet taken */
    size_t length;
    uint64_t read_ns; /* when the latest of it came */
    bool has_failed;
};

/* A spec for any peer; the caller adds `argv`, CPUs and the namespace. */
struct container_spec peer_spec(void);

/* What came with a mark. */
struct mark {
    char *before; /* all output since the last mark */
    char *detail; /* the rest of its line */
};
void mark_clear(struct mark *mark);
#define AUTO_MARK __attribute__((cleanup(mark_clear)))

/*
 * Reads up to the line "@NAME". Fails if the peer reports an error or ends first, or if `partner`,
 * which may be NULL, does. `mark` may be NULL.
 */
int peer_await(struct peer *peer, const char *name, struct peer *partner, uint64_t timeout_ns,
               struct mark *mark, struct error *err);

/* Fails if the peer has reported an error or ended, or does so within `patience_ns`. */
int peer_check(struct peer *peer, uint64_t patience_ns, struct error *err);

void peer_close(struct peer *peer);
