/* The parsers of the engine drivers, and the checks on image names and paths. */
#include "testing.h"

#include <stdio.h>

#include "driver/engine/rest.h"
#include "image/image.h"
#include "image/layer.h"

struct streams {
    char text[2][4096]; /* stderr, stdout */
    size_t length[2];
};

static void collect(void *context, bool is_stdout, const char *bytes, size_t length)
{
    struct streams *streams = context;

    assert_true(streams->length[is_stdout] + length < sizeof(streams->text[0]));
    memcpy(streams->text[is_stdout] + streams->length[is_stdout], bytes, length);
    streams->length[is_stdout] += length;
}

static struct streams decode_in_pieces(enum stream_format format, const char *bytes, size_t length,
                                       struct random *random)
{
    struct streams streams = {0};
    struct stream_decoder decoder = {format, collect, &streams};

    for (size_t piece; length; bytes += piece, length -= piece) {
        piece = 1 + random_below(random, length);
        stream_decode(&decoder, bytes, piece);
    }
    return streams;
}

TEST(docker_frames_decode_wherever_they_are_split)
{
    struct random random = {1};

    for (int i = 0; i < 300; i++) {
        struct streams sent = {0};
        char wire[4096] = {0};
        size_t length = 0;

        for (int frame = 0; frame < 6; frame++) {
            AUTO_FREE char *text = random_text(&random, NULL, frame % 2 ? 300 : 1);
            bool is_stdout = random_below(&random, 2);
            size_t size = strlen(text);

            wire[length] = is_stdout ? 1 : 2;
            wire[length + 6] = (char)(size >> 8);
            wire[length + 7] = (char)size;
            memcpy(wire + length + 8, text, size + 1); /* the NUL is overwritten, or not sent */
            length += 8 + size;
            collect(&sent, is_stdout, text, size);
        }
        struct streams got = decode_in_pieces(STREAM_DOCKER, wire, length, &random);
        assert_string_equal(got.text[0], sent.text[0]);
        assert_string_equal(got.text[1], sent.text[1]);
    }
}

TEST(cri_log_joins_partial_lines)
{
    const char *log = "2024-01-01T00:00:00.1Z stdout P one \n"
                      "2024-01-01T00:00:00.2Z stderr F P oops\n"
                      "2024-01-01T00:00:00.3Z stdout F line stdout F\n"
                      "2024-01-01T00:00:00.4Z stdout F \n";
    struct random random = {2};

    for (int i = 0; i < 300; i++) {
        struct streams got = decode_in_pieces(STREAM_CRI_LOG, log, strlen(log), &random);
        assert_string_equal(got.text[1], "one line stdout F\n\n");
        assert_string_equal(got.text[0], "P oops\n");

        AUTO_FREE char *damaged = random_mutation(&random, log);
        got = decode_in_pieces(i % 2 ? STREAM_CRI_LOG : STREAM_DOCKER, damaged, strlen(damaged),
                               &random);
        assert_true(got.length[0] + got.length[1] <= strlen(damaged));
    }
}

TEST(grpc_frames_are_joined_or_refused)
{
    const uint8_t wire[] = {0, 0, 0, 0, 2, 'a', 'b', 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 'c'};
    struct error err;

    for (size_t cut = 0; cut <= sizeof(wire); cut++) {
        uint8_t bytes[sizeof(wire)];
        size_t length = cut;
        bool whole = cut == 0 || cut == 7 || cut == 12 || cut == sizeof(wire);

        memcpy(bytes, wire, sizeof(wire));
        assert_int_equal(grpc_join_frames(bytes, &length, &err), whole ? 0 : -EPROTO);
        if (cut == sizeof(wire)) {
            assert_int_equal(length, 3);
            assert_memory_equal(bytes, "abc", 3);
        }
    }
    assert_int_equal(grpc_join_frames((uint8_t[]){1, 0, 0, 0, 0}, &(size_t){5}, &err), -EPROTO);
    assert_int_equal(grpc_join_frames((uint8_t[]){0, 255, 255, 255, 255}, &(size_t){5}, &err),
                     -EPROTO);
}

TEST(grpc_messages_are_decoded)
{
    struct random random = {3};

    for (int i = 0; i < 300; i++) {
        AUTO_FREE char *text = random_text(&random, NULL, 20);
        char encoded[64] = "";

        for (size_t at = 0; text[at]; at++)
            sprintf(encoded + 3 * at, "%%%02X", (unsigned char)text[at]);
        AUTO_FREE char *decoded = grpc_decode_message(encoded, strlen(encoded));
        assert_string_equal(decoded, text);
    }
    AUTO_FREE char *kept = grpc_decode_message("100% %zz %4", 11);
    assert_string_equal(kept, "100% %zz %4");
}

TEST(api_version_is_negotiated)
{
    static const char *const rows[][3] = {
        {"1.41", "1.12", "/v1.41"},
        {"1.52", "1.44", "/v1.47"},
        {"1.60", "1.50", "/v1.50"},
        {"1.40", NULL, "/v1.40"},
    };
    char prefix[16];
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        assert_int_equal(rest_negotiate(rows[i][0], rows[i][1], prefix, &err), 0);
        assert_string_equal(prefix, rows[i][2]);
    }
    assert_int_equal(rest_negotiate(NULL, NULL, prefix, &err), -EPROTO);
    assert_int_equal(rest_negotiate("1.24", "1.12", prefix, &err), -EPROTO);
    assert_contains(err.message, "1.24");
}

TEST(an_error_among_progress_lines_is_found)
{
    const char *fine = "{\"stream\":\"error: not one\"}\r\nnoise\n\n{\"status\":\"done\"}";
    struct random random = {4};
    struct error err;

    assert_int_equal(rest_check_progress(fine, &err), 0);
    for (int i = 0; i < 200; i++) {
        AUTO_FREE char *before = random_mutation(&random, fine);
        AUTO_FREE char *lines =
            xasprintf("%s\n{\"errorDetail\":{\"message\":\"full\"}}\r\n", before);
        assert_int_equal(rest_check_progress(lines, &err), -EREMOTEIO);
        assert_string_equal(err.message, "full");
    }
}

TEST(shim_names_convert_to_programs_and_back)
{
    AUTO_FREE char *program = runtime_shim_program("io.containerd.kata-qemu.v2");
    AUTO_FREE char *shim = runtime_shim_of_program("containerd-shim-kata-qemu-v2");

    assert_string_equal(program, "containerd-shim-kata-qemu-v2");
    assert_string_equal(shim, "io.containerd.kata-qemu.v2");
    assert_null(runtime_shim_program("io.containerd.v2"));
    assert_null(runtime_shim_of_program("containerd-shim"));
}

TEST(paths_in_a_tar_stay_inside)
{
    AUTO_FREE char *example = layer_clean_path("./a//b/../c/");
    struct random random = {5};

    assert_string_equal(example, "a/c");
    assert_null(layer_clean_path("a/../../b"));
    assert_null(layer_clean_path("/.."));
    for (int i = 0; i < 5000; i++) {
        AUTO_FREE char *path = random_text(&random, "a../", 12);
        AUTO_FREE char *clean = layer_clean_path(path);
        if (!clean || !*clean)
            continue;
        AUTO_FREE char *framed = xasprintf("/%s/", clean);
        assert_false(strstr(framed, "/../") || strstr(framed, "/./") || strstr(framed, "//"));
    }
}

TEST(image_names_are_distinguished_from_files)
{
    assert_true(image_is_file("missing.tar.gz"));
    assert_true(image_is_file("./missing"));
    assert_false(image_is_file("library/alpine:3"));
    assert_false(image_is_file("unit")); /* a directory here, but no layout */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(docker_frames_decode_wherever_they_are_split),
        cmocka_unit_test(cri_log_joins_partial_lines),
        cmocka_unit_test(grpc_frames_are_joined_or_refused),
        cmocka_unit_test(grpc_messages_are_decoded),
        cmocka_unit_test(api_version_is_negotiated),
        cmocka_unit_test(an_error_among_progress_lines_is_found),
        cmocka_unit_test(shim_names_convert_to_programs_and_back),
        cmocka_unit_test(paths_in_a_tar_stay_inside),
        cmocka_unit_test(image_names_are_distinguished_from_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
