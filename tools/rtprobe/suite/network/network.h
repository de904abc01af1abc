/* What the files of the network suite share. */
#pragma once

#include "driver/helper.h"
#include "host/net/topology.h"
#include "suite/network/tools.h"
#include "suite/suite.h"

struct network_options {
    struct strings pairs;
    bool stress, latency_over_tcp;
    uint64_t duration_ns, message_bytes, port, mtu;
    char *half, *interface, *subnet;
    uint64_t wait_ns;
};

enum network_metric {
    NET_BANDWIDTH,
    NET_RETRANSMITS,
    NET_CPU,
    NET_BANDWIDTH_SLOWDOWN,
    NET_LATENCY,
    NET_P99,
    NET_P999,
    NET_LATENCY_SLOWDOWN,
    NET_SETUP,
    NET_SETUP_LINKS,
    NET_FIRST_PACKET,
};

extern const struct metric network_metrics[];
extern const struct suite network_suite;

/* "host:bridge" is the server's network and the client's; "bridge" is both. */
int network_parse_pair(const char *text, enum network_kind kinds[SIDE_COUNT], struct error *err);
json_object *network_params(const enum network_kind kinds[SIDE_COUNT], bool stress);

/* network_stage.c: this machine's part of one trial. */

/* A container that runs workloads/netpeer.c. Zeroed, it has not been started. */
struct peer {
    struct helper helper;
    struct strings argv;
    char *cpus;
};

struct stage {
    /* In, with the topology's own. */
    struct trial *trial;
    struct traffic traffic;
    struct topology topology;

    struct peer peers[SIDE_COUNT];
    bool plugged_in; /* the containers came first, and got our links afterwards */
    uint64_t links_ns, setup_ns, client_launch_ns;
};

/* NULL if the target can take part; otherwise the reason. */
const char *stage_cannot(const struct target *target);

/* The error that is a reason to skip the target. EOPNOTSUPP is a missing kernel module. */
#define STAGE_UNSUPPORTED ENOPROTOOPT

/* Builds the network and starts the containers; a server is ready on return. Always close it. */
int stage_open(struct stage *stage, struct error *err);
void stage_close(struct stage *stage);

/* Fails if the server has reported an error or died, or does so within `wait_ns`. */
int stage_check_server(struct stage *stage, uint64_t wait_ns, struct error *err);

/* Of all its containers so far. */
int stage_cpu_ns(const struct stage *stage, uint64_t *cpu_ns, struct error *err);

/* Fails unless the server lives and each link has carried `bytes`. Adds the links to `path`. */
int stage_verify(struct stage *stage, uint64_t bytes, json_object *path, struct error *err);

/* The set-up's times, and notes on what had to differ. */
void stage_record(const struct stage *stage);

/* network_remote.c: the connection between two halves, which carries lines of JSON. */

struct remote {
    struct netns netns;
    int fd;         /* -1 to begin with, and once the connection is lost */
    enum side side; /* ours */
    uint64_t timeout_ns;
};

/* Waits for the other half. Close it after a failure too. */
int remote_open(struct remote *remote, enum side side, const struct session *session,
                const struct network_options *options, struct error *err);
void remote_close(struct remote *remote);

int remote_send(struct remote *remote, json_object *message, struct error *err);
int remote_receive(struct remote *remote, json_object **message, struct error *err);

/* network_half.c: the server's part on another machine. */

/* Each does there what its namesake above does here. */
int remote_stage_open(struct remote *remote, const struct stage *stage, struct error *err);
int remote_stage_cpu_ns(struct remote *remote, uint64_t *cpu_ns, struct error *err);
int remote_stage_verify(struct remote *remote, uint64_t bytes, json_object *path,
                        struct error *err);
void remote_stage_close(struct remote *remote);
void remote_finish(struct remote *remote);

/* Serves one client half to its end. */
int network_serve(struct session *session, const struct network_options *options,
                  struct error *err);

/* network_trial.c */

struct network_readings {
    struct iperf_report iperf;
    struct sockperf_report sockperf;
};

/* Measures and records one trial. `remote` is NULL if both sides are here. */
int network_trial(struct stage *stage, struct remote *remote, struct network_readings *readings,
                  struct error *err);
