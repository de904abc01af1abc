/* Reads the fields of a raw trace record. Records are only 4-byte aligned, so values are copied. */
#include <string.h>

#include "trace/tracefs.h"

#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10

int trace_record_set_raw(struct trace_record *record, const void *raw, size_t size)
{
    struct {
        uint16_t id;
        uint8_t flags, preempt_count;
        int32_t tid;
    } common = {0};

    if (size >= sizeof(common))
        memcpy(&common, raw, sizeof(common));
    record->raw = raw;
    record->raw_size = size;
    record->kernel_tid = common.tid;
    record->in_hardirq = common.flags & FLAG_HARDIRQ;
    record->in_softirq = common.flags & FLAG_SOFTIRQ;
    return common.id;
}

static uint64_t read_unsigned(const struct trace_record *record, size_t offset, size_t size)
{
    uint64_t value = 0;

    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes come first");
    if (size <= sizeof(value) && offset + size <= record->raw_size)
        memcpy(&value, record->raw + offset, size);
    return value;
}

int64_t trace_number(const struct trace_record *record, size_t field)
{
    const struct tep_format_field *format = record->fields[field];
    uint64_t value = read_unsigned(record, (size_t)format->offset, (size_t)format->size);

    if (format->flags & TEP_FIELD_IS_SIGNED && format->size == sizeof(int32_t))
        return (int32_t)value;
    return (int64_t)value;
}

uint64_t trace_element(const struct trace_record *record, size_t field, size_t index)
{
    return read_unsigned(record, (size_t)record->fields[field]->offset + index * sizeof(long),
                         sizeof(long));
}

const char *trace_text(const struct trace_record *record, size_t field)
{
    const struct tep_format_field *format = record->fields[field];
    size_t offset = (size_t)format->offset;
    size_t size = (size_t)format->size;

    if (format->flags & TEP_FIELD_IS_DYNAMIC) {
        uint64_t place = read_unsigned(record, offset, size);

        offset = (place & 0xffff) + (format->flags & TEP_FIELD_IS_RELATIVE ? offset + size : 0);
        size = place >> 16;
    }
    if (offset + size > record->raw_size || !memchr(record->raw + offset, '\0', size))
        return "";
    return (const char *)record->raw + offset;
}
