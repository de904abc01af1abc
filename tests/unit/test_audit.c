#include <fcntl.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "check/audit/programs.h"
#include "check/audit/rootfs_copy.h"
#include "check/audit/scan.h"
#include "common/file.h"
#include "testing.h"

static void put(const char *top, const char *dir, const char *name, const char *text)
{
    AUTO_FREE char *parent = xasprintf("%s/%s", top, dir);
    AUTO_FREE char *path = xasprintf("%s/%s", parent, name);
    struct error err;

    assert_int_equal(directory_make(parent, 0700, &err), 0);
    assert_int_equal(file_write(path, text, &err), 0);
}

TEST(security_modules)
{
    static const struct {
        const char *apparmor, *enforce, *label;
        bool confined;
    } cases[] = {
        {"Y\n", NULL, "docker-default (enforce)\n", true},
        {"Y\n", NULL, "docker-default (complain)\n", false},
        {"Y\n", NULL, "unconfined\n", false},
        {"N\n", "1", "system_u:system_r:container_t:s0:c1,c2", true},
        {"N\n", "0", "system_u:system_r:container_t:s0:c1,c2", false},
        {"N\n", "1", "system_u:system_r:spc_t:s0", false},
        {"N\n", "1", "kernel", false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char top[] = "/tmp/test-audit-XXXXXX";
        AUTO_FREE char *weakness = NULL;
        struct lsm_host host;
        struct error err;

        assert_non_null(mkdtemp(top));
        put(top, "module/apparmor/parameters", "enabled", cases[i].apparmor);
        put(top, "attr", "current", cases[i].label);
        if (cases[i].enforce)
            put(top, "fs/selinux", "enforce", cases[i].enforce);
        AUTO_CLOSE int fd = open(top, O_PATH | O_CLOEXEC);
        lsm_read_host(top, &host);
        assert_int_equal(lsm_check_task(&host, fd, &weakness), 0);
        assert_int_equal(tree_remove(top, &err), 0);
        assert_true(host.apparmor != host.selinux);
        assert_int_equal(!weakness, cases[i].confined);
    }
}

#define INTERACTIVE(...) shell_is_interactive((const char *const[]){__VA_ARGS__, NULL})

TEST(device_rules)
{
    static const struct {
        const char *rules;
        bool allowed;
    } cases[] = {
        {"[{\"allow\":true},{\"allow\":false,\"access\":\"rwm\"}]", false},
        {"[{\"allow\":true,\"type\":\"b\",\"access\":\"m\"},{\"allow\":true,\"type\":\"c\"}]",
         false},
        {"[{\"allow\":true},{\"allow\":false,\"access\":\"w\"}]", true},
        {"[{\"allow\":true},{\"allow\":false,\"major\":8}]", true},
        {"[{\"allow\":true},{\"allow\":false,\"minor\":0}]", true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_JSON json_object *list = json_tokener_parse(cases[i].rules);

        assert_non_null(list);
        assert_int_equal(device_rules_allow_disks(list), cases[i].allowed);
    }
}

TEST(shells)
{
    assert_true(INTERACTIVE(NULL));
    assert_true(INTERACTIVE("--login", "-o", "vi"));
    assert_true(INTERACTIVE("--rcfile", "file"));
    assert_true(INTERACTIVE("-s", "argument"));
    assert_false(INTERACTIVE("-euo", "pipefail", "/entrypoint.sh", "-i"));
    assert_false(INTERACTIVE("-c", "serve"));
}

TEST(copied_links_stay_inside_the_copy)
{
    struct random random = {1};

    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *target = random_text(&random, "../a", 24);
        AUTO_FREE char *link = rootfs_copy_link_target("/usr/lib", target);
        AUTO_FREE char *rest = xasprintf("%s/", link + strlen("./../.."));

        assert_memory_equal(link, "./../..", strlen("./../.."));
        assert_null(strstr(rest, "/../"));
    }
    AUTO_FREE char *link = rootfs_copy_link_target("/etc", "../usr/lib/os-release");
    assert_string_equal(link, "./../usr/lib/os-release");
}

TEST(rule_ids_are_unique)
{
    for (size_t i = 0; i < RULE_COUNT; i++)
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(rules[i].id, rules[j].id);
}

TEST(library_rules_map_to_rows_with_the_same_id)
{
    enum nsi_rule rule = 0;

    for (; nsi_rule_name(rule); rule++)
        assert_string_equal(rules[rule_from_library(rule)].id, nsi_rule_name(rule));
    assert_true(rule > NSI_RULE_UNKNOWN_STOPPED);
}

static const char policy_text[] = "allow:\n- rule: [limit.*]\n  image: host:5000/app\n  reason: r\n"
                                  "paths: [/srv]\nprograms: tcpdump\n";

static void clear_findings(struct inspected *inspected)
{
    struct inspection owner = {.items = xcalloc(1, sizeof(*inspected)), .count = 1};

    *owner.items = *inspected;
    inspection_clear(&owner);
}

static int read_policy_text(const char *text, struct policy *policy, struct error *err)
{
    char path[] = "/tmp/rtprobe-policy-XXXXXX";
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);

    assert_int_equal(fd_write_all(fd, text, strlen(text)), 0);
    int r = policy_read(path, policy, err);
    unlink(path);
    return r;
}

static bool allows(const char *image, enum rule_id rule)
{
    struct found_container container = {.id = (char *)"id", .image = (char *)image};
    struct inspected inspected = {&container};
    AUTO_POLICY struct policy policy = {0};
    struct error err;

    assert_int_equal(read_policy_text(policy_text, &policy, &err), 0);
    finding_add(&inspected, rule, NULL, "evidence");
    policy_apply(&policy, &(struct inspection){.items = &inspected, .count = 1});
    bool allowed = inspected.findings[0].allowed;
    clear_findings(&inspected);
    return allowed;
}

TEST(allowances)
{
    assert_true(allows("host:5000/app:1.2", RULE_LIMIT_CPU));
    assert_true(allows("host:5000/app@sha256:00", RULE_LIMIT_PIDS));
    assert_false(allows("host:5000/app2", RULE_LIMIT_CPU));
    assert_false(allows("host:5000/app", RULE_PRIVILEGED));
    assert_false(allows(NULL, RULE_LIMIT_CPU));
}

TEST(damaged_policies_are_valid_or_refused)
{
    struct random random = {2};

    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *text = random_mutation(&random, policy_text);
        AUTO_POLICY struct policy policy = {0};
        struct error err;

        if (read_policy_text(text, &policy, &err) < 0)
            assert_contains(err.message, "policy");
        else if (policy.allowance_count)
            assert_true(policy.allowances->reason && policy.allowances->images.count);
    }
}

TEST(damaged_reports_are_read_or_refused)
{
    struct random random = {3};

    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *text = random_mutation(
            &random, "{\"matches\":[{\"vulnerability\":{\"id\":\"A\",\"severity\":\"Critical\","
                     "\"fix\":{\"versions\":[null]}},\"artifact\":{\"name\":\"a\"}}]}");
        AUTO_JSON json_object *report = NULL;
        struct inspected inspected = {0};
        struct error err;

        if (json_parse(text, strlen(text), &report, &err) < 0)
            continue;
        int r = grype_add_findings(&inspected, report, "critical", &err);
        assert_int_equal(r < 0, inspected.finding_count == 0);
        clear_findings(&inspected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(security_modules),
        cmocka_unit_test(device_rules),
        cmocka_unit_test(shells),
        cmocka_unit_test(copied_links_stay_inside_the_copy),
        cmocka_unit_test(rule_ids_are_unique),
        cmocka_unit_test(library_rules_map_to_rows_with_the_same_id),
        cmocka_unit_test(allowances),
        cmocka_unit_test(damaged_policies_are_valid_or_refused),
        cmocka_unit_test(damaged_reports_are_read_or_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
