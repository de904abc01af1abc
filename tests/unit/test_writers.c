#include "testing.h"

#include <unistd.h>

#include "common/file.h"
#include "report/csv.h"
#include "report/document.h"
#include "result/output_dir.h"

static char *written(void (*write)(FILE *out, const char *text), const char *text)
{
    char *bytes = NULL;
    size_t length;
    FILE *out = open_memstream(&bytes, &length);

    write(out, text);
    fclose(out);
    return bytes;
}

static void write_field(FILE *out, const char *text)
{
    csv_write_text(out, text, '\n');
}

TEST(csv_fields_stay_text)
{
    static const char *const cases[][2] = {
        {"runc", "runc\n"},       {"=1+1", "'=1+1\n"},   {" @x", "' @x\n"}, {"a,b", "\"a,b\"\n"},
        {"a\"b", "\"a\"\"b\"\n"}, {"a\nb", "a\\x0ab\n"}, {"", "\n"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *field = written(write_field, cases[i][0]);
        assert_string_equal(field, cases[i][1]);
    }
}

TEST(no_text_becomes_markup)
{
    struct random random = {1};

    for (int i = 0; i < 2000; i++) {
        AUTO_FREE char *text = random_text(&random, i % 2 ? "<>&\"'|`*\\[a \n" : NULL, 24);
        AUTO_FREE char *html = written(html_write_text, text);
        AUTO_FREE char *markdown = written(markdown_write_text, text);

        assert_null(strpbrk(html, "<>\"'\n"));
        for (const char *at = markdown; *at; at += *at == '\\' ? 2 : 1)
            assert_null(strchr("<|`*[\n", *at));
    }
}

static void stage(struct output_dir *dir, const char *path, const char *text)
{
    struct error err;
    FILE *out = NULL;

    assert_int_equal(output_dir_begin(dir, path, &err), 0);
    assert_int_equal(output_dir_create(dir, "inner/file", &out, &err), 0);
    fputs(text, out);
    assert_int_equal(output_dir_close(dir, out, &err), 0);
}

static void assert_holds(const char *dir, const char *name, const char *expected)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
    AUTO_FREE char *text = NULL;
    struct error err;

    assert_int_equal(file_read(path, 100, &text, NULL, &err), expected ? 0 : -ENOENT);
    if (expected)
        assert_string_equal(text, expected);
}

TEST(two_saves_at_once_keep_both)
{
    char path[] = "/tmp/rtprobe-writers-XXXXXX";
    struct output_dir first = {0}, second = {0};
    struct error err;

    assert_non_null(mkdtemp(path));
    stage(&first, path, "first");
    stage(&second, path, "second");
    assert_holds(path, "inner/file", NULL);
    assert_int_equal(output_dir_commit(&first, false, &err), 0);
    assert_int_equal(output_dir_commit(&second, false, &err), 0);
    assert_holds(path, "inner/file", "first");
    assert_holds(path, "run-2/inner/file", "second");
    output_dir_clear(&first);
    output_dir_clear(&second);
    assert_int_equal(tree_remove(path, &err), 0);
}

TEST(an_abandoned_save_leaves_nothing)
{
    char path[] = "/tmp/rtprobe-writers-XXXXXX";
    struct output_dir dir = {0};

    assert_non_null(mkdtemp(path));
    stage(&dir, path, "half");
    output_dir_clear(&dir);
    assert_int_equal(rmdir(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_fields_stay_text),
        cmocka_unit_test(no_text_becomes_markup),
        cmocka_unit_test(two_saves_at_once_keep_both),
        cmocka_unit_test(an_abandoned_save_leaves_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
