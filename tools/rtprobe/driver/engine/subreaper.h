/*
 * A child of ours that plays init for a daemon. Shims and monitors leave their parents, and an
 * engine takes one that nobody reaps for alive. The keeper ends when a daemon does, and kills the
 * daemons when we end, however that happens.
 */
#pragma once

#include "host/container_cgroups.h"

#define SUBREAPER_MAX_PROCESSES 2

struct kept_process {
    struct strings argv; /* argv[0] is a full path; empty for no process */
    struct strings env;  /* empty for ours */
    char *socket;        /* as it sees it; appears once the process is up */
};

struct subreaper_spec {
    struct kept_process processes[SUBREAPER_MAX_PROCESSES]; /* in the order of their start */
    /* All of these may be NULL. */
    const struct container_cgroups *cgroups;
    const char *cpus;
    int (*prepare)(const void *context, struct error *err); /* called first, in the keeper */
    const void *context;
    const char *scratch_dir; /* removed when the keeper ends */
    int grace_ms;            /* between SIGTERM and SIGKILL; 0 for SIGKILL alone */
};

struct subreaper {
    pid_t pid; /* 0 if there is none */
    int pidfd;
    int log_fd;
};

/* Returns once the sockets are there. Call keeper_stop() in any case. */
int subreaper_fork(struct subreaper *subreaper, const struct subreaper_spec *spec,
                   struct error *err);
void subreaper_spec_clear(struct subreaper_spec *spec);
#define AUTO_SUBREAPER_SPEC __attribute__((cleanup(subreaper_spec_clear)))

/* Fails, with its last words, if a daemon has died. */
int subreaper_check(const struct subreaper *subreaper, struct error *err);

void subreaper_stop(struct subreaper *subreaper);

/* Ends a daemon as its keeper would. It is not reaped. */
void subreaper_end_process(int pidfd, int grace_ms);
