/*
 * Pipes that stand in for those of our standard streams that are files. Given the file itself,
 * runc changes its owner and runsc writes over its start.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "common/error.h"

/* Zeroed, it stands in for nothing. It must not move while it is open. */
struct stdio_proxies {
    struct stdio_proxy {
        int file_fd; /* 0 if the stream is as it was */
        int pipe_fd; /* our end, which the copier closes */
        bool is_input, has_copier;
        pthread_t copier;
        int failure; /* the errno of a write */
    } streams[3];
};

/* Until stand_ins_withdraw(), children inherit the pipes. SIGPIPE must be ignored. */
int stdio_proxies_open(struct stdio_proxies *stdio_proxies, struct error *err);
void stdio_proxies_withdraw(const struct stdio_proxies *stdio_proxies);

/* Once those children are gone: waits until all of their output is in the files. */
int stdio_proxies_close(struct stdio_proxies *stdio_proxies, struct error *err);
