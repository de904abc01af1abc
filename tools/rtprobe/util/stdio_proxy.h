/*
 * Replaces each standard stream that is a file, a terminal or another device with a pipe and a
 * copying thread. Runtimes change the owner of their streams, even of /dev/null, and runsc
 * overwrites a file from the start.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "common/error.h"

/* Zero it first. The threads point into it, so it must not move while it is open. */
struct stdio_proxies {
    struct stdio_proxy {
        int file_fd; /* the original file, or 0 if the stream was not replaced */
        int pipe_fd; /* our end, which the copier closes */
        bool is_input, has_copier;
        bool may_stall; /* it is a FIFO or a terminal, whose reader may stop reading */
        pthread_t copier;
        int failure; /* the errno of a write */
    } streams[3];
};

/* Until stdio_proxies_withdraw(), children inherit the pipes. SIGPIPE must be ignored. */
int stdio_proxies_open(struct stdio_proxies *stdio_proxies, struct error *err);
void stdio_proxies_withdraw(const struct stdio_proxies *stdio_proxies);

/*
 * Waits until all output is in the files. Call it after the children that inherited the pipes have
 * exited.
 */
int stdio_proxies_close(struct stdio_proxies *stdio_proxies, struct error *err);
