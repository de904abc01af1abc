/* The command lines of iperf3, sockperf and stress-ng under netpeer, and what they report. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/error.h"

enum {
    PORT_GREETING,
    PORT_IPERF,
    PORT_SOCKPERF,
    PORT_COUNT
};

struct traffic {
    bool bandwidth, latency, stress;
    bool latency_over_tcp;
    uint64_t seconds; /* of each tool */
    uint64_t message_bytes;
    uint64_t first_port;
};

/* stress-ng gets one worker for each CPU, and gives up after `lifetime_s` should we be killed. */
void traffic_server_argv(const struct traffic *traffic, unsigned cpu_count, uint64_t lifetime_s,
                         struct strings *argv);
void traffic_client_argv(const struct traffic *traffic, uint32_t server, struct strings *argv);

struct iperf_report {
    double bits_per_second; /* as received */
    uint64_t bytes;
    double retransmits; /* below 0 if the stack does not tell */
    char congestion[24];
};

int iperf_parse(const char *text, struct iperf_report *report, struct error *err);

struct sockperf_report {
    double median_ns, p99_ns, p999_ns; /* half of a round trip */
    uint64_t messages;
};

int sockperf_parse(const char *text, struct sockperf_report *report, struct error *err);
