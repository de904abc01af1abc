/* Records the events from which a critical path can be found. */
#pragma once

#include "host/workspace.h"
#include "trace/event.h"
#include "trace/names.h"

struct capture;

/* The texts of events go into `names`, which must be left alone while a recording runs. */
int capture_open(struct workspace *workspace, size_t ring_bytes, struct names *names,
                 struct capture **capture, struct error *err);
void capture_close(struct capture *capture);

/* What this kernel does not tell: the paths given to system calls; the names of its functions. */
bool capture_sees_paths(const struct capture *capture);
bool capture_sees_stacks(const struct capture *capture);

/* The calling thread is the observer. */
int capture_begin(struct capture *capture, struct error *err);
/* The log is good until the next recording. */
const struct event_log *capture_end(struct capture *capture);
