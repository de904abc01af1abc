/* Turns a recorded stack into the names of its functions, and chooses the one to bill. */
#pragma once

#include "symbols/catalog.h"
#include "symbols/kernel_symbols.h"
#include "trace/timeline.h"

/* Zeroed, it stands for a stack that is unknown. */
struct stack {
    const char **frames; /* interned; outermost first, so user space comes before the kernel */
    size_t count, user_count;
    /*
     * The last of the first `billed_count` frames is the function to bill. The user-space frames
     * after it are in a library that it called.
     */
    size_t billed_count;
    bool is_sample;                            /* of a running thread */
    const struct function *billed, *innermost; /* in user space; NULL if `user_count` is 0 */
};

struct symbol_sources {
    struct catalog *catalog;
    const struct kernel_symbols *kernel; /* may be NULL */
};

/* The stack of a sample that was taken during `span`. */
struct stack stack_of_sample(const struct symbol_sources *sources, struct names *names,
                             const struct span *span, const struct timed_stack *sample);

/* The stack with which the thread left its CPU, for a span in which it is not running. */
struct stack stack_of_wait(const struct symbol_sources *sources, struct names *names,
                           const struct span *span);

/* Returns `billed_count` for a chain of functions, which is given innermost first. */
size_t stack_choose_billed(const struct function *const *functions, size_t count);
