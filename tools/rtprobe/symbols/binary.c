#include "symbols/binary.h"

#include <inttypes.h>
#include <json-c/linkhash.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "symbols/symbol_name.h"
#include "util/text.h"

struct symbol {
    uint64_t begin, end;
    const char *name;
};

/*
 * How linkers begin .eh_frame_hdr: version 1, and encodings that make the rest a count and a sorted
 * table, both of 32-bit numbers.
 */
static const unsigned char unwind_index_start[] = {1, 0x1b, 0x03, 0x3b};
#define UNWIND_INDEX_HEADER_BYTES 12
#define UNWIND_INDEX_ROW_BYTES 8

static void free_function(struct lh_entry *entry)
{
    struct function *function = lh_entry_v(entry);

    free(function->name);
    free(function);
}

static char *build_id_of(Dwfl_Module *module)
{
    const unsigned char *bytes;
    GElf_Addr address;
    int size = libdw.dwfl_module_build_id(module, &bytes, &address);
    char *text = size > 0 ? xcalloc(2 * (size_t)size + 1, 1) : NULL;

    for (int i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

struct binary *binary_open(int fd, const char *path)
{
    static Dwfl_Callbacks callbacks;
    struct binary *binary = xcalloc(1, sizeof(*binary));

    callbacks.find_debuginfo = libdw.dwfl_standard_find_debuginfo;
    binary->dwfl = libdw.dwfl_begin(&callbacks);
    binary->module = libdw.dwfl_report_elf(binary->dwfl, path, path, fd, 0, true);
    if (!binary->module) {
        close(fd);
        binary_close(binary);
        return NULL;
    }
    libdw.dwfl_report_end(binary->dwfl, NULL, NULL);
    binary->path = xstrdup(path);
    binary->build_id = build_id_of(binary->module);
    binary->is_library = text_ends_with(path, ".so") || strstr(basename(path), ".so.");
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    if (binary->functions)
        lh_table_free(binary->functions);
    libdw.dwfl_end(binary->dwfl);
    free(binary->symbols);
    free(binary->segments);
    free(binary->build_id);
    free(binary->path);
    free(binary);
}

/* Returns an empty region if that part lies outside the file. */
static struct region part_of_file(const struct binary *binary, uint64_t offset, uint64_t size,
                                  uint64_t address)
{
    if (offset > binary->file.size || size > binary->file.size - offset)
        return (struct region){0};
    return (struct region){binary->file.bytes + offset, size, address};
}

static void read_segments(struct binary *binary, Elf *elf)
{
    size_t count = 0;
    GElf_Phdr header;

    libdw.elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count && libdw.gelf_getphdr(elf, (int)i, &header); i++) {
        struct region part = part_of_file(binary, header.p_offset, header.p_filesz, header.p_vaddr);

        if (header.p_type == PT_LOAD && part.size)
            *ARRAY_APPEND(binary->segments, binary->segment_count) = part;
        else if (header.p_type == PT_GNU_EH_FRAME)
            binary->unwind_index = part;
    }
}

static struct region section_named(const struct binary *binary, Elf *elf, const char *wanted)
{
    size_t names_index = 0;
    GElf_Shdr header;

    libdw.elf_getshdrstrndx(elf, &names_index);
    for (Elf_Scn *section = NULL; (section = libdw.elf_nextscn(elf, section));) {
        const char *name = libdw.gelf_getshdr(section, &header)
                               ? libdw.elf_strptr(elf, names_index, header.sh_name)
                               : NULL;

        if (name && strcmp(name, wanted) == 0 && header.sh_type == SHT_PROGBITS)
            return part_of_file(binary, header.sh_offset, header.sh_size, header.sh_addr);
    }
    return (struct region){0};
}

static void find_go_table(struct binary *binary, Elf *elf)
{
    static const char *const places[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    struct region variables = section_named(binary, elf, ".go.module");

    if (!variables.size)
        variables = section_named(binary, elf, ".noptrdata");
    for (size_t i = 0; variables.size && i < ARRAY_SIZE(places); i++)
        if (go_table_find(section_named(binary, elf, places[i]), variables, &binary->go))
            return;
}

/* Of several names for one address, the shortest comes first: "malloc" before "__libc_malloc". */
static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;

    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    if (strlen(a->name) != strlen(b->name))
        return strlen(a->name) < strlen(b->name) ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* libdw takes the symbols from the file, a separate debug file or the dynamic table, in that order.
 */
static void read_symbols(struct binary *binary)
{
    int count = libdw.dwfl_module_getsymtab(binary->module);

    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name = libdw.dwfl_module_getsym_info(binary->module, i, &symbol, &address,
                                                         &section, NULL, NULL);

        if (name && *name && section != SHN_UNDEF && symbol.st_size &&
            GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            *ARRAY_APPEND(binary->symbols, binary->symbol_count) =
                (struct symbol){address, address + symbol.st_size, name};
    }
    if (binary->symbol_count)
        qsort(binary->symbols, binary->symbol_count, sizeof(*binary->symbols), by_address);
}

void binary_load(struct binary *binary)
{
    GElf_Addr bias;

    if (binary->is_loaded)
        return;
    binary->is_loaded = true;
    if (!(binary->functions = lh_kptr_table_new(256, free_function)))
        abort();

    Elf *elf = libdw.dwfl_module_getelf(binary->module, &bias);
    if (!elf || !(binary->file.bytes = (void *)libdw.elf_rawfile(elf, &binary->file.size)))
        return;
    read_segments(binary, elf);
    find_go_table(binary, elf);
    read_symbols(binary);
    binary->cfi = libdw.dwfl_module_eh_cfi(binary->module, &bias);
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const struct region *segment = &binary->segments[i];
        uint64_t into_segment = offset - (uint64_t)(segment->bytes - binary->file.bytes);

        if (into_segment < segment->size) {
            *address = segment->address + into_segment;
            return true;
        }
    }
    return false;
}

static const struct symbol *symbol_at(const struct binary *binary, uint64_t address)
{
    size_t low = 0, high = binary->symbol_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (binary->symbols[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low > 1 && binary->symbols[low - 2].begin == binary->symbols[low - 1].begin)
        low--;
    return low && address < binary->symbols[low - 1].end ? &binary->symbols[low - 1] : NULL;
}

/*
 * A stripped file still lists where each function begins, for unwinding. Returns the last beginning
 * up to `address`, or else `address` itself.
 */
static uint64_t unnamed_function_at(const struct binary *binary, uint64_t address)
{
    const struct region *index = &binary->unwind_index;
    uint64_t found = address;

    if (index->size < UNWIND_INDEX_HEADER_BYTES ||
        memcmp(index->bytes, unwind_index_start, sizeof(unwind_index_start)) != 0)
        return found;

    size_t low = 0, high = (index->size - UNWIND_INDEX_HEADER_BYTES) / UNWIND_INDEX_ROW_BYTES;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int32_t distance;

        memcpy(&distance,
               index->bytes + UNWIND_INDEX_HEADER_BYTES + middle * UNWIND_INDEX_ROW_BYTES,
               sizeof(distance));
        if (index->address + (uint64_t)(int64_t)distance > address) {
            high = middle;
            continue;
        }
        found = index->address + (uint64_t)(int64_t)distance;
        low = middle + 1;
    }

    /* Code that is not in the list must not pass for the named function before it. */
    bool is_named =
        symbol_at(binary, found) || go_table_look_up(&binary->go, found, &(struct go_function){0});
    return is_named ? address : found;
}

const struct function *binary_function_at(struct binary *binary, uint64_t address)
{
    struct go_function go;
    bool is_go = go_table_look_up(&binary->go, address, &go);
    const struct symbol *symbol = is_go ? NULL : symbol_at(binary, address);
    uint64_t begin = is_go    ? go.begin
                     : symbol ? symbol->begin
                              : unnamed_function_at(binary, address);
    struct function *function;

    if (lh_table_lookup_ex(binary->functions, (void *)(uintptr_t)begin, (void **)&function))
        return function;

    const char *file_name = basename(binary->path);
    function = xcalloc(1, sizeof(*function));
    function->binary = binary;
    function->has_symbol = is_go || symbol;
    function->name = is_go    ? xstrdup(go.name)
                     : symbol ? symbol_demangle(symbol->name)
                              : xasprintf("%s+0x%" PRIx64, file_name, begin);
    function->is_standard =
        is_go ? go_function_is_standard(function->name)
              : library_is_standard(file_name) || rust_function_is_standard(function->name);
    if (lh_table_insert(binary->functions, (void *)(uintptr_t)begin, function) < 0)
        abort();
    return function;
}
