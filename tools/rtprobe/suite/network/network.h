/* Types and functions that the files of the network suite share. */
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

/* Parses SERVER:CLIENT, such as "host:bridge". A single name applies to both sides. */
int network_parse_pair(const char *text, enum network_kind kinds[SIDE_COUNT], struct error *err);
json_object *network_params(const enum network_kind kinds[SIDE_COUNT], bool stress);

/* testbed.c: the network and the containers that this machine sets up for one trial. */

/* A container that runs workloads/netpeer.c. A zeroed struct is one that has not been started. */
struct peer {
    struct helper helper;
    struct strings argv;
    char *cpus;
};

struct testbed {
    /* The caller sets these, including the input fields of `topology`. */
    struct trial *trial;
    struct traffic traffic;
    struct topology topology;

    struct peer peers[SIDE_COUNT];
    /* The containers were started first, and their links added afterwards. */
    bool links_added_later;
    uint64_t links_ns, setup_ns, client_launch_ns;
};

/* Returns why the target cannot be measured, or NULL if it can. */
const char *testbed_skip_reason(const struct target *target);

/* The errno for "skip this target". EOPNOTSUPP is taken: it means a missing kernel module. */
#define TESTBED_UNSUPPORTED ENOPROTOOPT

/*
 * Builds the network, starts the containers and waits until the server listens. Call
 * testbed_close() after a failure too.
 */
int testbed_open(struct testbed *testbed, struct error *err);
void testbed_close(struct testbed *testbed);

/* Checks the CPUs and the cgroup of a container whose program has sent REPLY_READY. */
int testbed_read_back(const struct testbed *testbed, enum side side, struct error *err);

/* Fails if the server has reported an error or died, or if either happens within `wait_ns`. */
int testbed_check_server(struct testbed *testbed, uint64_t wait_ns, struct error *err);

/* The CPU time that the testbed's containers have used so far. */
int testbed_cpu_ns(const struct testbed *testbed, uint64_t *cpu_ns, struct error *err);

/*
 * Fails unless the server is still running and each link has carried at least `bytes`. Appends
 * the name and byte count of each link to the array `path`.
 */
int testbed_verify(struct testbed *testbed, uint64_t bytes, json_object *path, struct error *err);

/* Records the set-up times, and notes where this target's set-up differs from the usual one. */
void testbed_record(const struct testbed *testbed);

/* remote.c: the TCP connection between the two machines of a --half run. */

struct remote {
    struct netns netns;
    int fd;         /* -1 before connecting, and after the connection is lost */
    enum side side; /* the side that this machine runs */
    uint64_t timeout_ns;
};

/* Waits until the other machine is connected. Call remote_close() after a failure too. */
int remote_open(struct remote *remote, enum side side, const struct session *session,
                const struct network_options *options, struct error *err);
void remote_close(struct remote *remote);

int remote_send(struct remote *remote, json_object *message, struct error *err);
int remote_receive(struct remote *remote, json_object **message, struct error *err);

/* remote_testbed.c: lets the client machine control the server machine's testbed. */

/* Each remote_testbed_X() calls testbed_X() on the server machine. */
int remote_testbed_open(struct remote *remote, const struct testbed *testbed, struct error *err);
int remote_testbed_cpu_ns(struct remote *remote, uint64_t *cpu_ns, struct error *err);
int remote_testbed_verify(struct remote *remote, uint64_t bytes, json_object *path,
                          struct error *err);
void remote_testbed_close(struct remote *remote);

/* Tells the server machine that the run is over. */
void remote_finish(struct remote *remote);

/* Runs --half server: answers one client's requests until that client finishes. */
int network_serve(struct session *session, const struct network_options *options,
                  struct error *err);

/* trial.c */

struct network_readings {
    struct iperf_report iperf;
    struct sockperf_report sockperf;
};

/* Measures and records one trial. `remote` is NULL if this machine runs both sides. */
int network_trial(struct testbed *testbed, struct remote *remote, struct network_readings *readings,
                  struct error *err);
