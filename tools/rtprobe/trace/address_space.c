#include "trace/address_space.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/text.h"

#define MAPS_LIMIT ((size_t)64 << 20)

bool mapping_parse(const char *line, struct mapping *mapping)
{
    struct mapping parsed = {0};
    char permissions[5];
    unsigned major, minor;
    int path_at = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &parsed.begin,
               &parsed.end, permissions, &parsed.offset, &major, &minor, &parsed.inode,
               &path_at) != 7 ||
        !strchr(permissions, 'x') || !path_at || !line[path_at] || parsed.begin >= parsed.end)
        return false;
    parsed.device = makedev(major, minor);
    parsed.path = line + path_at;
    *mapping = parsed;
    return true;
}

/* The trace lacks what a process had mapped before the trace began. Such a process usually lives
 * on. */
static void read_older_mappings(struct program_image *program, struct names *names)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/maps", (int)program->pid);
    AUTO_FREE char *text = NULL;
    struct mapping mapping;
    struct error ignored;

    program->lacks_older_mappings = false;
    if (!program->pid || file_read(path, MAPS_LIMIT, &text, NULL, &ignored) < 0)
        return;
    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
        if (!mapping_parse(line, &mapping))
            continue;
        mapping.path = names_intern(names, mapping.path);
        *ARRAY_APPEND(program->mappings, program->mapping_count) = (struct mapped_code){0, mapping};
    }
}

/* Returns the latest of the program's own mappings at `pc`, or NULL. */
static const struct mapped_code *own_code_at(const struct address_space *space,
                                             struct program_image *program, uint64_t pc,
                                             uint64_t time_ns)
{
    const struct mapped_code *found = NULL;

    if (program->lacks_older_mappings)
        read_older_mappings(program, space->names);
    for (size_t i = 0; i < program->mapping_count; i++) {
        const struct mapped_code *code = &program->mappings[i];

        if (code->mapping.begin <= pc && pc < code->mapping.end && code->since_ns <= time_ns &&
            (!found || code->since_ns > found->since_ns))
            found = code;
    }
    return found;
}

/*
 * Runtimes execute a copy of themselves, in a memfd or an overlay. Its build ID shows what it is a
 * copy of, but kernels before 5.12 do not report one, and some Go programs have none. Such a
 * program is taken for a copy of the one that executed it, if their code has the same size and
 * place in the file.
 */
static struct binary *find_original(struct catalog *catalog, const struct program_image *program)
{
    const struct mapping *copy = &program->mappings[0].mapping;

    for (program = program->predecessor; program; program = program->predecessor) {
        if (program->is_fork || !program->mapping_count)
            continue;

        const struct mapping *mapping = &program->mappings[0].mapping;
        bool may_be_copy = text_starts_with(copy->path, "/memfd:") ||
                           strcmp(basename(copy->path), basename(mapping->path)) == 0;
        if (!may_be_copy || mapping->end - mapping->begin != copy->end - copy->begin ||
            mapping->offset != copy->offset)
            return NULL;

        struct binary *binary = catalog_find(catalog, mapping, program->pid);
        if (binary)
            return binary;
    }
    return NULL;
}

struct binary *address_space_find(void *context, uint64_t pc, uint64_t *address)
{
    const struct address_space *space = context;
    struct program_image *program = space->program;
    const struct mapped_code *code;

    /* A forked process has the mappings that its parent had at the time. */
    for (uint64_t time_ns = space->time_ns; !(code = own_code_at(space, program, pc, time_ns));
         program = program->predecessor) {
        if (!program->is_fork)
            return NULL;
        time_ns = program->first_ns;
    }

    const struct mapping *mapping = &code->mapping;
    struct binary *binary = catalog_find(space->catalog, mapping, space->program->pid);
    if (!binary && !mapping->build_id && code == program->mappings && !program->is_fork)
        binary = find_original(space->catalog, program);
    return binary && binary_address_of(binary, pc - mapping->begin + mapping->offset, address)
               ? binary
               : NULL;
}
