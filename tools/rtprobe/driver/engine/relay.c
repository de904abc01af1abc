#include "driver/engine/relay.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/file.h"
#include "util/message.h"
#include "util/stop.h"

#define BUFFER_BYTES (1 << 14)

struct follower {
    struct relay *relay;
    int fd;
    enum stream_format format;
};

int relay_open(struct relay *relay, struct container *container, const struct known_runtime *known,
               struct error *err)
{
    int ends[2];

    *relay = (struct relay){
        .output_fd = -1,
        .input_fd = -1,
        .log_fd = container->log_fd,
        .logs_stdout = spec_runs_own_program(&container->spec),
        .ended_fd = eventfd(0, EFD_CLOEXEC),
        .deadline = {NO_DEADLINE, eventfd(0, EFD_CLOEXEC)},
    };
    if (relay->ended_fd < 0 || relay->deadline.cancel_fd < 0)
        return error_errno(err, "cannot make an eventfd");
    if (container->spec.inherit_stdio) {
        relay->is_inherited = true;
        relay->input_end_cuts_output = known->input_end_cuts_output;
        relay->input_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
        relay->output_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
        relay->log_fd = STDERR_FILENO;
        return 0;
    }

    /*
     * A socket pair and not a pipe, because shutdown() can signal end of file while an exec still
     * holds the descriptor.
     */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make its stdout");
    container->output_fd = ends[0];
    relay->output_fd = ends[1];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make its stdin");
    relay->input_fd = ends[0];
    container->input_fd = ends[1];
    return 0;
}

void relay_close(struct relay *relay)
{
    if (relay->thread_count)
        eventfd_write(relay->deadline.cancel_fd, 1);
    while (relay->thread_count)
        pthread_join(relay->threads[--relay->thread_count], NULL);
    fd_close(&relay->output_fd);
    fd_close(&relay->input_fd);
    fd_close(&relay->ended_fd);
    fd_close(&relay->deadline.cancel_fd);
}

int relay_start(struct relay *relay, void *(*body)(void *), void *argument, struct error *err)
{
    if (relay->thread_count == RELAY_MAX_THREADS)
        return error_set(err, EBUSY, "a container starts only once");
    if (thread_start(&relay->threads[relay->thread_count], body, argument, err) < 0)
        return error_code(err);
    relay->thread_count++;
    return 0;
}

void relay_write(struct relay *relay, const struct deadline *deadline, bool is_stdout,
                 const char *bytes, size_t length)
{
    struct error ignored;

    if (is_stdout)
        endpoint_write(deadline, relay->output_fd, bytes, length, &ignored);
    else
        fd_write_all(relay->log_fd, bytes, length);
}

static void emit(void *context, bool is_stdout, const char *bytes, size_t length)
{
    struct relay *relay = context;

    relay_write(relay, &relay->deadline, is_stdout, bytes, length);
}

static void emit_to_log(void *context, bool is_stdout, const char *bytes, size_t length)
{
    (void)is_stdout;
    emit(context, false, bytes, length);
}

static ssize_t read_when_ready(struct relay *relay, int fd, void *buffer, size_t size)
{
    struct error ignored;
    ssize_t length;

    do {
        if (endpoint_wait(&relay->deadline, fd, POLLIN, &ignored) < 0)
            return -1;
        length = read(fd, buffer, size);
    } while (length < 0 && errno == EAGAIN);
    return length;
}

void relay_end_output(struct relay *relay)
{
    if (!relay->is_inherited)
        shutdown(relay->output_fd, SHUT_WR);
    eventfd_write(relay->ended_fd, 1);
}

static void *follow(void *argument)
{
    AUTO_FREE struct follower *follower = argument;
    struct relay *relay = follower->relay;
    /* With `logs_stdout`, a stream that carries stdout alone is an exec's. */
    bool logs_all = relay->logs_stdout && follower->format != STREAM_STDOUT;
    struct stream_decoder decoder = {follower->format, logs_all ? emit_to_log : emit, relay};
    char buffer[BUFFER_BYTES];

    for (ssize_t length; (length = read_when_ready(relay, follower->fd, buffer, BUFFER_BYTES)) > 0;)
        stream_decode(&decoder, buffer, (size_t)length);
    if (follower->format != STREAM_STDERR || logs_all)
        relay_end_output(relay);
    return NULL;
}

int relay_follow(struct relay *relay, int fd, enum stream_format format, struct error *err)
{
    struct follower *follower = xcalloc(1, sizeof(*follower));

    *follower = (struct follower){relay, fd, format};
    if (relay_start(relay, follow, follower, err) == 0)
        return 0;
    free(follower);
    return error_code(err);
}

ssize_t relay_read_input(struct relay *relay, void *buffer, size_t size)
{
    ssize_t length = read_when_ready(relay, relay->input_fd, buffer, size);

    relay->has_had_input |= length > 0;
    if (length != 0 || !relay->input_end_cuts_output)
        return length;
    /* A command that got no input is unlikely to wait for its end, so keep its output instead. */
    if (!relay->has_had_input)
        return -1;
    message("the input has ended, and this runtime may drop the command's output from here on");
    return 0;
}

bool relay_copy_input(struct relay *relay, int fd)
{
    char buffer[BUFFER_BYTES];
    struct error ignored;
    ssize_t length;

    while ((length = relay_read_input(relay, buffer, sizeof(buffer))) > 0)
        if (endpoint_write(&relay->deadline, fd, buffer, (size_t)length, &ignored) < 0)
            break;
    return length == 0;
}
