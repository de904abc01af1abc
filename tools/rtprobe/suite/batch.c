#include "suite/batch.h"

#include <unistd.h>

#include "driver/payload.h"
#include "driver/readback.h"
#include "util/quantity.h"
#include "util/stop.h"

#define MAX_STEPS 7
#define LAST_REPORT_NS (2 * NS_PER_S)
#define STEP_PAYLOAD OP_COUNT /* not an operation: waits for the payload's first byte */

/* Holds an item that is in progress. There are `parallel` slots. */
struct slot {
    struct batch_item *item; /* NULL if the slot is free */
    size_t step;
    struct operation operation;
};

/* The steps that each item of the batch goes through. */
struct sequence {
    const struct batch *batch;
    enum op steps[MAX_STEPS];
    size_t step_count;
    size_t untimed_steps;    /* how many steps at the end do not move the item's `end_ns` */
    const struct pace *pace; /* NULL to begin an item as soon as a slot is free */
};

static int begin_step(const struct sequence *sequence, struct slot *slot)
{
    struct container *container = slot->item->container;
    struct operation *operation = &slot->operation;

    *operation = (struct operation){.op = sequence->steps[slot->step],
                                    .container = container,
                                    .argv = payload_once,
                                    .timeout_ns = sequence->batch->timeout_ns};
    if (operation->op == STEP_PAYLOAD) {
        operation->fd = container->output_fd;
        operation->deadline_ns = nsi_clock_now_ns() + operation->timeout_ns;
        return OPERATION_PENDING;
    }
    if (operation->op == OP_KILL && slot->item->needs_no_kill)
        return 0;
    /* Some engines report success when they kill a container that has stopped. */
    if (operation->op == OP_KILL && spec_runs_own_program(&container->spec) &&
        container_has_exited(container))
        return error_set(&slot->item->failure, ESRCH, "the program exited before kill");
    int r = operation_begin(operation, &slot->item->failure);
    if (!slot->item->begin_ns)
        slot->item->begin_ns = operation->begin_ns;
    return r;
}

static void note_step_end(const struct sequence *sequence, struct slot *slot)
{
    const struct operation *operation = &slot->operation;

    if (operation->op == OP_START && spec_runs_own_program(&operation->container->spec))
        readback_check_cgroups(operation->container);
    if (operation->op != STEP_PAYLOAD)
        slot->item->times[operation->op] =
            (struct op_times){operation->begin_ns, operation->end_ns};
    if (slot->step < sequence->step_count - sequence->untimed_steps)
        slot->item->end_ns = operation->end_ns;
}

/* Runs steps until one has to wait. Frees the slot after the last step, or after a failure. */
static void run_steps(const struct sequence *sequence, struct slot *slot)
{
    const struct target *target = slot->item->container->target;

    for (; slot->step < sequence->step_count; slot->step++) {
        enum op step = sequence->steps[slot->step];

        if (step == STEP_PAYLOAD ? !sequence->batch->await_payload : !target_offers(target, step))
            continue;
        int r = begin_step(sequence, slot);
        if (r < 0)
            break;
        slot->item->failure.code = 0;
        if (r == OPERATION_PENDING)
            return;
        note_step_end(sequence, slot);
    }
    slot->item = NULL;
}

static void abandon_step(struct slot *slot, int cause)
{
    if (slot->operation.op == STEP_PAYLOAD)
        error_format(&slot->item->failure, -cause, "the payload did not report in time");
    else
        operation_abandon(&slot->operation, cause, &slot->item->failure);
    slot->item = NULL;
}

static void advance_slot(const struct sequence *sequence, struct slot *slot, bool readable,
                         uint64_t now_ns)
{
    struct operation *operation = &slot->operation;
    struct error err;
    int r = OPERATION_PENDING;

    if (readable)
        r = operation->op == STEP_PAYLOAD
                ? payload_await(operation->container, &operation->end_ns, &err)
                : operation_advance(operation, now_ns, &err);

    if (r < 0) {
        slot->item->failure = err;
        slot->item = NULL;
    } else if (r == 0) {
        note_step_end(sequence, slot);
        slot->step++;
        run_steps(sequence, slot);
    } else if (now_ns >= slot->operation.deadline_ns) {
        abandon_step(slot, -ETIMEDOUT);
    }
}

uint64_t pace_due_ns(const struct pace *pace, size_t index)
{
    return pace->first_due_ns + index * NS_PER_S / pace->per_second;
}

/* When item `next` is due. Without a pace, that is 0. */
static uint64_t due_ns(const struct sequence *sequence, size_t next)
{
    if (next == sequence->batch->count)
        return NO_DEADLINE;
    return sequence->pace ? pace_due_ns(sequence->pace, next) : 0;
}

static void fill_slot(const struct sequence *sequence, struct slot *slot, size_t *next,
                      uint64_t now_ns)
{
    while (!slot->item && due_ns(sequence, *next) <= now_ns) {
        struct batch_item *item = sequence->batch->items[(*next)++];

        if (!item->container || item->failure.code)
            continue;
        item->begin_ns = item->end_ns = 0;
        *slot = (struct slot){.item = item};
        run_steps(sequence, slot);
    }
}

/* Empties the stdout that the execs share, and returns how many payloads' reports were in it. */
static size_t count_reports(int fd)
{
    char buffer[4096];
    size_t count = 0;

    for (ssize_t length; (length = read(fd, buffer, sizeof(buffer))) > 0;)
        for (ssize_t i = 0; i < length; i++)
            count += buffer[i] == '\n';
    return count;
}

/* For execs, `reports` counts the reports of their payloads. Otherwise it is NULL. */
static int run_sequence(const struct sequence *sequence, size_t *reports, struct error *err)
{
    const struct batch *batch = sequence->batch;
    size_t width = batch->parallel < batch->count ? batch->parallel : batch->count, next = 0;
    AUTO_FREE struct slot *slots = xcalloc(width, sizeof(*slots));
    AUTO_FREE struct pollfd *fds = xcalloc(width, sizeof(*fds));

    for (;;) {
        uint64_t now_ns = nsi_clock_now_ns(), deadline_ns = NO_DEADLINE;
        bool busy = false;

        for (size_t i = 0; i < width; i++) {
            fill_slot(sequence, &slots[i], &next, now_ns);
            fds[i] = (struct pollfd){slots[i].item ? slots[i].operation.fd : -1, POLLIN};
            busy |= slots[i].item != NULL;
            if (slots[i].item && slots[i].operation.deadline_ns < deadline_ns)
                deadline_ns = slots[i].operation.deadline_ns;
        }
        /* An item that is still due found no free slot. */
        while (sequence->pace && due_ns(sequence, next) <= now_ns)
            batch->items[next++]->dropped = true;
        if (sequence->pace && due_ns(sequence, next) < deadline_ns)
            deadline_ns = due_ns(sequence, next);
        if (!busy && next == batch->count)
            return 0;

        int r = poll_until(fds, width, deadline_ns);
        bool aborted = r < 0 && r != -ETIMEDOUT;
        now_ns = nsi_clock_now_ns();
        for (size_t i = 0; i < width; i++) {
            if (slots[i].item && aborted)
                abandon_step(&slots[i], r);
            else if (slots[i].item)
                advance_slot(sequence, &slots[i], fds[i].revents != 0, now_ns);
        }
        if (aborted)
            return error_set(err, -r, "the wait for the containers was interrupted");
        if (reports)
            *reports += count_reports(batch->items[0]->container->output_fd);
    }
}

int batch_start(const struct batch *batch, struct error *err)
{
    const struct sequence sequence = {
        batch, {OP_SANDBOX_CREATE, OP_CREATE, OP_START, STEP_PAYLOAD}, 4};

    return run_sequence(&sequence, NULL, err);
}

int batch_destroy(const struct batch *batch, struct error *err)
{
    const struct sequence sequence = {batch, {OP_KILL, OP_DELETE, OP_SANDBOX_DELETE}, 3};

    return run_sequence(&sequence, NULL, err);
}

static int run_paced_execs(const struct batch *batch, const struct pace *pace, struct error *err)
{
    const struct sequence sequence = {batch, {OP_EXEC}, 1, .pace = pace};
    size_t reports = 0, succeeded = 0;

    if (run_sequence(&sequence, &reports, err) < 0)
        return error_code(err);
    reports += count_reports(batch->items[0]->container->output_fd);
    for (size_t i = 0; i < batch->count; i++)
        succeeded += !batch->items[i]->dropped && !batch->items[i]->failure.code;

    /* An engine may relay the last reports after their execs have ended. */
    int fd = batch->items[0]->container->output_fd;
    for (size_t more = 1; reports < succeeded && more; reports += more) {
        if (wait_readable(fd, nsi_clock_now_ns() + LAST_REPORT_NS) == -ECANCELED)
            return error_set(err, ECANCELED, "interrupted");
        more = count_reports(fd);
    }
    if (reports < succeeded)
        return error_set(err, EIO, "%zu execs reported success, but the payload ran %zu times",
                         succeeded, reports);
    return 0;
}

int batch_run_paced(const struct batch *batch, const struct pace *pace, struct error *err)
{
    const struct sequence starts = {batch,
                                    {OP_SANDBOX_CREATE, OP_CREATE, OP_START, STEP_PAYLOAD, OP_KILL,
                                     OP_DELETE, OP_SANDBOX_DELETE},
                                    .step_count = 7,
                                    .untimed_steps = 3,
                                    .pace = pace};

    return pace->op == OP_EXEC ? run_paced_execs(batch, pace, err)
                               : run_sequence(&starts, NULL, err);
}
