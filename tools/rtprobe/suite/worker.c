#include "suite/worker.h"

#include <string.h>

#include "common/file.h"
#include "host/rootfs.h"
#include "util/quantity.h"
#include "util/text.h"

#define MAX_FACTS 16
#define CLOCK_TOLERANCE 0.01
#define CLOCK_SLACK_NS (2 * NS_PER_MS)

int worker_check_built(struct error *err)
{
    if (!WITH_WORKLOADS)
        return error_set(err, ENOTSUP,
                         "this rtprobe was built without the programs that the workload and limits "
                         "suites run; build it with -Dworkloads=enabled");
    return 0;
}

void worker_open(struct worker *worker, struct target *target, const struct container_spec *spec,
                 const char *program, const struct strings *arguments)
{
    struct container_spec whole = *spec;
    struct error err;

    *worker = (struct worker){.must_exit = target->known->kill_fails_if_busy,
                              .facts = json_object_new_object()};
    strings_addf(&worker->argv, ROOTFS_BIN "/%s", program);
    strings_add_all(&worker->argv, strings_argv(arguments));
    if (spec->mount_count)
        worker->mount = spec->mounts[0];
    whole.mounts = &worker->mount;
    whole.argv = strings_argv(&worker->argv);
    if (container_new(target, &whole, &worker->item.container, &err) < 0)
        worker->item.failure = err;
    worker->helper.container = worker->item.container;
}

void worker_close(struct worker *worker)
{
    container_free(worker->item.container);
    helper_clear(&worker->helper);
    json_object_put(worker->facts);
    strings_clear(&worker->argv);
}

void worker_send(struct worker *worker, enum request request)
{
    if (worker_failed(worker))
        return;
    worker->unanswered = true;
    worker->last_clock.sent_ns = nsi_clock_now_ns();
    if (request == REQUEST_RUN) {
        worker->running = true;
        worker->begin_ns = worker->last_clock.sent_ns;
    }
    helper_send(&worker->helper, request, &worker->item.failure);
}

static void add_fact(struct worker *worker, char *text)
{
    AUTO_FREE char *key = text_valid_utf8(strsep(&text, " "));

    if (text && json_object_object_length(worker->facts) < MAX_FACTS)
        json_set_text(worker->facts, key, text);
}

static void apply_reply(struct worker *worker, const struct reply *reply)
{
    if (reply->kind == REPLY_READY) {
        worker->ready = true;
    } else if (reply->kind == REPLY_END) {
        worker->running = false;
        worker->end_ns = reply->arrived_ns;
    } else if (reply->kind == REPLY_CLOCK) {
        worker->unanswered = false;
        worker->last_clock.inside_ns = strtoull(reply->text, NULL, 10);
        worker->last_clock.answered_ns = reply->arrived_ns;
        if (!worker->first_clock.sent_ns)
            worker->first_clock = worker->last_clock;
    } else if (reply->kind == REPLY_FILESYSTEM) {
        worker->filesystem_type = strtoul(reply->text, NULL, 16);
    } else if (reply->kind == REPLY_FACT) {
        add_fact(worker, reply->text);
    }
}

void worker_watch(const struct worker *worker, struct pollfd fds[HELPER_FDS])
{
    helper_watch(worker_failed(worker) ? NULL : &worker->helper, fds);
}

void worker_receive(struct worker *worker, const struct pollfd fds[HELPER_FDS])
{
    struct reply reply;

    if (worker_failed(worker) || (!fds[0].revents && !fds[1].revents))
        return;
    while (helper_next(&worker->helper, fds, &reply, &worker->item.failure) > 0)
        apply_reply(worker, &reply);
}

int worker_wait(struct worker *worker, uint64_t timeout_ns, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + timeout_ns;
    struct reply reply;

    while (worker_is_awaited(worker)) {
        if (helper_read(&worker->helper, NULL, deadline_ns, &reply, err) == 0)
            apply_reply(worker, &reply);
        else if (worker->helper.failed)
            worker->item.failure = *err;
        else
            return error_code(err);
    }
    return 0;
}

void worker_begin_exit(struct worker *worker)
{
    worker->item.needs_no_kill = worker->must_exit && !worker_failed(worker);
    if (worker->item.needs_no_kill)
        fd_close(&worker->item.container->input_fd);
}

int worker_await_exit(struct worker *worker, uint64_t timeout_ns, struct error *err)
{
    struct operation wait = {
        .op = OP_WAIT, .container = worker->item.container, .timeout_ns = timeout_ns};

    return worker->item.needs_no_kill ? operation_run(&wait, NULL, err) : 0;
}

/* A delayed request or reply only widens the bounds, so a busy machine causes no false alarm. */
int clock_check(const struct clock_reading *first, const struct clock_reading *last,
                struct error *err)
{
    double inside_ns = (double)last->inside_ns - (double)first->inside_ns;
    double least_ns = (double)last->sent_ns - (double)first->answered_ns;
    double most_ns = (double)last->answered_ns - (double)first->sent_ns;
    bool slow = inside_ns < least_ns * (1 - CLOCK_TOLERANCE) - CLOCK_SLACK_NS;

    if (!slow && inside_ns <= most_ns * (1 + CLOCK_TOLERANCE) + CLOCK_SLACK_NS)
        return 0;
    return error_set(err, ERANGE, "its clock is %s: it counted %s while the host's counted %s",
                     slow ? "slow" : "fast", format_quantity(inside_ns, "ns").text,
                     format_quantity(slow ? least_ns : most_ns, "ns").text);
}
