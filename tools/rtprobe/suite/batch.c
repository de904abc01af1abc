#include "suite/batch.h"

#include "driver/payload.h"
#include "util/stop.h"

#define MAX_STEPS 4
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
};

static int begin_step(const struct sequence *sequence, struct slot *slot)
{
    struct container *container = slot->item->container;
    struct operation *operation = &slot->operation;

    *operation = (struct operation){.op = sequence->steps[slot->step],
                                    .container = container,
                                    .timeout_ns = sequence->batch->timeout_ns};
    if (operation->op == STEP_PAYLOAD) {
        operation->fd = container->output_fd;
        operation->deadline_ns = nsi_clock_now_ns() + operation->timeout_ns;
        return OPERATION_PENDING;
    }
    int r = operation_begin(operation, &slot->item->failure);
    if (!slot->item->begin_ns)
        slot->item->begin_ns = operation->begin_ns;
    return r;
}

/* Runs steps until one has to wait. Frees the slot after the last step, or after a failure. */
static void run_steps(const struct sequence *sequence, struct slot *slot)
{
    const struct target *target = slot->item->container->target;

    for (; slot->step < sequence->step_count; slot->step++) {
        enum op step = sequence->steps[slot->step];

        if (step != STEP_PAYLOAD && !(target->ops & OP_BIT(step)))
            continue;
        int r = begin_step(sequence, slot);
        if (r < 0)
            break;
        slot->item->failure.code = 0;
        if (r == OPERATION_PENDING)
            return;
        slot->item->end_ns = slot->operation.end_ns;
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
        slot->item->end_ns = slot->operation.end_ns;
        slot->step++;
        run_steps(sequence, slot);
    } else if (now_ns >= slot->operation.deadline_ns) {
        abandon_step(slot, -ETIMEDOUT);
    }
}

static void fill_slot(const struct sequence *sequence, struct slot *slot, size_t *next)
{
    while (!slot->item && *next < sequence->batch->count) {
        struct batch_item *item = sequence->batch->items[(*next)++];

        if (!item->container || item->failure.code)
            continue;
        item->begin_ns = item->end_ns = 0;
        *slot = (struct slot){.item = item};
        run_steps(sequence, slot);
    }
}

static int run_sequence(const struct sequence *sequence, struct error *err)
{
    const struct batch *batch = sequence->batch;
    size_t width = batch->parallel < batch->count ? batch->parallel : batch->count, next = 0;
    AUTO_FREE struct slot *slots = xcalloc(width, sizeof(*slots));
    AUTO_FREE struct pollfd *fds = xcalloc(width, sizeof(*fds));

    for (;;) {
        uint64_t deadline_ns = NO_DEADLINE;
        bool busy = false;

        for (size_t i = 0; i < width; i++) {
            fill_slot(sequence, &slots[i], &next);
            fds[i] = (struct pollfd){slots[i].item ? slots[i].operation.fd : -1, POLLIN};
            busy |= slots[i].item != NULL;
            if (slots[i].item && slots[i].operation.deadline_ns < deadline_ns)
                deadline_ns = slots[i].operation.deadline_ns;
        }
        if (!busy)
            return 0;

        int r = poll_until(fds, width, deadline_ns);
        uint64_t now_ns = nsi_clock_now_ns();
        bool aborted = r < 0 && r != -ETIMEDOUT;
        for (size_t i = 0; i < width; i++) {
            if (slots[i].item && aborted)
                abandon_step(&slots[i], r);
            else if (slots[i].item)
                advance_slot(sequence, &slots[i], fds[i].revents != 0, now_ns);
        }
        if (aborted)
            return error_set(err, -r, "the wait for the containers was interrupted");
    }
}

int batch_start(const struct batch *batch, struct error *err)
{
    const struct sequence sequence = {
        batch, {OP_SANDBOX_CREATE, OP_CREATE, OP_START, STEP_PAYLOAD}, 3 + batch->await_payload};

    return run_sequence(&sequence, err);
}

int batch_destroy(const struct batch *batch, struct error *err)
{
    const struct sequence sequence = {batch, {OP_KILL, OP_DELETE, OP_SANDBOX_DELETE}, 3};

    return run_sequence(&sequence, err);
}
