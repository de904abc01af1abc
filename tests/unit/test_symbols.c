/* Symbols and unwinding, on this test's own executable and on made-up Go tables. */
#include "testing.h"

#include <fcntl.h>
#include <ucontext.h>
#include <unistd.h>

#include "common/file.h"
#include "stats/mean.h"
#include "suite/explain/flame.h"
#include "symbols/symbol_name.h"
#include "trace/address_space.h"
#include "trace/stack.h"

#define GO_TEXT 0x401000
#define GO_TABLE 0x500000

/* Two functions: main.a from 0 to 0x20, which has a frame after 4 bytes, and os.B up to 0x50. */
static const struct {
    uint32_t magic;
    uint8_t zeros[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, text, offsets[5];
    char names[16];
    uint8_t values[8];
    uint32_t index[6], records[10];
} go_bytes = {0xfffffff1,
              {0},
              1,
              8,
              2,
              0,
              GO_TEXT,
              {72, 88, 88, 88, 96},
              "main.a\0os.B",
              {0, 2, 4, 16, 28},
              {0, 24, 0x20, 44, 0x50},
              {0, 0, 0, 0, 1, 0x20, 7}};

static struct region go_region(const void *bytes, size_t size)
{
    return (struct region){bytes, size, GO_TABLE};
}

TEST(a_go_table_gives_names_and_frames)
{
    struct go_table table;
    struct go_function function;

    assert_true(go_table_find(go_region(&go_bytes, sizeof(go_bytes)), (struct region){0}, &table));
    assert_true(go_table_look_up(&table, GO_TEXT + 3, &function));
    assert_string_equal(function.name, "main.a");
    assert_false(function.has_frame);
    assert_true(go_table_look_up(&table, GO_TEXT + 4, &function) && function.has_frame);
    assert_true(go_table_look_up(&table, GO_TEXT + 0x4f, &function));
    assert_string_equal(function.name, "os.B");
    assert_int_equal(function.begin, GO_TEXT + 0x20);
    assert_false(go_table_look_up(&table, GO_TEXT + 0x50, &function));
    assert_false(go_table_look_up(&table, GO_TEXT - 1, &function));
}

TEST(since_go_1_26_the_address_of_the_code_is_among_the_variables)
{
    const uint64_t variables[30] = {[3] = GO_TABLE, GO_TABLE + 72, [3 + 22] = GO_TEXT};
    unsigned char bytes[sizeof(go_bytes)];
    struct go_table table;

    memcpy(bytes, &go_bytes, sizeof(bytes));
    memset(bytes + offsetof(__typeof__(go_bytes), text), 0, sizeof(go_bytes.text));
    assert_false(go_table_find(go_region(bytes, sizeof(bytes)), (struct region){0}, &table));
    assert_true(go_table_find(go_region(bytes, sizeof(bytes)),
                              (struct region){(const void *)variables, sizeof(variables), 0x600000},
                              &table));
    assert_int_equal(table.text_address, GO_TEXT);
}

TEST(a_damaged_go_table_gives_only_names_from_within_it)
{
    struct random random = {11};
    size_t found = 0;

    for (int round = 0; round < 20000; round++) {
        size_t size = sizeof(go_bytes) - random_below(&random, 3) * random_below(&random, 40);
        AUTO_FREE char *bytes = memcpy(xcalloc(1, size), &go_bytes, size);
        struct go_function function;
        struct go_table table;

        for (uint64_t edits = random_below(&random, 4); edits; edits--)
            bytes[random_below(&random, size)] = (char)random_next(&random);
        if (!go_table_find(go_region(bytes, size), (struct region){0}, &table) ||
            !go_table_look_up(&table, GO_TEXT + random_below(&random, 0x60), &function))
            continue;
        assert_true(function.name >= bytes && function.name + strlen(function.name) < bytes + size);
        found++;
    }
    assert_true(found > 1000);
}

TEST(names_are_spelt_as_in_the_source)
{
    static const char *const cases[][2] = {
        {"_ZN5youki8commands6create6create17h0123456789abcdefE", "youki::commands::create::create"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"_ZN3foo3barEi", "foo::bar"},
        {"db_rule_add.isra.0", "db_rule_add"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"main.(*T).Run", "main.(*T).Run"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = symbol_demangle(cases[i][0]);

        assert_string_equal(name, cases[i][1]);
    }
    assert_string_equal(symbol_without_path("example.org/a/b.F[example.org/c.T]"),
                        "b.F[example.org/c.T]");
    assert_true(go_function_is_standard("encoding/json.Marshal"));
    assert_true(go_function_is_standard("os.Setenv"));
    assert_false(go_function_is_standard("main.main"));
    assert_false(go_function_is_standard("myruntime/cgroups.Join"));
    assert_true(go_function_is_standard("aeshashbody"));
    assert_false(go_function_is_standard("example.org/a/b.F"));
    assert_true(rust_function_is_standard("<alloc::vec::Vec<T> as core::clone::Clone>::clone"));
    assert_false(rust_function_is_standard("<youki::Spec as core::clone::Clone>::clone"));
}

TEST(the_bill_goes_to_the_program_or_to_a_librarys_entry)
{
    const struct binary program = {0}, library = {.is_library = true}, libc = {.is_library = true};
    const struct function named = {"main", &program, true}, unnamed = {"p+0x1", &program},
                          entry = {"compile", &library, true}, inner = {"helper", &library, true},
                          standard = {"malloc", &libc, true, true};

#define BILLED(...)                                                                                \
    stack_choose_billed((const struct function *[]){__VA_ARGS__},                                  \
                        ARRAY_SIZE(((const struct function *[]){__VA_ARGS__})))
    assert_int_equal(BILLED(&standard, &named, &named), 2);
    assert_int_equal(BILLED(&standard, &inner, &entry, &named), 2);
    assert_int_equal(BILLED(&unnamed, &named), 1);
    assert_int_equal(BILLED(&unnamed, &entry, &unnamed), 3);
    assert_int_equal(BILLED(&standard, &unnamed, &unnamed, &standard), 3);
    assert_int_equal(BILLED(&standard, &standard), 2);
}

TEST(lines_of_maps_are_parsed_whatever_they_hold)
{
    static const char line[] = "5500-7000 r-xp 00002000 fe:01 42    /memfd:a b (deleted)";
    struct random random = {5};
    struct mapping mapping;

    assert_true(mapping_parse(line, &mapping));
    assert_true(mapping.begin == 0x5500 && mapping.end == 0x7000 && mapping.offset == 0x2000);
    assert_int_equal(mapping.inode, 42);
    assert_string_equal(mapping.path, "/memfd:a b (deleted)");
    assert_false(mapping_parse("5500-7000 rw-p 00002000 fe:01 42 /data", &mapping));
    assert_false(mapping_parse("5500-7000 r-xp 00000000 00:00 0 ", &mapping));
    for (int round = 0; round < 5000; round++) {
        AUTO_FREE char *text = random_mutation(&random, line);

        if (mapping_parse(text, &mapping))
            assert_true(mapping.begin < mapping.end && *mapping.path);
    }
}

static __attribute__((noinline, no_sanitize("address", "thread"))) void
copy_own_stack(struct stack_copy *copy, unsigned char *bytes, size_t size)
{
    static ucontext_t context;
    const mcontext_t *saved = &context.uc_mcontext;

    getcontext(&context);
#if defined(__x86_64__)
    *copy = (struct stack_copy){true,
                                {saved->gregs[REG_RBX], saved->gregs[REG_RBP],
                                 saved->gregs[REG_RSP], saved->gregs[REG_RIP]}};
#else
    *copy = (struct stack_copy){true, {saved->regs[29], saved->regs[30], saved->sp, saved->pc}};
#endif
    for (size_t i = 0; i < size; i++)
        bytes[i] = ((const volatile unsigned char *)copy->registers[REGISTER_STACK])[i];
    copy->bytes = bytes;
    copy->byte_count = size;
}

TEST(a_copy_of_our_own_stack_is_unwound)
{
    static unsigned char bytes[1024];
    struct program_image program = {.pid = getpid(), .lacks_older_mappings = true};
    struct names names = {0};
    struct address_space space = {.names = &names, .program = &program};
    const struct function *functions[UNWIND_MAX_FRAMES];
    struct random random = {3};
    struct stack_copy copy;
    struct error err;

    assert_int_equal(catalog_open("/nonexistent", &space.catalog, &err), 0);
    copy_own_stack(&copy, bytes, sizeof(bytes));
    assert_true(unwind(&copy, address_space_find, &space, functions) >= 2);
    assert_string_equal(functions[0]->name, "copy_own_stack");
    assert_string_equal(functions[1]->name, "a_copy_of_our_own_stack_is_unwound");

    for (int round = 0; round < 500; round++) {
        bytes[random_below(&random, sizeof(bytes))] = (unsigned char)random_next(&random);
        copy.byte_count = random_below(&random, sizeof(bytes) + 1);
        assert_in_range(unwind(&copy, address_space_find, &space, functions), 1, UNWIND_MAX_FRAMES);
    }
    catalog_close(space.catalog);
    free(program.mappings);
    names_clear(&names);
}

TEST(a_file_that_is_not_the_mapped_one_gives_no_names)
{
    struct mapping mapping = {.path = "/proc/self/exe", .build_id = "00ff"};
    struct catalog *catalog;
    struct error err;

    assert_int_equal(catalog_open("/nonexistent", &catalog, &err), 0);
    assert_null(catalog_find(catalog, &mapping, 0));
    assert_null(catalog_find(catalog, &(struct mapping){.path = mapping.path, .inode = 1}, 0));

    /* A copy in a memfd is found by its build ID, through the path of the original. */
    struct binary *own = binary_open(open(mapping.path, O_RDONLY | O_CLOEXEC), "own");
    mapping.build_id = own->build_id;
    catalog_note(catalog, &mapping);
    mapping.path = "/memfd:copy (deleted)";
    assert_non_null(catalog_find(catalog, &mapping, 0));
    binary_close(own);
    catalog_close(catalog);
}

TEST(a_mean_has_students_interval)
{
    /* The standard error is 1 in both. The margins are from a table of Student's t. */
    struct mean two = mean_of((const double[]){9, 11}, 2, 0.05, 0);
    struct mean five = mean_of((const double[]){7, 9, 10, 11, 13}, 5, 0.01, 0);

    assert_float_equal(two.high - two.value, 12.706, 0.001);
    assert_float_equal(five.value, 10, 1e-6);
    assert_float_equal(five.value - five.low, 4.604, 0.001);
    assert_float_equal(mean_of((const double[]){0, 0, 0, 4}, 4, 0.05, 0).high, 1 + 3.182, 0.001);
    assert_float_equal(mean_of((const double[]){5, 5, 5, 5}, 4, 0.05, 2).low, 5 - 6.365, 0.001);
}

TEST(a_damaged_flame_graph_never_has_a_child_wider_than_its_parent)
{
    static const char stored[] = "{\"phase\":\"p\",\"flame\":{\"frames\":[\"a\",\"b;c\"],\"nodes\":"
                                 "[[0,0,9000],[1,1,4000],[2,0,1000],[1,0,3000],[0,1,500]]}}";
    struct random random = {9};
    struct error err;

    for (int round = 0; round < 5000; round++) {
        AUTO_FREE char *text = round ? random_mutation(&random, stored) : xstrdup(stored);
        AUTO_JSON json_object *phase = NULL;
        AUTO_FLAME struct flame flame = {0};
        double self_ns = 0;

        if (json_parse(text, strlen(text), &phase, &err) < 0)
            continue;
        flame_add_phase(&flame, phase);
        for (size_t i = 0; i < flame.count; i++) {
            assert_true(flame.nodes[i].self_ns >= 0);
            self_ns += flame.nodes[i].self_ns;
        }
        assert_true(self_ns == flame.total_ns && (round || self_ns == 9500));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_go_table_gives_names_and_frames),
        cmocka_unit_test(since_go_1_26_the_address_of_the_code_is_among_the_variables),
        cmocka_unit_test(a_damaged_go_table_gives_only_names_from_within_it),
        cmocka_unit_test(names_are_spelt_as_in_the_source),
        cmocka_unit_test(the_bill_goes_to_the_program_or_to_a_librarys_entry),
        cmocka_unit_test(lines_of_maps_are_parsed_whatever_they_hold),
        cmocka_unit_test(a_copy_of_our_own_stack_is_unwound),
        cmocka_unit_test(a_file_that_is_not_the_mapped_one_gives_no_names),
        cmocka_unit_test(a_mean_has_students_interval),
        cmocka_unit_test(a_damaged_flame_graph_never_has_a_child_wider_than_its_parent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
