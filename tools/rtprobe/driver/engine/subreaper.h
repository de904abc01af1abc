/*
 * A child process that starts a daemon and reaps its orphans, as init would. This is needed because
 * shims and monitors detach from their parents, and an engine treats their zombies as alive. The
 * subreaper exits when a daemon exits. It kills the daemons when rtprobe exits, even if rtprobe
 * dies of SIGKILL.
 */
#pragma once

#include "host/container_cgroups.h"

#define SUBREAPER_MAX_PROCESSES 2

struct daemon_process {
    struct strings argv; /* argv[0] is a full path; empty for no process */
    struct strings env;  /* empty to inherit ours */
    /* Its path in the daemon's mount namespace; exists once the daemon is up. */
    char *socket;
};

struct subreaper_spec {
    struct daemon_process processes[SUBREAPER_MAX_PROCESSES]; /* in the order of their start */
    /* All of these may be NULL. */
    const struct container_cgroups *cgroups;
    const char *cpus;
    /* Called in the subreaper before it starts any daemon. */
    int (*prepare)(const void *context, struct error *err);
    const void *context;
    const char *scratch_dir; /* removed when the subreaper exits */
    int grace_ms;            /* between SIGTERM and SIGKILL; 0 for SIGKILL alone */
    bool ends_descendants;   /* kill what the daemons have started, too */
    bool for_clean_up;       /* the daemons are started even after a stop request */
};

struct subreaper {
    pid_t pid; /* 0 if there is none */
    int pidfd;
    int log_fd;
};

/* Returns once the sockets exist. Call subreaper_stop() whether or not it succeeds. */
int subreaper_fork(struct subreaper *subreaper, const struct subreaper_spec *spec,
                   struct error *err);
void subreaper_spec_clear(struct subreaper_spec *spec);
#define AUTO_SUBREAPER_SPEC __attribute__((cleanup(subreaper_spec_clear)))

/* Fails if a daemon has died, and quotes the last line of its log. */
int subreaper_check(const struct subreaper *subreaper, struct error *err);

void subreaper_stop(struct subreaper *subreaper);

/* Sends SIGTERM unless `grace_ms` is 0, waits up to that long, and then sends SIGKILL. */
void subreaper_end_process(int pidfd, int grace_ms);
