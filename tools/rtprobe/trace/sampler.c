#include "trace/sampler.h"

#include <string.h>

#include "common/alloc.h"
#include "util/quantity.h"

/* Threads leave their CPUs far more often than they are sampled, so less is copied then. */
static const struct tracepoint tracepoints[] = {
    {TRACEPOINT_CPU_CLOCK, .kernel_stack = true, .user_stack_bytes = 12288, .tag = EVENT_SAMPLE},
    {"sched/sched_switch", .filter = "prev_pid != 0", .user_stack_bytes = 2048,
     .tag = EVENT_WAIT_STACK},
};

int sampler_open(uint64_t frequency_hz, size_t ring_bytes, struct tracer **sampler,
                 struct error *err)
{
    /* The odd nanoseconds keep the samples from falling in step with the kernel's tick. */
    const struct tracer_settings settings = {tracepoints, ARRAY_SIZE(tracepoints), ring_bytes,
                                             .sample_period_ns = NS_PER_S / frequency_hz + 1733};

    return tracer_open(&settings, sampler, err);
}

static const void *append(char **end, const void *bytes, size_t size)
{
    const void *begin = *end;

    if (size)
        *end = mempcpy(*end, bytes, size);
    return begin;
}

struct stack_copy *sampler_keep(const struct trace_record *record, size_t *bytes)
{
    const struct stack_copy *from = &record->stack;
    size_t kernel_bytes = from->kernel_count * sizeof(uint64_t);
    size_t user_bytes = from->user_count * sizeof(uint64_t);
    size_t size = sizeof(*from) + kernel_bytes + user_bytes + from->byte_count;
    struct stack_copy *copy = xreallocarray(NULL, 1, size);
    char *end = (char *)(copy + 1);

    *copy = *from;
    copy->kernel_chain = append(&end, from->kernel_chain, kernel_bytes);
    copy->user_chain = append(&end, from->user_chain, user_bytes);
    copy->bytes = append(&end, from->bytes, from->byte_count);
    *bytes += size;
    return copy;
}
