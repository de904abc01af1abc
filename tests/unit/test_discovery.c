#include "testing.h"

#include <stdio.h>
#include <unistd.h>

#include "check/discovery.h"
#include "common/file.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static struct error err;

static void put(const char *root, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", root, name);
    AUTO_FREE char *dir = xstrndup(path, (size_t)(strrchr(path, '/') - path));

    assert_int_equal(directory_make(dir, 0755, &err), 0);
    assert_int_equal(file_write(path, text, &err), 0);
}

static void read_state(struct discovery *discovery, const char *root, const char *name)
{
    assert_int_equal(nsi_mounts_read(-1, &discovery->mounts), 0);
    discovery->self = snapshot_of_process(getpid(), NSI_READ_CGROUPS, 0);

    struct state state = state_read(discovery, root, name);
    free(state.problem);
    assert_non_null(state.container);
    *ARRAY_APPEND(discovery->items, discovery->count) = state.container;
}

TEST(expands_systemd_units_below_the_mounts_root)
{
    char root[] = "/tmp/rtprobe-discovery-XXXXXX";
    AUTO_DISCOVERY struct discovery discovery = {0};

    assert_non_null(mkdtemp(root));
    put(root, "a.slice/a-b.slice/crio-x.scope/cgroup.procs", "");
    AUTO_FREE char *table = xasprintf("1 0 0:1 /job %s rw - cgroup2 none rw\n", root);
    assert_int_equal(nsi_mounts_parse(table, &discovery.mounts), 0);
    discovery.self = snapshot_of_process(getpid(), NSI_READ_CGROUPS, 0);

    struct found_container *container = discovery_add(&discovery, "x");
    found_record_cgroups(&discovery, container, "/missing", NULL);
    found_record_cgroups(&discovery, container, "/", NULL);
    assert_int_equal(container->record.cgroup_count, 0);
    found_record_cgroups(&discovery, container, "a-b.slice:crio:x", NULL);
    assert_int_equal(container->record.cgroup_count, 1);
    assert_string_equal(container->record.cgroups[0].path, "/job/a.slice/a-b.slice/crio-x.scope");
    assert_int_equal(tree_remove(root, &err), 0);
}

TEST(names_a_container_of_cri_o)
{
    char root[] = "/tmp/rtprobe-discovery-XXXXXX";
    AUTO_DISCOVERY struct discovery discovery = {0};
    struct found_container *found = NULL;

    assert_non_null(mkdtemp(root));
    put(root, ID "/status", "{\"pid\": 0, \"cgroup-path\": \"\"}");
    put(root, ID "/config.json",
        "{\"annotations\": {\"io.kubernetes.pod.name\": \"shop\","
        "\"io.kubernetes.container.name\": \"db\", \"io.kubernetes.cri-o.ImageName\": \"pg:16\"}}");
    read_state(&discovery, root, ID);
    assert_int_equal(discovery_find(&discovery, "db", &found, &err), 0);
    assert_string_equal(found->name, "shop/db");
    assert_string_equal(found->engine, "cri-o");
    assert_string_equal(found->image, "pg:16");
    assert_int_equal(tree_remove(root, &err), 0);
}

TEST(names_from_runcs_labels_and_takes_the_last_bundle)
{
    char root[] = "/tmp/rtprobe-discovery-XXXXXX";
    AUTO_DISCOVERY struct discovery discovery = {0};
    struct found_container *found = NULL;

    assert_non_null(mkdtemp(root));
    put(root, "c/state.json",
        "{\"init_process_pid\": 0, \"config\": {\"labels\": [\"bundle=/an/annotation\","
        "\"nerdctl/name=a=b\", \"bundle=/the/bundle\"]}}");
    read_state(&discovery, root, "c");
    assert_int_equal(discovery_find(&discovery, "a=b", &found, &err), 0);
    assert_string_equal(found->bundle, "/the/bundle");
    assert_int_equal(tree_remove(root, &err), 0);
}

TEST(takes_another_shims_task_for_a_sandbox)
{
    char root[] = "/tmp/rtprobe-discovery-XXXXXX";
    AUTO_DISCOVERY struct discovery discovery = {0};

    assert_non_null(mkdtemp(root));
    put(root, "shim-binary-path", "/usr/bin/containerd-shim-runc-v2");
    state_read_shim(&discovery, root);
    assert_int_equal(discovery.count, 0);
    put(root, "shim-binary-path", "/opt/kata/bin/containerd-shim-kata-v2");
    state_read_shim(&discovery, root);
    assert_true(discovery.count == 1 && discovery.items[0]->record.sandboxed);
    assert_int_equal(tree_remove(root, &err), 0);
}

TEST(state_of_any_shape_is_safe_to_read)
{
    static const char *const values[] = {
        "null",
        "-1",
        "1",
        "99999999999",
        "\"\"",
        "\"a:b:c\"",
        "\"../..\"",
        "[null, 1]",
        "{}",
        "{\"labels\": [null], \"namespaces\": [1, {\"type\": \"NEWNET\", \"path\": \"/proc/\"}]}",
    };
    static const char *const shapes[][2] = {
        {"c/state.json", "{\"init_process_pid\": %s, \"config\": %s, \"cgroup_paths\": %s}"},
        {"c/state.json", "{\"ociVersion\": 1, \"status\": %s, \"pid\": %s, \"bundle\": %s}"},
        {"c/status", "{\"pid\": %s, \"cgroup-path\": %s, \"bundle\": %s}"},
    };
    struct random random = {6};

    for (size_t i = 0; i < 150; i++) {
        char root[] = "/tmp/rtprobe-discovery-XXXXXX";
        AUTO_DISCOVERY struct discovery discovery = {0};
        const char *picked[3];

        for (size_t j = 0; j < 3; j++)
            picked[j] = values[random_below(&random, ARRAY_SIZE(values))];
        AUTO_FREE char *text = xasprintf(shapes[i % 3][1], picked[0], picked[1], picked[2]);
        assert_non_null(mkdtemp(root));
        put(root, shapes[i % 3][0], text);
        read_state(&discovery, root, "c");
        discovery_name(&discovery, discovery.items[0]);
        assert_int_equal(discovery.items[0]->record.cgroup_count, 0);
        assert_int_equal(tree_remove(root, &err), 0);
    }
}

TEST(a_machines_file_of_any_shape_is_safe_to_read)
{
    AUTO_FREE char *valid =
        xasprintf("# A comment.\nNAME=m\nSCOPE=\"machine-a\\\\x2db.scope\"\n"
                  "SERVICE=systemd-nspawn\nROOT=\"/a b\"\nLEADER=%d\nCLASS=container\n",
                  getpid());
    struct random random = {7};

    for (size_t i = 0; i < 200; i++) {
        char root[] = "/tmp/rtprobe-discovery-XXXXXX";
        AUTO_DISCOVERY struct discovery discovery = {0};
        AUTO_FREE char *text = i ? random_mutation(&random, valid) : xstrdup(valid);

        assert_non_null(mkdtemp(root));
        put(root, "m", text);
        put(root, "vm", "LEADER=1\nCLASS=vm\n");
        discovery_read_machines(&discovery, root);
        assert_in_range(discovery.count, i == 0, 1);
        if (i == 0) {
            assert_true(discovery.items[0]->running);
            assert_string_equal(discovery.items[0]->record.rootfs, "/a b");
        }
        assert_int_equal(tree_remove(root, &err), 0);
    }
}

#define POD "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define POD_RECORD "{\"id\":\"" POD "\",\"name\":\"shop\",\"labels\":{}}"

TEST(finds_a_pod_in_either_of_podmans_databases)
{
    static const char *const databases[][2] = {
        {"db.sql", POD_RECORD ID "db" POD "{\"spec\":"},
        {"libpod/bolt_state.db",
         "\"id\":\"" ID "\",\"name\":\"db\",\"pod\":\"" POD "\"" POD_RECORD},
    };
    struct random random = {8};

    for (size_t i = 0; i < 200; i++) {
        char root[] = "/tmp/rtprobe-discovery-XXXXXX";
        AUTO_DISCOVERY struct discovery discovery = {0};
        const char *valid = databases[i % 2][1];
        AUTO_FREE char *text = i < 2 ? xstrdup(valid) : random_mutation(&random, valid);
        struct found_container *container = discovery_add(&discovery, ID);

        assert_non_null(mkdtemp(root));
        put(root, databases[i % 2][0], text);
        put(root, "overlay-containers/containers.json",
            "[{\"id\": \"" ID "\", \"names\": [\"db\"]}]");
        container->bundle = xasprintf("%s/overlay-containers/" ID "/userdata", root);
        container->running = true;
        discovery_find_pods(&discovery);
        assert_true(!container->pod_id ||
                    (strstr(text, container->pod_id) && strstr(text, container->pod_name)));
        if (i < 2) {
            assert_string_equal(container->pod_id, POD);
            assert_string_equal(container->pod_name, "shop");
        }
        assert_int_equal(tree_remove(root, &err), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_systemd_units_below_the_mounts_root),
        cmocka_unit_test(names_a_container_of_cri_o),
        cmocka_unit_test(names_from_runcs_labels_and_takes_the_last_bundle),
        cmocka_unit_test(takes_another_shims_task_for_a_sandbox),
        cmocka_unit_test(state_of_any_shape_is_safe_to_read),
        cmocka_unit_test(a_machines_file_of_any_shape_is_safe_to_read),
        cmocka_unit_test(finds_a_pod_in_either_of_podmans_databases),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
