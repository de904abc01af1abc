/* Which file a traced program had mapped at an address. */
#pragma once

#include "symbols/unwind.h"
#include "trace/timeline.h"

struct address_space {
    struct catalog *catalog;
    struct names *names;
    struct program_image *program;
    uint64_t time_ns;
};

/* A binary_finder, whose context is a struct address_space. */
struct binary *address_space_find(void *context, uint64_t pc, uint64_t *address);

/* Parses one line of /proc/PID/maps. False unless it maps code. The path points into `line`. */
bool mapping_parse(const char *line, struct mapping *mapping);
