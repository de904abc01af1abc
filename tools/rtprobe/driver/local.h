/* What the drivers that spawn a container's processes themselves, oci and host, have in common. */
#pragma once

#include <sched.h>

#include "driver/driver.h"
#include "driver/log_pipe.h"
#include "host/container_cgroups.h"

/* The abilities that come with spawning the processes ourselves. */
#define LOCAL_ABILITIES (CAN_MOUNT | CAN_PASS_FDS | CAN_TRACK_RUNTIME | CAN_LIST_FILES)

struct local {
    struct container_cgroups cgroups;
    int stdin_fd, stdout_fd;   /* the container's ends of its pipes, until they are handed over */
    int discard_fd;            /* takes the output that nobody reads */
    struct log_pipe *log_pipe; /* NULL unless a user's program has been given one */
    struct journal *journal;   /* records the process if it is in none of our cgroups */
    bool pinned, has_cpuset;
    cpu_set_t cpus;
};

/* Makes the cgroups and the pipes. Call local_clear() whether or not it succeeds. */
int local_prepare(struct container *container, struct local *local, struct workspace *workspace,
                  struct error *err);
/* Kills the processes that remain in the cgroups. */
int local_clear(struct local *local, struct error *err);

/* Which standard streams a child gets. */
enum streams {
    STREAMS_CONTAINER, /* the container's streams, for a child that is or starts its main process */
    STREAMS_EXEC,
    STREAMS_NONE,
};

/* Starts `spawn` in the container's cgroups and on its CPUs, and sets `begin_ns` and `fd`. */
int local_spawn(struct operation *operation, struct local *local, struct nsi_spawn *spawn,
                enum streams streams, struct error *err);

/*
 * Reaps the operation's child. Returns 0 if it exited with 0, or OPERATION_PENDING if it is still
 * running.
 */
int local_reap(struct operation *operation, struct error *err);

void local_cancel(struct operation *operation);
