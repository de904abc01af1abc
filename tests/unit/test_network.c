/* Tests the parsers of the network suite, the choice of a subnet and the split of CPUs. */
#include "testing.h"

#include <sys/stat.h>

#include "common/file.h"
#include "host/machine.h"
#include "host/net/subnet.h"
#include "suite/network/network.h"
#include "util/cpus.h"

static const char iperf_text[] =
    "warning: something\n{\"end\": {\"streams\": [{\"sender\": {\"retransmits\": 7, "
    "\"max_snd_cwnd\": 1047728}}], \"sum_sent\": {\"bytes\": 9, \"bits_per_second\": 9}, "
    "\"sum_received\": {\"bytes\": 10485760, \"bits_per_second\": 2775.5}, "
    "\"sender_tcp_congestion\": \"bbr\"}}\n";

static const char sockperf_text[] =
    "sockperf: [Total Run] RunTime=1.000 sec; SentMessages=62484; ReceivedMessages=62483\n"
    "sockperf: [Valid Duration] RunTime=0.549 sec; SentMessages=33987; ReceivedMessages=33987\n"
    "sockperf: ---> percentile 99.990 = 2577.679\n"
    "sockperf: ---> percentile 99.900 =  238.192\n"
    "sockperf: ---> percentile 99.000 =   90.333\n"
    "sockperf: ---> percentile 50.000 =   13.059\n";

TEST(iperf_bandwidth_is_the_receivers)
{
    struct iperf_report report;
    struct error err;

    assert_int_equal(iperf_parse(iperf_text, &report, &err), 0);
    assert_true(report.bits_per_second == 2775.5 && report.retransmits == 7);
    assert_int_equal(report.bytes, 10485760);
    assert_string_equal(report.congestion, "bbr");
}

TEST(retransmits_are_unknown_without_a_congestion_window)
{
    struct iperf_report report;
    struct error err;

    assert_int_equal(iperf_parse("{\"end\": {\"streams\": [{\"sender\": {\"retransmits\": 0, "
                                 "\"max_snd_cwnd\": 0}}], \"sum_received\": {\"bytes\": 1, "
                                 "\"bits_per_second\": 8}}}",
                                 &report, &err),
                     0);
    assert_true(report.retransmits < 0);
}

TEST(sockperf_latencies_are_in_nanoseconds)
{
    struct sockperf_report report;
    struct error err;

    assert_int_equal(sockperf_parse(sockperf_text, &report, &err), 0);
    assert_true(report.median_ns == 13059 && report.p99_ns == 90333 && report.p999_ns == 238192);
    assert_int_equal(report.messages, 33987);
}

TEST(a_failed_tool_gives_an_error)
{
    struct sockperf_report sockperf;
    struct iperf_report iperf;
    struct error err;

    assert_true(iperf_parse("{\"end\": {}, \"error\": \"unable to connect\"}", &iperf, &err) < 0);
    assert_contains(err.message, "unable to connect");
    assert_true(iperf_parse("{\"end\": {\"sum_received\": {\"bytes\": 0}}}", &iperf, &err) < 0);
    assert_true(iperf_parse("", &iperf, &err) < 0);
    assert_true(sockperf_parse("sockperf: ERROR: Can`t connect\nbye\n", &sockperf, &err) < 0);
    assert_string_equal(err.message, "Can`t connect");
    assert_true(sockperf_parse("No messages were received\n", &sockperf, &err) < 0);
    assert_contains(err.message, "--duration");
}

TEST(damaged_reports_fail_or_give_valid_numbers)
{
    struct random random = {1};

    for (int i = 0; i < 3000; i++) {
        AUTO_FREE char *json = random_mutation(&random, iperf_text);
        AUTO_FREE char *lines = random_mutation(&random, sockperf_text);
        struct sockperf_report sockperf;
        struct iperf_report iperf;
        struct error err;

        if (iperf_parse(json, &iperf, &err) == 0)
            assert_true(iperf.bits_per_second > 0 && iperf.bytes > 0);
        if (sockperf_parse(lines, &sockperf, &err) == 0)
            assert_true(sockperf.median_ns <= sockperf.p99_ns &&
                        sockperf.p99_ns <= sockperf.p999_ns);
    }
}

TEST(pairs_name_the_server_first)
{
    enum network_kind kinds[SIDE_COUNT];
    struct random random = {2};
    struct error err;

    assert_int_equal(network_parse_pair("host:bridge", kinds, &err), 0);
    assert_true(kinds[SIDE_SERVER] == NETWORK_HOST && kinds[SIDE_CLIENT] == NETWORK_BRIDGE);
    assert_int_equal(network_parse_pair("overlay", kinds, &err), 0);
    assert_true(kinds[SIDE_SERVER] == NETWORK_OVERLAY && kinds[SIDE_CLIENT] == NETWORK_OVERLAY);
    assert_true(network_parse_pair("host:", kinds, &err) < 0);
    assert_true(network_parse_pair("host:brigde", kinds, &err) < 0);
    assert_contains(err.message, "\"bridge\"");

    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *text = random_mutation(&random, "macvlan:overlay");

        if (network_parse_pair(text, kinds, &err) == 0)
            assert_contains(text, network_kind_names[kinds[SIDE_CLIENT]]);
    }
}

TEST(subnets_are_read_back_as_written)
{
    static const char *const bad[] = {"",         "10.0.0.0",    "10.0.0.0/",   "10.0.0.0/33",
                                      "10.0.0/8", "10.0.0.1/24", "10.0.0.0/-8", "::/0"};
    struct random random = {3};
    struct subnet subnet;
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_true(subnet_parse(bad[i], &subnet, &err) < 0);
    for (int i = 0; i < 1000; i++) {
        unsigned prefix = 1 + random_below(&random, 32);
        uint32_t address = (uint32_t)random_next(&random) << (32 - prefix);
        AUTO_FREE char *text = xasprintf("%s/%u", address_format(address).text, prefix);
        AUTO_FREE char *damaged = random_mutation(&random, text);

        assert_int_equal(subnet_parse(text, &subnet, &err), 0);
        assert_true(subnet.address == address && subnet.prefix == prefix);
        assert_true(subnet_parse(damaged, &subnet, &err) < 0 || subnet.prefix <= 32);
    }
}

TEST(a_chosen_subnet_avoids_those_in_use)
{
    const struct subnet used[] = {
        {0, 1},
        {IPV4(10, 0, 0, 0), 8},
        {IPV4(172, 29, 0, 2), 32},
        {IPV4(172, 16, 0, 0), 12},
        {IPV4(198, 18, 0, 0), 15},
        {IPV4(192, 168, 1, 1), 16},
    };
    struct subnet chosen;
    struct error err;

    assert_int_equal(subnet_choose(used, 1, 0, &chosen, &err), 0);
    assert_string_equal(address_format(chosen.address).text, "10.213.0.0");
    assert_int_equal(subnet_choose(used, 3, 0, &chosen, &err), 0);
    assert_string_equal(address_format(chosen.address).text, "172.29.0.4");
    assert_int_equal(subnet_choose(used, ARRAY_SIZE(used), 0, &chosen, &err), -EADDRINUSE);
}

static void assert_split(const char *topology, const char *list, const char *first,
                         const char *second)
{
    cpu_set_t cpus, halves[2];
    struct error err;

    assert_int_equal(cpus_parse(list, &cpus, &err), 0);
    assert_int_equal(cpus_split(&cpus, topology, halves), first != NULL);
    for (int i = 0; first && i < 2; i++) {
        AUTO_FREE char *text = cpus_format(&halves[i]);

        assert_string_equal(text, i ? second : first);
    }
}

TEST(server_and_client_share_no_core)
{
    char topology[] = "/tmp/rtprobe-cpus-XXXXXX";
    struct error err;

    assert_non_null(mkdtemp(topology));
    for (int cpu = 0; cpu < 8; cpu++) {
        AUTO_FREE char *dir = xasprintf("%s/cpu%d/topology", topology, cpu);
        AUTO_FREE char *path = xasprintf("%s/thread_siblings_list", dir);
        AUTO_FREE char *siblings = xasprintf("%d,%d\n", cpu % 4, cpu % 4 + 4);

        assert_int_equal(directory_make(dir, 0700, &err), 0);
        assert_int_equal(file_write(path, siblings, &err), 0);
    }
    assert_split(topology, "0-7", "0-1,4-5", "2-3,6-7");
    assert_split(topology, "0,1,4", "0,4", "1");
    assert_split(topology, "0,4", "0", "4");
    assert_split(topology, "3", NULL, NULL);
    assert_int_equal(tree_remove(topology, &err), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iperf_bandwidth_is_the_receivers),
        cmocka_unit_test(retransmits_are_unknown_without_a_congestion_window),
        cmocka_unit_test(sockperf_latencies_are_in_nanoseconds),
        cmocka_unit_test(a_failed_tool_gives_an_error),
        cmocka_unit_test(damaged_reports_fail_or_give_valid_numbers),
        cmocka_unit_test(pairs_name_the_server_first),
        cmocka_unit_test(subnets_are_read_back_as_written),
        cmocka_unit_test(a_chosen_subnet_avoids_those_in_use),
        cmocka_unit_test(server_and_client_share_no_core),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
