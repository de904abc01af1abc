/* The layouts are those of perf_event_open(2). */
#include "trace/perf_record.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "trace/tracefs.h"

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t begin, length, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct {
            uint8_t build_id_size, reserved[3], build_id[20];
        };
    };
    uint32_t protection, flags;
    char path[]; /* followed by the time and the event's ID */
};

struct perf_event_attr perf_record_attr(enum perf_source source, int id,
                                        const struct tracepoint *tracepoint,
                                        const struct tracer_settings *settings)
{
    struct perf_event_attr attr = {
        .type = source == SOURCE_TRACEPOINT ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE,
        .config = (uint64_t)id,
        .sample_period = source == SOURCE_CPU_CLOCK ? settings->sample_period_ns : 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME,
        .exclude_kernel = source == SOURCE_FAULT,
        .exclude_idle = source == SOURCE_CPU_CLOCK,
        .exclude_callchain_kernel = !tracepoint->kernel_stack,
        .exclude_callchain_user = !tracepoint->user_stack_bytes,
        .wakeup_events = settings->wake_at_once,
    };

    if (source == SOURCE_TRACEPOINT)
        attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_RAW;
    if (source == SOURCE_MAPPING)
        attr.mmap = attr.mmap2 = attr.build_id = attr.sample_id_all = 1;
    if (tracepoint->kernel_stack || tracepoint->user_stack_bytes)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (tracepoint->user_stack_bytes) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = UNWIND_PERF_REGISTERS;
        attr.sample_stack_user = tracepoint->user_stack_bytes;
    }
    return attr;
}

static const uint64_t *end_of(const struct perf_event_header *header)
{
    return (const uint64_t *)((const char *)header + header->size);
}

uint64_t perf_record_event_id(const struct perf_event_header *header)
{
    if (header->type == PERF_RECORD_SAMPLE)
        return *(const uint64_t *)(header + 1);
    return header->type == PERF_RECORD_MMAP2 ? end_of(header)[-1] : 0;
}

static void decode_mapping(const struct mapping_record *from, struct trace_record *record)
{
    record->time_ns = end_of(&from->header)[-2];
    record->mapping =
        (struct mapping){from->begin, from->begin + from->length, from->offset, from->path};
    if (from->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        record->build_id = from->build_id;
        record->build_id_size = from->build_id_size;
    } else {
        record->mapping.device = makedev(from->major, from->minor);
        record->mapping.inode = from->inode;
    }
}

/* A marker comes before the kernel's addresses, and another before those of user space. */
static const uint64_t *decode_chains(const uint64_t *at, struct stack_copy *stack)
{
    const uint64_t *end = at + 1 + *at;
    size_t ignored = 0, *count = &ignored;

    while (++at < end) {
        if (*at == PERF_CONTEXT_KERNEL) {
            stack->kernel_chain = at + 1;
            count = &stack->kernel_count;
        } else if (*at == PERF_CONTEXT_USER) {
            stack->user_chain = at + 1;
            count = &stack->user_count;
        } else if (*at >= PERF_CONTEXT_MAX) {
            count = &ignored;
        } else {
            ++*count;
        }
    }
    return end;
}

static void decode_user_stack(const uint64_t *at, struct stack_copy *stack)
{
    uint64_t abi = *at++;

    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    stack->has_user_code = abi == PERF_SAMPLE_REGS_ABI_64;
    memcpy(stack->registers, at, sizeof(stack->registers));
    at += REGISTER_COUNT;

    /* The room for the copy is followed by the number of bytes that could be read. */
    uint64_t room = *at++;
    stack->bytes = (const unsigned char *)at;
    stack->byte_count = room ? at[room / sizeof(*at)] : 0;
}

void perf_record_decode(const struct perf_event_header *header, enum perf_source source,
                        const struct tracepoint *tracepoint, struct trace_record *record)
{
    const uint64_t *at = (const uint64_t *)(header + 1) + 1;

    if (header->type == PERF_RECORD_MMAP2) {
        decode_mapping((const struct mapping_record *)header, record);
        return;
    }
    if (source == SOURCE_TRACEPOINT) {
        record->pid = (int32_t)*at;
        record->tid = (int32_t)(*at++ >> 32);
    }
    record->time_ns = *at++;
    if (tracepoint->kernel_stack || tracepoint->user_stack_bytes)
        at = decode_chains(at, &record->stack);
    if (source == SOURCE_TRACEPOINT) {
        const uint32_t *size = (const uint32_t *)at;

        trace_record_set_raw(record, size + 1, *size);
        at += (sizeof(*size) + *size) / sizeof(*at);
    }
    if (tracepoint->user_stack_bytes)
        decode_user_stack(at, &record->stack);
}
