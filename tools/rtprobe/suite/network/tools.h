/* Builds the command lines for iperf3, sockperf and stress-ng, and parses their reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/error.h"

/* Offsets from `first_port`. */
enum {
    PORT_NETPEER,
    PORT_IPERF,
    PORT_SOCKPERF,
    PORT_COUNT
};

struct traffic {
    bool bandwidth, latency, stress;
    bool latency_over_tcp;
    uint64_t seconds; /* how long each tool runs */
    uint64_t message_bytes;
    uint64_t first_port;
};

/*
 * Each appends the command line of netpeer, which runs the tools. stress-ng gets one worker for
 * each CPU, and exits after `lifetime_s` in case rtprobe is killed.
 */
void traffic_server_argv(const struct traffic *traffic, unsigned cpu_count, uint64_t lifetime_s,
                         struct strings *argv);
void traffic_client_argv(const struct traffic *traffic, uint32_t server, struct strings *argv);

struct iperf_report {
    double bits_per_second; /* as received */
    uint64_t bytes;
    double retransmits; /* negative if the network stack does not report them */
    char congestion[24];
};

int iperf_parse(const char *text, struct iperf_report *report, struct error *err);

struct sockperf_report {
    double median_ns, p99_ns, p999_ns; /* half of a round trip */
    uint64_t messages;
};

int sockperf_parse(const char *text, struct sockperf_report *report, struct error *err);
