/* The line reader and the replies of helper programs, over real pipes. */
#include "testing.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/file.h"
#include "suite/worker.h"
#include "util/quantity.h"

/* A container whose stdout, stderr and exit the test controls. */
struct fake {
    struct container container;
    int stdout_fd;
};

static void fake_open(struct fake *fake)
{
    int ends[2];

    assert_int_equal(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    *fake = (struct fake){{.output_fd = ends[0],
                           .log_fd = memfd_create("log", MFD_CLOEXEC),
                           .pidfd = eventfd(0, EFD_CLOEXEC)},
                          ends[1]};
}

static void fake_close(struct fake *fake)
{
    fd_close(&fake->stdout_fd);
    fd_close(&fake->container.output_fd);
    fd_close(&fake->container.log_fd);
    fd_close(&fake->container.pidfd);
}

static void put(int fd, const char *bytes, size_t length)
{
    assert_int_equal(write(fd, bytes, length), length);
}

static void put_text(int fd, const char *text)
{
    put(fd, text, strlen(text));
}

TEST(lines_come_back_whole_however_they_are_cut)
{
    struct random random = {1};

    for (int i = 0; i < 200; i++) {
        AUTO_FREE char *text = random_text(&random, i % 2 ? NULL : "ab\n", 3 * LINE_READER_BYTES);
        size_t length = strlen(text), sent = 0, received = 0;
        struct line_reader reader = {0};
        struct fake fake;
        char *line;
        int r;

        fake_open(&fake);
        while (sent < length) {
            size_t piece = 1 + random_below(&random, length - sent);

            put(fake.stdout_fd, text + sent, piece);
            sent += piece;
            while ((r = line_reader_next(&reader, fake.container.output_fd, &line)) == 0) {
                assert_int_equal(strlen(line), strcspn(text + received, "\n"));
                assert_memory_equal(line, text + received, strlen(line));
                received += strlen(line) + 1;
            }
            assert_int_equal(r, -EAGAIN);
            assert_null(memchr(text + received, '\n', sent - received));
        }
        fd_close(&fake.stdout_fd);
        assert_int_equal(line_reader_next(&reader, fake.container.output_fd, &line), -EPIPE);
        fake_close(&fake);
    }
}

TEST(a_line_may_fill_the_buffer_but_not_exceed_it)
{
    char bytes[LINE_READER_BYTES], *line;
    struct line_reader reader = {0};
    struct fake fake;

    fake_open(&fake);
    memset(bytes, 'x', sizeof(bytes));
    put(fake.stdout_fd, bytes, sizeof(bytes) - 1);
    put_text(fake.stdout_fd, "\n");
    put(fake.stdout_fd, bytes, sizeof(bytes));
    assert_int_equal(line_reader_next(&reader, fake.container.output_fd, &line), 0);
    assert_int_equal(strlen(line), sizeof(bytes) - 1);
    assert_int_equal(line_reader_next(&reader, fake.container.output_fd, &line), -EMSGSIZE);
    fake_close(&fake);
}

TEST(a_line_is_timed_by_its_first_byte)
{
    struct line_reader reader = {0};
    struct fake fake;
    char *line;

    fake_open(&fake);
    uint64_t before_ns = nsi_clock_now_ns();
    put_text(fake.stdout_fd, "+");
    assert_int_equal(line_reader_next(&reader, fake.container.output_fd, &line), -EAGAIN);
    uint64_t between_ns = nsi_clock_now_ns();
    usleep(100);
    put_text(fake.stdout_fd, "3\n.\n");
    assert_int_equal(line_reader_next(&reader, fake.container.output_fd, &line), 0);
    assert_in_range(reader.arrived_ns, before_ns, between_ns);
    assert_int_equal(line_reader_next(&reader, fake.container.output_fd, &line), 0);
    assert_true(reader.arrived_ns > between_ns);
    fake_close(&fake);
}

/* Gives a new worker `text` in two pieces. */
static void feed_worker(struct worker *worker, const char *text, size_t cut)
{
    const struct pollfd readable[HELPER_FDS] = {{.revents = POLLIN}};
    struct fake fake;

    fake_open(&fake);
    *worker = (struct worker){
        .helper = {&fake.container}, .running = true, .facts = json_object_new_object()};
    put(fake.stdout_fd, text, cut);
    worker_receive(worker, readable);
    put_text(fake.stdout_fd, text + cut);
    worker_receive(worker, readable);
    worker->helper.container = NULL;
    fake_close(&fake);
}

TEST(a_worker_is_understood_however_its_replies_are_cut)
{
    static const char replies[] = "=kernel Zen 5\n+\n\nstray\n@77\n>.\n>a 1\n.\n~9\n";
    struct random random = {3};
    struct worker worker;

    for (size_t cut = 0; cut < sizeof(replies); cut++) {
        feed_worker(&worker, replies, cut);
        assert_true(worker.ready && !worker.running && worker.helper.killed);
        assert_int_equal(worker.last_clock.inside_ns, 77);
        assert_int_equal(worker.helper.output.count, 2);
        assert_string_equal(json_get_text(worker.facts, "kernel"), "Zen 5");
        assert_contains(worker.item.failure.message, "SIGKILL");
        worker_close(&worker);
    }
    for (int i = 0; i < 300; i++) {
        AUTO_FREE char *damaged = random_mutation(&random, replies);

        feed_worker(&worker, damaged, 0);
        for (size_t k = 0; k < worker.helper.output.count; k++)
            assert_contains(damaged, worker.helper.output.items[k]);
        assert_int_equal(worker_failed(&worker), worker.item.failure.message[0] != '\0');
        worker_close(&worker);
    }
}

TEST(a_death_is_reported_with_stderr_after_the_last_reply)
{
    struct fake fake;
    struct helper helper = {&fake.container, "server"};
    struct reply reply;
    struct error err;

    fake_open(&fake);
    assert_int_equal(helper_await(&helper, REPLY_END, NULL, NS_PER_MS, &reply, &err), -ETIMEDOUT);
    assert_false(helper.failed);

    put_text(fake.stdout_fd, "@1\n.exited with 0\n");
    put_text(fake.container.log_fd, "first\nout of luck\n");
    eventfd_write(fake.container.pidfd, 1);
    assert_int_equal(helper_await(&helper, REPLY_END, NULL, NS_PER_S, &reply, &err), 0);
    assert_string_equal(reply.text, "exited with 0");
    assert_int_equal(helper_await(&helper, REPLY_END, NULL, NS_PER_S, &reply, &err), -EIO);
    assert_string_equal(err.message, "server: the container died: out of luck");
    assert_true(helper.failed && helper.killed);
    fake_close(&fake);
}

TEST(a_partners_error_ends_the_wait)
{
    struct fake fakes[2];
    struct helper client = {&fakes[0].container, "client"};
    struct helper server = {&fakes[1].container, "server"};
    struct reply reply;
    struct error err;

    fake_open(&fakes[0]);
    fake_open(&fakes[1]);
    put_text(fakes[1].stdout_fd, "+\n!port 5201 is taken\n");
    assert_int_equal(helper_await(&client, REPLY_READY, &server, NS_PER_S, &reply, &err), -EIO);
    assert_string_equal(err.message, "server: port 5201 is taken");
    assert_true(server.failed && !server.killed && !client.failed);
    fake_close(&fakes[0]);
    fake_close(&fakes[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_come_back_whole_however_they_are_cut),
        cmocka_unit_test(a_line_may_fill_the_buffer_but_not_exceed_it),
        cmocka_unit_test(a_line_is_timed_by_its_first_byte),
        cmocka_unit_test(a_worker_is_understood_however_its_replies_are_cut),
        cmocka_unit_test(a_death_is_reported_with_stderr_after_the_last_reply),
        cmocka_unit_test(a_partners_error_ends_the_wait),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
