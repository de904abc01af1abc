#include "testing.h"

#include "util/json.h"
#include "util/text.h"

TEST(control_characters_cannot_reach_a_terminal)
{
    AUTO_FREE char *shown =
        text_printable("a\033[2J\n\xc2\x9b\xff\xc0\xaf\xe2\x80\xae\xe2\x80\xac\xc3\xa9");

    assert_string_equal(
        shown, "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\\xc0\\xaf\\xe2\\x80\\xae\\xe2\\x80\\xac\xc3\xa9");
}

TEST(any_bytes_become_valid_utf8)
{
    struct random random = {1};

    for (int i = 0; i < 5000; i++) {
        AUTO_FREE char *bytes = random_text(&random, NULL, 12);
        AUTO_FREE char *valid = text_printable(bytes);
        AUTO_FREE char *decoded = NULL;
        struct error err;
        size_t length;

        assert_int_equal(text_decode(valid, strlen(valid), &decoded, &length, &err), 0);
        assert_null(strpbrk(valid, "\033\n\r\177"));
    }
}

TEST(a_byte_order_mark_is_obeyed_and_dropped)
{
    AUTO_FREE char *narrow = NULL;
    AUTO_FREE char *wide = NULL;
    struct error err;
    size_t length;

    assert_int_equal(text_decode("\xef\xbb\xbfhi", 5, &narrow, &length, &err), 0);
    assert_int_equal(text_decode("\xff\xfeh\0i\0", 6, &wide, &length, &err), 0);
    assert_string_equal(narrow, "hi");
    assert_string_equal(wide, "hi");
}

TEST(any_quoted_words_split_back)
{
    struct random random = {2};

    for (int i = 0; i < 5000; i++) {
        AUTO_FREE char *word = random_text(&random, "ab '\"\\$\t", 8);
        AUTO_FREE char *quoted = text_shell_quote(word);
        AUTO_FREE char *line = xasprintf(" x %s  y", quoted);
        AUTO_STRINGS struct strings words = {0};
        struct error err;

        assert_int_equal(text_split_words(line, &words, &err), 0);
        assert_int_equal(words.count, 3);
        assert_string_equal(words.items[1], word);
    }
}

TEST(a_typo_gets_the_nearest_word)
{
    AUTO_STRINGS struct strings words = {0};

    strings_add_all(&words, (const char *const[]){"runs", "runtime", "warmup", NULL});
    assert_string_equal(text_nearest("runtmie", &words), "runtime");
    assert_null(text_nearest("zzzzzz", &words));
    strings_add_all(&words, (const char *const[]){"ns", "--yes", NULL});
    assert_null(text_nearest("nope", &words));
    assert_null(text_nearest("--cpus", &words));
}

TEST(json_errors_name_their_cause)
{
    AUTO_JSON json_object *value = NULL;
    struct error err;

    assert_true(json_parse("{\"a\": [1,", 9, &value, &err) < 0);
    assert_contains(err.message, "cut short");
    assert_true(json_parse("{}\n\n{}", 6, &value, &err) < 0);
    assert_contains(err.message, "line 3");
    assert_int_equal(json_parse("{} \r\n", 5, &value, &err), 0);
}

static void a_path_is_below_a_dir_by_whole_parts(void **state)
{
    (void)state;
    assert_string_equal(path_below("/a/b/c", "/a/b"), "/c");
    assert_string_equal(path_below("/a/b/c", "/a/b/"), "/c");
    assert_string_equal(path_below("/a/b", "/a/b"), "");
    assert_string_equal(path_below("/a", "/"), "/a");
    assert_null(path_below("/a/bc", "/a/b"));
    assert_null(path_below("/a", "/a/b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_below_a_dir_by_whole_parts),
        cmocka_unit_test(control_characters_cannot_reach_a_terminal),
        cmocka_unit_test(any_bytes_become_valid_utf8),
        cmocka_unit_test(a_byte_order_mark_is_obeyed_and_dropped),
        cmocka_unit_test(any_quoted_words_split_back),
        cmocka_unit_test(a_typo_gets_the_nearest_word),
        cmocka_unit_test(json_errors_name_their_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
