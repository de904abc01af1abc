/* The readers of runtimes' and Podman's files, which take shortcuts, against the plain parser. */
#include "testing.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check/podman_database.h"
#include "check/state_json.h"
#include "common/file.h"

#define RUNC_PROFILE                                                                               \
    "{\"default_action\":2,\"default_errno_ret\":38,\"architectures\":[\"x86\",\"mips\"],"         \
    "\"syscalls\":[{\"name\":\"read\",\"action\":4,\"errnoRet\":null,\"args\":[]},"                \
    "{\"name\":\"write\",\"action\":4},{\"name\":\"bpf\",\"action\":2,\"errnoRet\":1},"            \
    "{\"name\":\"acct\",\"action\":2,\"errnoRet\":5},{\"name\":\"clone\",\"action\":4,"            \
    "\"args\":[{\"index\":1,\"value\":18446744073709551615,\"value_two\":2,\"op\":7}]}]}"

typedef int reader(const char *path, json_object **value, struct error *err);

static json_object *read_with(reader *read_file, const char *text)
{
    AUTO_CLOSE int fd = memfd_create("state", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    json_object *value = NULL;
    struct error err;

    assert_int_equal(fd_write_all(fd, text, strlen(text)), 0);
    read_file(path, &value, &err);
    return value;
}

static json_object *profile_in(json_object *value, const char *parent)
{
    return json_get(json_get(value, parent, json_type_object), "seccomp", json_type_object);
}

TEST(runcs_profile_gets_the_form_of_config_json)
{
    AUTO_JSON json_object *recorded = json_tokener_parse(RUNC_PROFILE);
    AUTO_JSON json_object *converted = runc_profile_to_oci(recorded);
    AUTO_JSON json_object *expected = json_tokener_parse(
        "{'defaultAction':'SCMP_ACT_ERRNO','defaultErrnoRet':38,'architectures':['SCMP_ARCH_X86'],"
        "'syscalls':[{'names':['read','write'],'action':'SCMP_ACT_ALLOW'},"
        "{'names':['bpf'],'action':'SCMP_ACT_ERRNO','errnoRet':1},"
        "{'names':['acct'],'action':'SCMP_ACT_ERRNO','errnoRet':5},"
        "{'names':['clone'],'action':'SCMP_ACT_ALLOW','args':[{'index':1,"
        "'value':18446744073709551615,'valueTwo':2,'op':'SCMP_CMP_MASKED_EQ'}]}]}");

    assert_true(json_object_equal(converted, expected));
}

/* The rounds make more distinct profiles than are kept, so both cases are tested. */
TEST(sharing_changes_no_config)
{
    static const char *const valid[] = {
        "{\"annotations\":{\"seccomp\":\"\\\"seccomp\\\":{}\"},\"linux\":{\"seccomp\": {\"a\":[1]},"
        "\"devices\":[{}]},\"z\":1}",
        "{\"other\":{\"seccomp\":{\"b\":2}},\"linux\":{\"seccomp\":{\"a\":[1]}}}",
        "{\"linux\":{\"seccomp\":{}}}",
    };
    AUTO_JSON json_object *first = read_with(state_read_config, valid[0]);
    AUTO_JSON json_object *second = read_with(state_read_config, valid[0]);
    struct random random = {1};

    assert_non_null(profile_in(first, "linux"));
    assert_ptr_equal(profile_in(first, "linux"), profile_in(second, "linux"));
    for (size_t round = 0; round < 3000; round++) {
        const char *original = valid[round % ARRAY_SIZE(valid)];
        AUTO_FREE char *text =
            round < ARRAY_SIZE(valid) ? xstrdup(original) : random_mutation(&random, original);
        AUTO_JSON json_object *plain = read_with(state_read_json, text);
        AUTO_JSON json_object *shared = read_with(state_read_config, text);

        if (!json_object_equal(plain, shared))
            fail_msg("%s", text);
    }
}

TEST(skipping_changes_nothing_that_is_read_from_runcs_state)
{
    static const char valid[] =
        "{\"init_process_pid\":7,\"config\":{\"mounts\":[{\"source\":\"proc\"},{\"source\":\"/"
        "a\"}],"
        "\"devices\":[{\"major\":1}],\"seccomp\":" RUNC_PROFILE ",\"labels\":[\"bundle=/b\"]}}";
    struct random random = {2};

    for (int round = 0; round < 3000; round++) {
        AUTO_FREE char *text = round ? random_mutation(&random, valid) : xstrdup(valid);
        AUTO_JSON json_object *plain = read_with(state_read_json, text);
        AUTO_JSON json_object *quick = read_with(state_read_record, text);
        json_object *recorded = profile_in(plain, "config");

        assert_int_equal(!plain, !quick);
        if (!recorded || !json_get_int(plain, "init_process_pid"))
            continue;
        AUTO_JSON json_object *converted = runc_profile_to_oci(recorded);
        assert_true(json_object_equal(converted, profile_in(quick, "config")));
        assert_true(json_object_equal(
            json_get(json_get(plain, "config", json_type_object), "labels", json_type_array),
            json_get(json_get(quick, "config", json_type_object), "labels", json_type_array)));
        if (round == 0)
            assert_contains(json_compact(quick), "\"mounts\":[null,{\"source\":\"/a\"}]");
    }
}

TEST(damaged_sqlite_files_stay_in_bounds)
{
    enum {
        PAGE = 512,
        SIZE = 4 * PAGE
    };
    /* One row of 600 bytes: 92 are in the leaf, and page 3 has the other 508. */
    unsigned char valid[SIZE] = {[16] = PAGE >> 8,
                                 [PAGE] = 0x0d,
                                 [PAGE + 4] = 1,
                                 [PAGE + 9] = 16,
                                 [PAGE + 16] = 0x84,
                                 0x58,
                                 1,
                                 'a',
                                 [PAGE + 114] = 3,
                                 [3 * PAGE - 1] = 'z'};
    static const size_t fields[] = {16,         17,         20,          PAGE + 3,  PAGE + 4,
                                    PAGE + 8,   PAGE + 9,   PAGE + 16,   PAGE + 17, PAGE + 18,
                                    PAGE + 113, PAGE + 114, 2 * PAGE + 3};
    struct random random = {3};

    for (int round = 0; round < 20000; round++) {
        size_t size = round % 8 == 7 ? random_below(&random, SIZE) : SIZE, length;
        AUTO_FREE unsigned char *file = memcpy(xcalloc(size, 1), valid, size);

        for (int i = 0; round && size == SIZE && i < 4; i++)
            file[fields[random_below(&random, ARRAY_SIZE(fields))]] =
                (unsigned char)random_below(&random, i % 2 ? 5 : 256);
        AUTO_FREE char *rows = sqlite_join_rows(file, size, &length);
        assert_true(length <= size && rows[length] == '\0');
        if (round == 0)
            assert_true(length == 600 && rows[0] == 'a' && rows[599] == 'z');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runcs_profile_gets_the_form_of_config_json),
        cmocka_unit_test(sharing_changes_no_config),
        cmocka_unit_test(skipping_changes_nothing_that_is_read_from_runcs_state),
        cmocka_unit_test(damaged_sqlite_files_stay_in_bounds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
