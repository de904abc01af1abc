/* The layouts are those of pcHeader, _func and moduledata in Go's runtime package. */
#include "symbols/go_table.h"

#include <string.h>

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

struct header {
    uint32_t magic;
    uint16_t zero;
    uint8_t instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, text_address;
    uint64_t names_offset, units_offset, files_offset, values_offset, functions_offset;
};

/* The rows are sorted by `begin`. An extra row at the end gives the end of the last function. */
struct index_row {
    uint32_t begin, record_offset;
};

struct record {
    uint32_t begin, name_offset, argument_bytes, defer_offset, stack_sizes_offset;
};

/* The start of moduledata, the runtime's variable that describes the table. */
struct module {
    uint64_t header_address, names_address;
    uint64_t slices[17];
    uint64_t buckets_address, lowest_pc, highest_pc, text_address;
};

static bool read_at(struct region region, uint64_t offset, void *value, size_t size)
{
    if (offset > region.size || size > region.size - offset)
        return false;
    memcpy(value, region.bytes + offset, size);
    return true;
}

static bool is_header(const struct header *header, size_t size)
{
    return (header->magic == MAGIC_GO_1_18 || header->magic == MAGIC_GO_1_20) && !header->zero &&
           header->pointer_bytes == 8 && header->function_count &&
           header->names_offset >= sizeof(*header) && header->names_offset < header->units_offset &&
           header->units_offset <= header->values_offset &&
           header->values_offset < header->functions_offset && header->functions_offset < size &&
           header->function_count < (size - header->functions_offset) / sizeof(struct index_row);
}

/* Returns 0 if no variable points at the table. */
static uint64_t find_text_address(const struct go_table *table, struct region variables)
{
    struct module module;

    for (size_t offset = -variables.address % 8;
         read_at(variables, offset, &module, sizeof(module)); offset += 8)
        if (module.header_address == table->data.address &&
            module.names_address == table->data.address + table->names_offset)
            return module.text_address;
    return 0;
}

bool go_table_find(struct region region, struct region variables, struct go_table *table)
{
    struct header header;

    for (size_t offset = -region.address % 8; read_at(region, offset, &header, sizeof(header));
         offset += 8) {
        if (!is_header(&header, region.size - offset))
            continue;

        struct go_table found = {
            {region.bytes + offset, region.size - offset, region.address + offset},
            header.function_count,
            header.text_address,
            header.names_offset,
            header.values_offset,
            header.functions_offset};
        if (found.text_address || (found.text_address = find_text_address(&found, variables))) {
            *table = found;
            return true;
        }
    }
    return false;
}

static struct index_row row_at(const struct go_table *table, uint64_t index)
{
    struct index_row row = {0};

    read_at(table->data, table->functions_offset + index * sizeof(row), &row, sizeof(row));
    return row;
}

/* Reads an unsigned LEB128 number, and advances `offset`. Returns 0 past the end of the table. */
static uint32_t read_number(const struct go_table *table, uint64_t *offset)
{
    uint32_t number = 0;
    unsigned char byte = 0x80;

    for (unsigned shift = 0; byte & 0x80 && shift < 32; shift += 7) {
        if (!read_at(table->data, (*offset)++, &byte, 1))
            return 0;
        number |= (uint32_t)(byte & 0x7f) << shift;
    }
    return number;
}

/*
 * The sizes of a function's frame are pairs of numbers: a change in size (zigzag-encoded, starting
 * from -1), and the number of instructions for which that size holds.
 */
static bool has_frame(const struct go_table *table, uint32_t sizes_offset, uint64_t into_function)
{
    uint64_t offset = table->values_offset + sizes_offset, covered = 0;
    uint8_t instruction_bytes = table->data.bytes[offsetof(struct header, instruction_bytes)];
    int64_t size = -1;

    for (uint32_t change; sizes_offset && (change = read_number(table, &offset));) {
        size += change & 1 ? -(int64_t)(change >> 1) - 1 : (int64_t)(change >> 1);
        covered += (uint64_t)read_number(table, &offset) * instruction_bytes;
        if (into_function < covered)
            return size != 0;
    }
    return true;
}

bool go_table_look_up(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint64_t wanted = address - table->text_address, low = 0, high = table->function_count;
    struct record record;

    if (!high || wanted < row_at(table, 0).begin || wanted >= row_at(table, high).begin)
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;

        *(row_at(table, middle).begin <= wanted ? &low : &high) = middle;
    }

    struct index_row row = row_at(table, low);
    if (!read_at(table->data, table->functions_offset + row.record_offset, &record, sizeof(record)))
        return false;

    uint64_t name_offset = table->names_offset + record.name_offset;
    if (name_offset >= table->data.size ||
        !memchr(table->data.bytes + name_offset, '\0', table->data.size - name_offset))
        return false;
    *function = (struct go_function){
        table->text_address + row.begin, table->text_address + row_at(table, high).begin,
        (const char *)table->data.bytes + name_offset,
        has_frame(table, record.stack_sizes_offset, wanted - row.begin)};
    return true;
}
