/* Connects the user's terminal to a container's pseudoterminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <termios.h>

#include "common/error.h"

struct terminal {
    int listener;  /* the socket on which the runtime sends the pty master */
    int master;    /* of the container's terminal */
    int resize_fd; /* readable after SIGWINCH */
    bool is_raw, input_ended;
    struct termios usual;
    char typed[4096]; /* input that we have read but not yet passed to the container */
    size_t typed_length;
};

#define TERMINAL_INIT                                                                              \
    {                                                                                              \
        .listener = -1, .master = -1, .resize_fd = -1                                              \
    }

/* Makes the socket for a runtime's --console-socket. */
int terminal_listen(struct terminal *terminal, const char *path, struct error *err);

/* Receives the pty master from the runtime. */
int terminal_receive(struct terminal *terminal, uint64_t deadline_ns, struct error *err);

/* Calls terminal_receive(), sets the master to our window size, and makes our terminal raw. */
int terminal_attach(struct terminal *terminal, uint64_t deadline_ns, struct error *err);

/* Relays input, output and size changes until `fd` is readable. Returns 0 or -ECANCELED. */
int terminal_relay(struct terminal *terminal, int fd);

/* Shows the output that is left, and puts our terminal back as it was. */
void terminal_close(struct terminal *terminal);
