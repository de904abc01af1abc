/* The evaluator of seccomp filters, against the kernel and against profiles that libseccomp built.
 */
#include "testing.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/loaded_filter.h"
#include "driver/bundle.h"

#define SAMPLES 64
#define TESTED_ARGUMENTS 3
#define PICK(random, array) (array)[random_below(random, ARRAY_SIZE(array))]
#define STATEMENT(code, k) ((struct sock_filter)BPF_STMT(code, k))

/* Few values, so that random filters and random arguments often meet. */
static const uint64_t values[] = {0,          1,          2,           3,           8,         9,
                                  0x80000000, 0xffffffff, 0x100000000, 0x100000002, UINT64_MAX};

static json_object *parse(const char *text)
{
    json_object *value = json_tokener_parse(text);

    assert_non_null(value);
    return value;
}

static void add_compiled(struct loaded_filters *filters, json_object *profile)
{
    AUTO_LOADED_FILTERS struct loaded_filters compiled = {0};
    struct error err;

    if (loaded_filters_compile(profile, &compiled, &err) < 0)
        fail_msg("%s", err.message);
    else
        loaded_filters_add(filters, compiled.items[0].filter, compiled.items[0].len);
}

/* One rule for getppid, which ignores its arguments and cannot fail. */
static void add_random_profile(struct random *random, struct loaded_filters *filters)
{
    static const char *const tests[] = {"NE", "LT", "LE", "EQ", "GE", "GT", "MASKED_EQ"};
    AUTO_JSON json_object *profile =
        parse("{'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': [{'names': ['getppid'], "
              "'action': 'SCMP_ACT_ERRNO'}]}");
    json_object *rule = json_object_array_get_idx(json_ensure_array(profile, "syscalls"), 0);

    json_set_int(rule, "errnoRet", 1 + (int64_t)random_below(random, 3));
    for (int64_t i = 0; i < TESTED_ARGUMENTS; i++) {
        AUTO_FREE char *test = xasprintf("SCMP_CMP_%s", PICK(random, tests));

        if (random_below(random, 2))
            continue;
        json_object *condition =
            json_push(json_ensure_array(rule, "args"), json_object_new_object());
        json_set_int(condition, "index", i);
        json_set_text(condition, "op", test);
        json_set(condition, "value", json_object_new_uint64(PICK(random, values)));
        json_set(condition, "valueTwo", json_object_new_uint64(PICK(random, values)));
    }
    add_compiled(filters, profile);
}

static struct sock_filter random_instruction(struct random *random, size_t following)
{
    static const uint16_t jumps[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_AND,
                                          BPF_AND, BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH};
    static const uint16_t moves[] = {BPF_ST,
                                     BPF_STX,
                                     BPF_LD | BPF_MEM,
                                     BPF_LDX | BPF_MEM,
                                     BPF_MISC | BPF_TAX,
                                     BPF_MISC | BPF_TXA,
                                     BPF_LD | BPF_LEN,
                                     BPF_ALU | BPF_NEG};
    uint16_t source = random_below(random, 5) ? BPF_K : BPF_X;
    uint32_t k = (uint32_t)PICK(random, values);

    switch (random_below(random, 10)) {
    case 0:
        return STATEMENT(PICK(random, moves), 0);
    case 1:
        return STATEMENT(BPF_ALU | PICK(random, operations) | source, k & 31);
    case 2:
        return random_below(random, 4) ? STATEMENT(BPF_LDX | BPF_IMM, k)
                                       : STATEMENT(BPF_ALU | BPF_DIV | BPF_K, k | 1);
    case 3:
    case 4:
    case 5:
        return STATEMENT(BPF_LD | BPF_W | BPF_ABS,
                         offsetof(struct seccomp_data, args) +
                             sizeof(uint32_t) * random_below(random, 2UL * TESTED_ARGUMENTS));
    default:
        return (struct sock_filter){BPF_JMP | PICK(random, jumps) | source,
                                    (uint8_t)random_below(random, following),
                                    (uint8_t)random_below(random, following), k};
    }
}

/* A program with instructions that libseccomp never emits. It too judges only getppid. */
static void add_random_program(struct random *random, struct loaded_filters *filters)
{
    static const uint32_t returns[] = {SECCOMP_RET_ALLOW,     SECCOMP_RET_ALLOW,
                                       SECCOMP_RET_TRACE,     SECCOMP_RET_ERRNO | 1,
                                       SECCOMP_RET_ERRNO | 2, SECCOMP_RET_ERRNO | 5000};
    struct sock_filter program[20] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_STMT(BPF_ST, 0),
    };

    for (size_t i = 5, length = ARRAY_SIZE(program); i < length; i++)
        program[i] = i + 4 < length ? random_instruction(random, length - i - 1)
                                    : STATEMENT(BPF_RET | BPF_K, PICK(random, returns));
    loaded_filters_add(filters, program, ARRAY_SIZE(program));
}

static void add_random_stack(struct random *random, bool by_libseccomp,
                             struct loaded_filters *filters)
{
    for (uint64_t count = 1 + random_below(random, 3); count; count--)
        (by_libseccomp ? add_random_profile : add_random_program)(random, filters);
}

static void random_arguments(struct random *random, uint64_t *arguments)
{
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        arguments[i] = PICK(random, values) + (random_below(random, 8) == 0);
}

struct trial {
    uint64_t arguments[CALL_ARGUMENTS];
    int error_number;
};

static void ask_the_kernel(const struct loaded_filters *filters, struct trial *trials)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        for (size_t i = 0; i < filters->count; i++)
            if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filters->items[i]) < 0)
                _exit(1);
        for (struct trial *trial = trials; trial < trials + SAMPLES; trial++) {
            const uint64_t *with = trial->arguments;
            trial->error_number = syscall(SYS_getppid, with[0], with[1], with[2]) < 0 ? errno : 0;
        }
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(the_kernel_agrees)
{
    const struct filter_call *call = filter_call_find(NULL, "getppid");
    struct trial *trials = mmap(NULL, SAMPLES * sizeof(*trials), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct random random = {1};
    unsigned seen = 0;

    for (int round = 0; round < 200; round++) {
        AUTO_LOADED_FILTERS struct loaded_filters filters = {0};

        add_random_stack(&random, round % 2, &filters);
        for (size_t i = 0; i < SAMPLES; i++)
            random_arguments(&random, trials[i].arguments);
        ask_the_kernel(&filters, trials);
        struct call_result any = loaded_filters_evaluate(&filters, call, NULL);
        seen |= 1U << any.verdict;
        for (size_t i = 0; i < SAMPLES; i++) {
            struct call_result one = loaded_filters_evaluate(&filters, call, trials[i].arguments);

            assert_int_equal(trials[i].error_number, /* there is no tracer to delegate to */
                             one.verdict == CALL_DELEGATED ? ENOSYS : one.error_number);
            assert_int_not_equal(one.verdict, CALL_DEPENDS);
            assert_true(any.verdict == CALL_DEPENDS || any.verdict == one.verdict);
            assert_true(any.varies || any.error_number == one.error_number);
        }
    }
    assert_int_equal(seen, 0xf);
    munmap(trials, SAMPLES * sizeof(*trials));
}

static bool gets_further(const struct loaded_filters *loaded, const struct loaded_filters *asked,
                         const struct filter_call *call, const uint64_t *arguments)
{
    return loaded_filters_evaluate(loaded, call, arguments).verdict >
           loaded_filters_evaluate(asked, call, arguments).verdict;
}

TEST(every_excess_is_found_with_a_true_example)
{
    const struct filter_call *call = filter_call_find(NULL, "getppid");
    struct random random = {2};
    int found = 0;

    for (int round = 0; round < 1000; round++) {
        AUTO_LOADED_FILTERS struct loaded_filters loaded = {0}, asked = {0};
        struct filter_excess excess;
        uint64_t arguments[CALL_ARGUMENTS];
        bool by_libseccomp = round % 2;

        add_random_stack(&random, by_libseccomp, &loaded);
        add_random_stack(&random, by_libseccomp, &asked);
        if (by_libseccomp)
            assert_false(loaded_filters_exceed(&asked, &asked, call, &excess));
        if (loaded_filters_exceed(&loaded, &asked, call, &excess)) {
            assert_true(excess.proven ? gets_further(&loaded, &asked, call, excess.arguments)
                                      : !by_libseccomp);
            found++;
            continue;
        }
        for (size_t i = 0; i < SAMPLES; i++) {
            random_arguments(&random, arguments);
            assert_false(gets_further(&loaded, &asked, call, arguments));
        }
    }
    assert_in_range(found, 200, 800);
}

static size_t count_excesses(const struct loaded_filters *loaded, json_object *profile)
{
    struct filter_excesses excesses;
    struct error err;

    assert_int_equal(loaded_filters_compare(loaded, profile, &excesses, &err), 0);
    free(excesses.items);
    return excesses.count;
}

/* As with map_shadow_stack, which libseccomp 2.5 knows on x86-64 and 2.6 also on x32. */
TEST(a_newer_libseccomp_may_allow_a_call_in_more_abis)
{
    size_t count;
    const struct filter_call *call = filter_calls(&count), *end = call + count;

    while (call < end && !filter_call_named_natively(call))
        call++;
    if (call == end) {
        print_message("this libseccomp names each new call in every ABI\n");
        skip();
        return;
    }
    const struct sock_filter only_that_call[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->arch, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    AUTO_LOADED_FILTERS struct loaded_filters loaded = {0};
    AUTO_FREE char *text = xasprintf("{'defaultAction': 'SCMP_ACT_ERRNO', 'syscalls': [{'names': "
                                     "['%s'], 'action': 'SCMP_ACT_ALLOW'}]}",
                                     filter_call_named_natively(call)->name);
    AUTO_JSON json_object *allows = parse(text);
    AUTO_JSON json_object *denies = parse("{'defaultAction': 'SCMP_ACT_ERRNO'}");

    loaded_filters_add(&loaded, only_that_call, ARRAY_SIZE(only_that_call));
    assert_int_equal(count_excesses(&loaded, allows), 0);
    assert_int_equal(count_excesses(&loaded, denies), 1);
}

TEST(an_allow_list_in_every_abi)
{
    static const struct {
        const char *name;
        enum call_verdict verdict;
        int error_number;
    } expected[] = {{"read", CALL_ALLOWED},
                    {"mount", CALL_DENIED, EPERM},
                    {"clone3", CALL_DENIED, ENOSYS},
                    {"clone", CALL_DEPENDS, ENOSYS},
                    {"#500", CALL_DENIED, ENOSYS}};
    AUTO_JSON json_object *profile = bundle_seccomp();
    AUTO_LOADED_FILTERS struct loaded_filters filters = {0};
    size_t count, checked = 0;
    const struct filter_call *calls = filter_calls(&count);

    add_compiled(&filters, profile);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < ARRAY_SIZE(expected); k++) {
            if (strcmp(calls[i].name, expected[k].name) != 0)
                continue;
            struct call_result result = loaded_filters_evaluate(&filters, &calls[i], NULL);
            assert_int_equal(result.verdict, expected[k].verdict);
            assert_int_equal(result.error_number, expected[k].error_number);
            checked++;
        }
    }
    assert_true(checked >= 2 * ARRAY_SIZE(expected));
    assert_int_equal(count_excesses(&filters, profile), 0);
    assert_int_equal(count_excesses(&filters, NULL), 0);
    assert_true(count_excesses(&(struct loaded_filters){0}, profile) > 100);
}

TEST(delegating_is_between_denying_and_allowing)
{
    static const char *const actions[] = {"SCMP_ACT_KILL", "SCMP_ACT_NOTIFY", "SCMP_ACT_LOG"};
    json_object *profiles[ARRAY_SIZE(actions)];

    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        AUTO_FREE char *text = xasprintf("{'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': "
                                         "[{'names': ['mount'], 'action': '%s'}]}",
                                         actions[i]);
        profiles[i] = parse(text);
    }
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        AUTO_LOADED_FILTERS struct loaded_filters filters = {0};

        add_compiled(&filters, profiles[i]);
        assert_string_equal(
            filter_action_name(
                loaded_filters_evaluate(&filters, filter_call_find(NULL, "mount"), NULL).action),
            actions[i]);
        for (size_t k = 0; k < ARRAY_SIZE(actions); k++)
            assert_int_equal(count_excesses(&filters, profiles[k]), i > k);
    }
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
        json_object_put(profiles[i]);
}

TEST(a_filter_with_too_many_paths_is_not_called_strict)
{
    const struct filter_call *call = filter_call_find(NULL, "mount");
    const struct sock_filter deny = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    AUTO_LOADED_FILTERS struct loaded_filters loaded = {0}, asked = {0};
    struct sock_filter program[BPF_MAXINSNS];
    struct filter_excess excess;

    for (uint32_t i = 0; i < BPF_MAXINSNS; i++)
        program[i] = i % 2 ? STATEMENT(BPF_JMP | BPF_JSET | BPF_K, 1U << i / 2 % 32)
                           : STATEMENT(BPF_LD | BPF_W | BPF_ABS, 16 + 4 * (i / 64 % 12));
    program[BPF_MAXINSNS - 1] = deny;
    loaded_filters_add(&loaded, program, BPF_MAXINSNS);
    loaded_filters_add(&asked, &deny, 1);
    assert_int_equal(loaded_filters_evaluate(&loaded, call, NULL).verdict, CALL_DEPENDS);
    assert_true(loaded_filters_exceed(&loaded, &asked, call, &excess));
    assert_false(excess.proven);
}

TEST(damaged_profiles_are_compiled_or_refused)
{
    static const char valid[] =
        "{'defaultAction':'SCMP_ACT_ERRNO','architectures':['SCMP_ARCH_X86'],'syscalls':[{'names':"
        "['read'],'action':'SCMP_ACT_ALLOW','args':[{'index':1,'op':'SCMP_CMP_EQ'}]}]}";
    struct random random = {3};
    int outcomes[2] = {0};

    for (int round = 0; round < 3000; round++) {
        AUTO_FREE char *text = random_mutation(&random, valid);
        AUTO_JSON json_object *profile = json_tokener_parse(text);
        AUTO_LOADED_FILTERS struct loaded_filters filters = {0};
        struct error err;

        if (profile)
            outcomes[loaded_filters_compile(profile, &filters, &err) == 0]++;
    }
    assert_true(outcomes[0] && outcomes[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_agrees),
        cmocka_unit_test(every_excess_is_found_with_a_true_example),
        cmocka_unit_test(a_newer_libseccomp_may_allow_a_call_in_more_abis),
        cmocka_unit_test(an_allow_list_in_every_abi),
        cmocka_unit_test(delegating_is_between_denying_and_allowing),
        cmocka_unit_test(a_filter_with_too_many_paths_is_not_called_strict),
        cmocka_unit_test(damaged_profiles_are_compiled_or_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
