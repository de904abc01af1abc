/* Reads the flame graph of a phase from a result, and writes it as SVG or as folded stacks. */
#pragma once

#include <stdio.h>

#include "result/result.h"

#define FLAME_MAX_DEPTH 512

struct flame_node {
    const char *name; /* points into the result */
    size_t depth;     /* 0 for a phase, 1 for a process */
    double begin_ns;  /* its left edge */
    double total_ns, self_ns;
    /*
     * Stands for the node's phase and its chain of frames. It leaves out what another build may
     * spell differently: the process, and the offsets of functions without symbols. 0 for a
     * process.
     */
    uint64_t path;
};

/* Zeroed, it is empty. Each node is followed by its descendants. */
struct flame {
    struct flame_node *nodes;
    size_t count;
    double total_ns;
};

/* Adds a phase to the right of those already there. A damaged node is dropped with its children. */
void flame_add_phase(struct flame *flame, json_object *phase);
void flame_clear(struct flame *flame);
#define AUTO_FLAME __attribute__((cleanup(flame_clear)))

/* Writes a line for each stack: `root` and the frames, joined by ";", then the nanoseconds. */
void flame_write_folded(const struct flame *flame, const char *root, FILE *out);

struct flame_picture {
    const char *title;
    const struct flame *flame;
    /* If not NULL, the colours show how each frame differs from the same frame in this graph. */
    const struct flame *other;
    const char *other_name;
    double width_ns; /* the time that the whole width stands for; 0 for that of `flame` */
};

/* Writes one <svg> element, with the pictures one below the other. */
void flames_write_svg(const struct flame_picture *pictures, size_t count, FILE *out);
