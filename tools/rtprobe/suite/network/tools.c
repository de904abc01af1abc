#include "suite/network/tools.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "host/net/subnet.h"
#include "host/rootfs.h"
#include "util/json.h"

#define ADD(argv, ...) strings_add_all((argv), (const char *const[]){__VA_ARGS__, NULL})
#define NETPEER ROOTFS_BIN "/netpeer"

static void add_number(struct strings *argv, const char *flag, uint64_t number)
{
    strings_add(argv, flag);
    strings_addf(argv, "%" PRIu64, number);
}

static const char *tcp_flag(const struct traffic *traffic)
{
    return traffic->latency_over_tcp ? "--tcp" : NULL;
}

void traffic_server_argv(const struct traffic *traffic, unsigned cpu_count, uint64_t lifetime_s,
                         struct strings *argv)
{
    ADD(argv, NETPEER);
    add_number(argv, "serve", traffic->first_port);
    strings_addf(argv, "%d", PORT_COUNT);
    if (traffic->bandwidth) {
        ADD(argv, "listening", "./iperf3", "--server", "-4", "--forceflush", "--interval", "0");
        add_number(argv, "--port", traffic->first_port + PORT_IPERF);
        ADD(argv, ";");
    }
    if (traffic->latency) {
        ADD(argv, "to block on", "./sockperf", "server", "--ip", "0.0.0.0", tcp_flag(traffic));
        add_number(argv, "--port", traffic->first_port + PORT_SOCKPERF);
        ADD(argv, ";");
    }
    if (traffic->stress) {
        ADD(argv, "dispatching hogs", "./stress-ng", "--temp-path", "/dev/shm");
        add_number(argv, "--cpu", cpu_count);
        add_number(argv, "--timeout", lifetime_s);
        ADD(argv, ";");
    }
}

void traffic_client_argv(const struct traffic *traffic, uint32_t server, struct strings *argv)
{
    const struct address_text address = address_format(server);

    ADD(argv, NETPEER, "call");
    add_number(argv, address.text, traffic->first_port);
    if (traffic->bandwidth) {
        ADD(argv, "./iperf3", "--client", address.text, "--json", "--interval", "0");
        add_number(argv, "--port", traffic->first_port + PORT_IPERF);
        add_number(argv, "--time", traffic->seconds);
        ADD(argv, ";");
    }
    if (traffic->latency) {
        ADD(argv, "./sockperf", "ping-pong", "--ip", address.text, tcp_flag(traffic));
        add_number(argv, "--port", traffic->first_port + PORT_SOCKPERF);
        add_number(argv, "--time", traffic->seconds);
        add_number(argv, "--msg-size", traffic->message_bytes);
        ADD(argv, ";");
    }
}

static bool is_plausible(double number)
{
    return number > 0 && number < 1e18;
}

/* Returns -1 if the congestion window is 0, since the stack then does not fill in TCP_INFO. */
static double retransmits_in(json_object *end)
{
    json_object *streams = json_get(end, "streams", json_type_array);
    json_object *stream = json_length(streams) ? json_object_array_get_idx(streams, 0) : NULL;
    json_object *sender = json_get(stream, "sender", json_type_object);
    double retransmits = json_get_number(sender, "retransmits");

    return json_get_number(sender, "max_snd_cwnd") > 0 && retransmits >= 0 && isfinite(retransmits)
               ? retransmits
               : -1;
}

/* Sets `err` to the first line of `reason`, which is the tool's own error message. */
static int tool_failure(const char *reason, struct error *err)
{
    int length = (int)strcspn(reason, "\n");

    return length ? error_set(err, EIO, "%.*s", length, reason)
                  : error_set(err, EIO, "it reported an error without a reason");
}

int iperf_parse(const char *text, struct iperf_report *report, struct error *err)
{
    /* iperf3 may print warnings before and after the JSON. */
    const char *first = strchr(text, '{'), *last = strrchr(text, '}');
    AUTO_JSON json_object *document = NULL;

    if (!first || !last || last < first)
        return error_set(err, EPROTO, "no report: %.*s", (int)strcspn(text, "\n"), text);
    if (json_parse(first, (size_t)(last + 1 - first), &document, err) < 0)
        return error_wrap(err, "unreadable report");
    if (json_get_text(document, "error"))
        return tool_failure(json_get_text(document, "error"), err);

    json_object *end = json_get(document, "end", json_type_object);
    json_object *received = json_get(end, "sum_received", json_type_object);
    const char *congestion = json_get_text(end, "sender_tcp_congestion");
    double rate = json_get_number(received, "bits_per_second");
    double bytes = json_get_number(received, "bytes");
    if (!is_plausible(rate) || !is_plausible(bytes) || bytes < 1)
        return error_set(err, EPROTO,
                         "the server received nothing; on a busy machine, raise --duration");

    *report = (struct iperf_report){rate, (uint64_t)bytes, retransmits_in(end)};
    snprintf(report->congestion, sizeof(report->congestion), "%s", congestion ? congestion : "");
    return 0;
}

static double number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtod(found + strlen(label), NULL) : NAN;
}

int sockperf_parse(const char *text, struct sockperf_report *report, struct error *err)
{
    const char *failure = strstr(text, "ERROR: "); /* sockperf exits with 0 even after an error */
    double messages = number_after(strstr(text, "[Valid Duration]"), "ReceivedMessages=");
    double median_us = number_after(text, "percentile 50.000 =");
    double p99_us = number_after(text, "percentile 99.000 =");
    double p999_us = number_after(text, "percentile 99.900 =");

    if (failure)
        return tool_failure(failure + strlen("ERROR: "), err);
    if (strstr(text, "No valid observations") || strstr(text, "No messages were received"))
        return error_set(
            err, ENODATA,
            "no round trip was completed in time; on a busy machine, raise --duration");
    if (!is_plausible(messages) || !is_plausible(median_us) || !is_plausible(p999_us) ||
        !(median_us <= p99_us && p99_us <= p999_us))
        return error_set(err, EPROTO, "its report holds no latencies");
    *report = (struct sockperf_report){round(median_us * 1000), round(p99_us * 1000),
                                       round(p999_us * 1000), (uint64_t)messages};
    return 0;
}
