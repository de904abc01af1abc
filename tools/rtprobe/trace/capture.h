/* Records the events from which a critical path can be found. */
#pragma once

#include "host/workspace.h"
#include "symbols/catalog.h"
#include "symbols/kernel_symbols.h"
#include "trace/event.h"
#include "trace/names.h"

struct capture;

struct capture_settings {
    size_t ring_bytes;
    uint64_t frequency_hz; /* of the samples of stacks; 0 to record no user-space stacks */
};

/*
 * The events' strings are interned in `names`. A reader thread writes to `names` during a
 * recording, so do not use it between capture_begin() and capture_end().
 */
int capture_open(struct workspace *workspace, const struct capture_settings *settings,
                 struct names *names, struct capture **capture, struct error *err);
void capture_close(struct capture *capture);

/* Whether this kernel reveals the path arguments of system calls. */
bool capture_sees_paths(const struct capture *capture);
/* NULL if the kernel hides its addresses. */
const struct kernel_symbols *capture_kernel_symbols(const struct capture *capture);

/* Starts a recording. The calling thread becomes the observer: the thread that times the phases. */
int capture_begin(struct capture *capture, struct error *err);
/* Stops the recording. The log is valid until the next capture_begin(). */
const struct event_log *capture_end(struct capture *capture);

/* Leaves the system calls of this thread, by its TID in the log, out of all later recordings. */
int capture_ignore_thread(struct capture *capture, pid_t tid, struct error *err);
