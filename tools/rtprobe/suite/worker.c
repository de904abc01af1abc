#include "suite/worker.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "host/rootfs.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/stop.h"
#include "util/text.h"

#define ORDERS_MOUNT "/orders"
#define ORDERS_FILE "/next"
#define OUTPUT_LIMIT (16 << 20)
#define MAX_FACTS 16
#define CLOCK_TOLERANCE 0.01
#define CLOCK_SLACK_NS (2 * NS_PER_MS)

int worker_prepare(const struct workspace *workspace, const char *program, struct error *err)
{
    if (rootfs_add_directory(workspace->rootfs, ORDERS_MOUNT, err) < 0)
        return error_code(err);
    return rootfs_add_helper(workspace->rootfs, program, err);
}

static int open_orders_file(struct worker *worker, struct workspace *workspace,
                            struct container_spec *spec, struct error *err)
{
    worker->orders_dir = xasprintf("%s/orders-%u", workspace->work_dir, workspace->next_serial++);
    AUTO_FREE char *path = xasprintf("%s" ORDERS_FILE, worker->orders_dir);

    if (directory_make(worker->orders_dir, 0755, err) < 0)
        return error_code(err);
    worker->orders_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (worker->orders_fd < 0)
        return error_errno(err, "cannot create %s", path);
    worker->mounts[spec->mount_count++] =
        (struct mount_spec){worker->orders_dir, ORDERS_MOUNT, .read_only = true};
    strings_add(&worker->argv, "orders=" ORDERS_MOUNT ORDERS_FILE);
    return 0;
}

void worker_open(struct worker *worker, struct target *target, const struct container_spec *spec,
                 const char *program, const struct strings *arguments)
{
    struct container_spec whole = *spec;
    struct error err;

    *worker = (struct worker){.orders_fd = -1, .facts = json_object_new_object()};
    strings_addf(&worker->argv, ROOTFS_BIN "/%s", program);
    strings_add_all(&worker->argv, strings_argv(arguments));
    if (spec->mount_count)
        worker->mounts[0] = spec->mounts[0];
    whole.mounts = worker->mounts;

    int r = target->abilities & CAN_STDIN
                ? 0
                : open_orders_file(worker, target->workspace, &whole, &err);
    whole.argv = strings_argv(&worker->argv);
    if (r < 0 || container_new(target, &whole, &worker->item.container, &err) < 0)
        worker->item.failure = err;
}

void worker_close(struct worker *worker)
{
    struct error ignored; /* what stays goes with the sandbox */

    container_free(worker->item.container);
    fd_close(&worker->orders_fd);
    if (worker->orders_dir)
        tree_remove(worker->orders_dir, &ignored);
    free(worker->orders_dir);
    json_object_put(worker->facts);
    strings_clear(&worker->output);
    strings_clear(&worker->argv);
}

void worker_order(struct worker *worker, enum order order)
{
    char byte = (char)order;

    if (worker_failed(worker))
        return;
    int fd = worker->orders_fd >= 0 ? worker->orders_fd : worker->item.container->input_fd;
    worker->unanswered = true;
    worker->last_clock.sent_ns = nsi_clock_now_ns();
    if (order == ORDER_RUN) {
        strings_clear(&worker->output);
        worker->output_bytes = 0;
        worker->running = true;
        worker->begin_ns = worker->last_clock.sent_ns;
    }
    if (write(fd, &byte, 1) != 1)
        error_format_errno(&worker->item.failure, "cannot reach the container");
}

static void hear_clock(struct worker *worker, const char *text, uint64_t now_ns)
{
    worker->unanswered = false;
    worker->last_clock.inside_ns = strtoull(text, NULL, 10);
    worker->last_clock.answered_ns = now_ns;
    if (!worker->first_clock.sent_ns)
        worker->first_clock = worker->last_clock;
}

static void hear_output(struct worker *worker, const char *text)
{
    worker->output_bytes += strlen(text) + 1;
    if (worker->output_bytes > OUTPUT_LIMIT)
        error_format(&worker->item.failure, EFBIG, "one run printed more than the limit of %d MiB",
                     OUTPUT_LIMIT >> 20);
    else
        strings_add(&worker->output, text);
}

static void hear_fact(struct worker *worker, char *text)
{
    const char *key = strsep(&text, " ");
    AUTO_FREE char *valid_key = text_valid_utf8(key);

    if (text && json_object_object_length(worker->facts) < MAX_FACTS)
        json_set_text(worker->facts, valid_key, text);
}

static void hear_death(struct worker *worker, const char *text)
{
    int status = (int)strtol(text, NULL, 10);
    AUTO_FREE char *how = status_describe(status);

    worker->killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    error_format(&worker->item.failure, EIO, "the work %s", how);
}

static void hear_line(struct worker *worker, char *text, uint64_t now_ns)
{
    const char *tag = strsep(&text, " ");

    if (strcmp(tag, "ready") == 0) {
        worker->ready = true;
    } else if (strcmp(tag, "end") == 0) {
        worker->running = false;
        worker->end_ns = now_ns;
    } else if (!text) {
        return;
    } else if (strcmp(tag, "out") == 0) {
        hear_output(worker, text);
    } else if (strcmp(tag, "clock") == 0) {
        hear_clock(worker, text, now_ns);
    } else if (strcmp(tag, "fact") == 0) {
        hear_fact(worker, text);
    } else if (strcmp(tag, "fail") == 0) {
        error_format(&worker->item.failure, EIO, "%s", text);
    } else if (strcmp(tag, "died") == 0) {
        hear_death(worker, text);
    }
}

void worker_hear(struct worker *worker, const char *bytes, size_t length, uint64_t now_ns)
{
    for (size_t i = 0; i < length && !worker_failed(worker); i++) {
        if (bytes[i] == '\n') {
            worker->line[worker->line_length] = '\0';
            worker->line_length = 0;
            hear_line(worker, worker->line, now_ns);
        } else if (worker->line_length < sizeof(worker->line) - 1) {
            worker->line[worker->line_length++] = bytes[i];
        }
    }
}

void worker_watch(const struct worker *worker, struct pollfd *fds)
{
    const struct container *container = worker_failed(worker) ? NULL : worker->item.container;

    fds[0] = (struct pollfd){container ? container->output_fd : -1, POLLIN};
    fds[1] = (struct pollfd){container ? container->pidfd : -1, POLLIN};
}

void worker_attend(struct worker *worker, const struct pollfd *fds)
{
    char buffer[16384];
    ssize_t length = -EAGAIN;

    if (!fds[0].revents && !fds[1].revents)
        return;
    /* The time is taken anew for each read, since it must not lie before what was read. */
    while (!worker_failed(worker) &&
           (length = container_read(worker->item.container, buffer, sizeof(buffer))) > 0)
        worker_hear(worker, buffer, (size_t)length, nsi_clock_now_ns());
    if (worker_failed(worker) || (length == -EAGAIN && !fds[1].revents))
        return;

    AUTO_FREE char *words = container_last_words(worker->item.container);
    worker->killed = true;
    error_format(&worker->item.failure, EIO, "the container died%s%s", *words ? ": " : "", words);
}

int worker_settle(struct worker *worker, uint64_t timeout_ns, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + timeout_ns;
    struct pollfd fds[WORKER_FDS];

    while (worker_is_awaited(worker)) {
        worker_watch(worker, fds);
        int r = poll_until(fds, WORKER_FDS, deadline_ns);
        if (r < 0)
            return error_set(err, -r, "the container did not answer in %s",
                             format_quantity((double)timeout_ns, "ns").text);
        worker_attend(worker, fds);
    }
    return 0;
}

/* Delay on either side only widens the bounds, so a busy machine raises no false alarm. */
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
