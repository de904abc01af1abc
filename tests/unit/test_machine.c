#include "testing.h"

#include "common/file.h"
#include "host/machine.h"
#include "util/cpus.h"

static char dir[] = "/tmp/rtprobe-cpus-XXXXXX";

static void put(int cpu, const char *place, const char *name, const char *text)
{
    AUTO_FREE char *parent = xasprintf("%s/cpu%d/%s", dir, cpu, place);
    AUTO_FREE char *path = xasprintf("%s/%s", parent, name);
    struct error err;

    assert_int_equal(directory_make(parent, 0700, &err), 0);
    assert_int_equal(file_write(path, text, &err), 0);
}

/* Four cores of two threads, N and N + 4; each two cores share 16 MiB. */
static int make_machine(__attribute__((unused)) void **state)
{
    if (!mkdtemp(dir))
        return -1;
    for (int cpu = 0; cpu < 8; cpu++) {
        AUTO_FREE char *core = xasprintf("%d,%d\n", cpu % 4, cpu % 4 + 4);

        put(cpu, "topology", "thread_siblings_list", core);
        put(cpu, "cache/index0", "size", "48K\n");
        put(cpu, "cache/index0", "shared_cpu_list", core);
        put(cpu, "cache/index1", "size", "16384K\n");
        put(cpu, "cache/index1", "shared_cpu_list", cpu % 4 < 2 ? "0-1,4-5\n" : "2-3,6-7\n");
    }
    return 0;
}

static int remove_machine(__attribute__((unused)) void **state)
{
    struct error err;

    return tree_remove(dir, &err);
}

static cpu_set_t cpus_of(const char *list)
{
    struct error err;
    cpu_set_t set;

    assert_int_equal(cpus_parse(list, &set, &err), 0);
    return set;
}

/* `expected` is the containers' CPU lists, or the error message. */
static void assert_placed(const char *list, enum placement placement, size_t count, size_t width,
                          const char *expected)
{
    AUTO_STRINGS struct strings lists = {0};
    cpu_set_t cpus = cpus_of(list), sets[8];
    struct error err;

    if (machine_place(dir, &cpus, placement, count, width, sets, &err) < 0) {
        assert_string_equal(err.message, expected);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *text = cpus_format(&sets[i]);
        strings_add(&lists, text);
    }
    AUTO_FREE char *joined = strings_join(&lists, " ");
    assert_string_equal(joined, expected);
}

TEST(containers_are_placed_by_the_topology)
{
    assert_placed("0-7", PLACEMENT_SHARED, 2, 1, "0-7 0-7");
    assert_placed("2-7", PLACEMENT_ONE_CPU, 3, 2, "2 2 2");
    assert_placed("0-7", PLACEMENT_CORES, 4, 1, "0 1 2 3");
    assert_placed("0-7", PLACEMENT_CORES, 2, 2, "0-1 2-3");
    assert_placed("0,4,5", PLACEMENT_CORES, 2, 1, "0 5");
    assert_placed("0-7", PLACEMENT_SIBLINGS, 3, 1, "0 4 1");
    assert_placed("0-7", PLACEMENT_SIBLINGS, 4, 2, "0-1 4-5 2-3 6-7");
}

TEST(too_few_cores_are_refused_with_the_numbers)
{
    assert_placed("0-7", PLACEMENT_CORES, 5, 1,
                  "5 containers would need 5 cores, and CPUs 0-7 have 4");
    assert_placed("0-4", PLACEMENT_SIBLINGS, 4, 1,
                  "4 containers would need 2 cores with SMT siblings, and CPUs 0-4 have 1");
}

TEST(each_last_level_cache_counts_once)
{
    cpu_set_t all = cpus_of("0-7"), half = cpus_of("0,5"), absent = cpus_of("9");

    assert_int_equal(machine_cache_bytes(dir, &all), 32 << 20);
    assert_int_equal(machine_cache_bytes(dir, &half), 16 << 20);
    assert_int_equal(machine_cache_bytes(dir, &absent), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(containers_are_placed_by_the_topology),
        cmocka_unit_test(too_few_cores_are_refused_with_the_numbers),
        cmocka_unit_test(each_last_level_cache_counts_once),
    };

    return cmocka_run_group_tests(tests, make_machine, remove_machine);
}
