#include "driver/helper.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/program.h"
#include "util/stop.h"

#define OUTPUT_LIMIT (16 << 20)

enum {
    WATCH_OUTPUT,
    WATCH_EXIT,
};

void helper_clear(struct helper *helper)
{
    strings_clear(&helper->output);
}

struct strings helper_take_output(struct helper *helper)
{
    struct strings output = helper->output;

    helper->output = (struct strings){0};
    helper->output_bytes = 0;
    return output;
}

int helper_send(struct helper *helper, enum request request, struct error *err)
{
    char byte = (char)request;

    if (write(helper->container->input_fd, &byte, 1) != 1)
        return error_errno(err, "cannot write to the container's stdin");
    return 0;
}

void helper_watch(const struct helper *helper, struct pollfd fds[HELPER_FDS])
{
    const struct container *container = helper ? helper->container : NULL;

    fds[WATCH_OUTPUT] = (struct pollfd){container ? container->output_fd : -1, POLLIN};
    fds[WATCH_EXIT] = (struct pollfd){container ? container->pidfd : -1, POLLIN};
}

static int fail_with_stderr(const struct helper *helper, int code, const char *what,
                            struct error *err)
{
    AUTO_FREE char *line = container_last_words(helper->container);

    return error_set(err, code, "%s%s%s", what, *line ? ": " : "", line);
}

/* Deals with the replies that mean the same for every helper. Returns 1 for any other. */
static int handle_reply(struct helper *helper, const struct reply *reply, struct error *err)
{
    if (reply->kind == REPLY_ERROR)
        return error_set(err, EIO, "%s", *reply->text ? reply->text : "failed with no reason");
    if (reply->kind == REPLY_DIED) {
        int status = (int)strtol(reply->text, NULL, 10);
        AUTO_FREE char *how = status_describe(status);

        helper->killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        return error_set(err, EIO, "the workload %s", how);
    }
    if (reply->kind != REPLY_OUTPUT)
        return 1;
    helper->output_bytes += strlen(reply->text) + 1;
    if (helper->output_bytes > OUTPUT_LIMIT)
        return error_set(err, EFBIG, "one run printed more than the limit of %d MiB",
                         OUTPUT_LIMIT >> 20);
    strings_add(&helper->output, reply->text);
    return 0;
}

static int next_reply(struct helper *helper, bool exited, struct reply *reply, struct error *err)
{
    int fd = helper->container->output_fd, r;
    char *line;

    while ((r = line_reader_next(&helper->reader, fd, &line)) == 0) {
        *reply = (struct reply){line[0], line + (line[0] != '\0'), helper->reader.arrived_ns};
        r = handle_reply(helper, reply, err);
        if (r != 0)
            return r;
    }
    if (r == -EMSGSIZE)
        return error_set(err, EMSGSIZE, "the container printed a line of %d bytes or more",
                         LINE_READER_BYTES);
    if (r == -EAGAIN &&
        (!exited || wait_readable(fd, nsi_clock_now_ns() + helper->exit_grace_ns) != -ETIMEDOUT))
        return 0;
    helper->killed = true;
    return fail_with_stderr(helper, EIO, "the container died", err);
}

int helper_next(struct helper *helper, const struct pollfd fds[HELPER_FDS], struct reply *reply,
                struct error *err)
{
    int r = next_reply(helper, fds[WATCH_EXIT].revents != 0, reply, err);

    helper->failed |= r < 0;
    return r < 0 && helper->name ? error_wrap(err, "%s", helper->name) : r;
}

int helper_read(struct helper *helper, struct helper *partner, uint64_t deadline_ns,
                struct reply *reply, struct error *err)
{
    struct pollfd fds[2 * HELPER_FDS], *partner_fds = fds + HELPER_FDS;
    int r;

    helper_watch(helper, fds);
    helper_watch(partner, partner_fds);
    while ((r = helper_next(helper, fds, reply, err)) == 0) {
        while (partner && (r = helper_next(partner, partner_fds, reply, err)) > 0)
            continue;
        if (r < 0)
            return r;
        r = poll_until(fds, ARRAY_SIZE(fds), deadline_ns);
        if (r == -ETIMEDOUT)
            return fail_with_stderr(helper, ETIMEDOUT,
                                    "the container did not reply in time (--timeout allows more)",
                                    err);
        if (r < 0)
            return error_set(err, -r, "%s", r == -ECANCELED ? "interrupted" : strerror(-r));
    }
    return r < 0 ? r : 0;
}

int helper_await(struct helper *helper, enum reply_kind kind, struct helper *partner,
                 uint64_t timeout_ns, struct reply *reply, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + timeout_ns;
    int r;

    do
        r = helper_read(helper, partner, deadline_ns, reply, err);
    while (r == 0 && reply->kind != kind);
    return r == -ETIMEDOUT && helper->name ? error_wrap(err, "%s", helper->name) : r;
}
