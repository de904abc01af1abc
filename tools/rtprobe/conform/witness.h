/* Runs workloads/witness.c in a container, and observes the processes that it leaves there. */
#pragma once

#include "check/granted/observed.h"
#include "driver/container.h"
#include "util/terminal.h"

#define WITNESS_NAME "witness"

/* One observed process. It owns what `seen` points to. Start with a zeroed struct. */
struct witness {
    struct observed seen;
    struct nsi_snapshot *snapshot;
    struct nsi_mounts *mounts;
    struct nsi_task reported; /* stands in for procfs behind a guest kernel */
    gid_t *groups;
    uint64_t host_namespaces[2][NSI_KIND_SLOTS];
};

/*
 * A container whose init is the witness. Start with a zeroed struct, and clear it whether or not
 * the calls succeed.
 */
struct witnessed {
    struct container *container;
    struct witness init;
    struct terminal terminal;
    char *console_socket;
};

/* Prepares the container. Fails with -EOPNOTSUPP if the target has no way to ask for an edit. */
int witnessed_prepare(struct witnessed *witnessed, struct target *target, json_object *edits,
                      struct error *err);
/* Starts the container, and observes its init. */
int witnessed_start(struct witnessed *witnessed, struct error *err);
/* With `plain`, calls `exec ID COMMAND` in place of `exec --process FILE ID`. */
int witnessed_exec(struct witnessed *witnessed, bool plain, struct witness *witness,
                   struct error *err);

void witness_clear(struct witness *witness);
#define AUTO_WITNESS __attribute__((cleanup(witness_clear)))
void witnessed_clear(struct witnessed *witnessed);
#define AUTO_WITNESSED __attribute__((cleanup(witnessed_clear)))
