/* Finds the chain of calls in a copy of a thread's registers and of the top of its stack. */
#pragma once

#include "symbols/binary.h"

#define UNWIND_MAX_FRAMES 128

/* The registers that unwinding needs, in the order in which perf reports them. */
#if defined(__x86_64__)
enum unwind_register {
    REGISTER_BX, /* the dynamic loader keeps its frame's address here */
    REGISTER_FRAME,
    REGISTER_STACK,
    REGISTER_PC,
    REGISTER_COUNT,
};
#define UNWIND_PERF_REGISTERS (1U << 1 | 1U << 6 | 1U << 7 | 1U << 8)
#elif defined(__aarch64__)
enum unwind_register {
    REGISTER_FRAME,
    REGISTER_LINK,
    REGISTER_STACK,
    REGISTER_PC,
    REGISTER_COUNT,
};
#define UNWIND_PERF_REGISTERS (UINT64_C(0xf) << 29)
#endif

struct stack_copy {
    bool has_user_code; /* false for a kernel thread, or a process that has freed its memory */
    uint64_t registers[REGISTER_COUNT];
    /* Addresses, innermost first. The kernel found the user ones by following frame pointers. */
    const uint64_t *kernel_chain, *user_chain;
    size_t kernel_count, user_count;
    const unsigned char *bytes; /* from the stack pointer up */
    size_t byte_count;
};

/*
 * Returns the loaded binary that the thread has mapped at `pc`, or NULL. Sets `address` to the same
 * place in that binary.
 */
typedef struct binary *binary_finder(void *context, uint64_t pc, uint64_t *address);

/*
 * Fills `functions`, innermost first, and returns their number. The chain ends early where code has
 * no rules for unwinding, or the copy of the stack ends.
 */
size_t unwind(const struct stack_copy *copy, binary_finder *find, void *context,
              const struct function *functions[UNWIND_MAX_FRAMES]);
