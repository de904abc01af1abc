/*
 * C and Rust are often built without frame pointers, so they are unwound by their call frame
 * information (CFI). Go has frame pointers, and the kernel has already followed them.
 *
 * libdw reads the CFI, but its own unwinder is not used: it wants every file opened again for each
 * process, and a run has thousands of short processes.
 */
#include "symbols/unwind.h"

#include <dwarf.h>
#include <string.h>

#include "common/alloc.h"

#if defined(__x86_64__)
static const int dwarf_numbers[REGISTER_COUNT] = {3, 6, 7, 16};
#define RETURN_REGISTER REGISTER_PC
#define HAS_LINK_REGISTER false
#elif defined(__aarch64__)
static const int dwarf_numbers[REGISTER_COUNT] = {29, 30, 31, 32};
#define RETURN_REGISTER REGISTER_LINK
#define HAS_LINK_REGISTER true
#endif

/* Clears the signature that arm64 may put into the top bits of a return address. */
#define USER_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct unwinder {
    const struct stack_copy *copy;
    binary_finder *find;
    void *context;
    const struct function **functions;
    size_t count;
    /* The frame that was added last. */
    uint64_t registers[REGISTER_COUNT];
    struct binary *binary;
    uint64_t address;
};

static bool read_stack(const struct stack_copy *copy, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - copy->registers[REGISTER_STACK];

    if (offset > copy->byte_count || copy->byte_count - offset < sizeof(*value))
        return false;
    memcpy(value, copy->bytes + offset, sizeof(*value));
    return true;
}

static bool add_frame(struct unwinder *unwinder, uint64_t pc)
{
    /* A return address is that of the instruction after the call, which may be another function. */
    pc = (pc & USER_ADDRESS_MASK) - (unwinder->count > 0);
    if (unwinder->count == UNWIND_MAX_FRAMES ||
        !(unwinder->binary = unwinder->find(unwinder->context, pc, &unwinder->address)))
        return false;
    unwinder->functions[unwinder->count++] =
        binary_function_at(unwinder->binary, unwinder->address);
    return true;
}

/* The canonical frame address (CFA) is the caller's stack pointer. */
static bool find_cfa(const struct unwinder *unwinder, Dwarf_Frame *frame, uint64_t *cfa)
{
    Dwarf_Op *ops;
    size_t count;

    if (libdw.dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx)
        return false;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        if (ops->number == (Dwarf_Word)dwarf_numbers[i]) {
            *cfa = unwinder->registers[i] + ops->number2;
            return true;
        }
    return false;
}

/* If the frame has saved the register on the stack, reads the caller's value into `value`. */
static bool read_saved(const struct unwinder *unwinder, Dwarf_Frame *frame, uint64_t cfa,
                       enum unwind_register which, uint64_t *value)
{
    Dwarf_Op room[3], *ops;
    size_t count;

    if (libdw.dwarf_frame_register(frame, dwarf_numbers[which], room, &ops, &count) != 0 ||
        count < 1 || count > 2 || ops[0].atom != DW_OP_call_frame_cfa ||
        (count == 2 && ops[1].atom != DW_OP_plus_uconst))
        return false;
    return read_stack(unwinder->copy, cfa + (count == 2 ? ops[1].number : 0), value);
}

/* Changes the registers to those of the caller. */
static bool step_by_cfi(struct unwinder *unwinder)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    uint64_t *registers = unwinder->registers, cfa;

    if (!unwinder->binary->cfi ||
        libdw.dwarf_cfi_addrframe(unwinder->binary->cfi, unwinder->address, &frame) != 0 ||
        !find_cfa(unwinder, frame, &cfa))
        return false;

    /* On arm64, the innermost function may still have its return address in the link register. */
    bool has_caller = HAS_LINK_REGISTER && unwinder->count == 1;
    for (enum unwind_register which = 0; which < REGISTER_COUNT; which++)
        if (read_saved(unwinder, frame, cfa, which, &registers[which]) && which == RETURN_REGISTER)
            has_caller = true;
    registers[REGISTER_PC] = registers[RETURN_REGISTER];
    registers[REGISTER_STACK] = cfa;
    return has_caller;
}

static bool is_go_code(const struct unwinder *unwinder, uint64_t pc)
{
    uint64_t address;
    struct binary *binary = unwinder->find(unwinder->context, pc, &address);

    return binary && go_table_look_up(&binary->go, address, &(struct go_function){0});
}

/* The frame pointers skip the caller of a function that has no frame of its own. */
static void add_caller_of_frameless(struct unwinder *unwinder)
{
    uint64_t pc = unwinder->registers[RETURN_REGISTER];

    if (HAS_LINK_REGISTER || read_stack(unwinder->copy, unwinder->registers[REGISTER_STACK], &pc))
        add_frame(unwinder, pc);
}

/*
 * Go calls C on a separate stack, so only the frame pointers lead on to the Go callers. They do so
 * only if the C code has not used that register for something else.
 */
static void follow_frame_pointers(struct unwinder *unwinder)
{
    const struct stack_copy *copy = unwinder->copy;
    uint64_t last_pc = unwinder->registers[REGISTER_PC];
    size_t i = 0;

    while (i < copy->user_count && !is_go_code(unwinder, copy->user_chain[i]))
        i++;
    i += i < copy->user_count && copy->user_chain[i] == last_pc;
    while (i < copy->user_count && is_go_code(unwinder, copy->user_chain[i] - 1) &&
           add_frame(unwinder, copy->user_chain[i]))
        i++;
}

size_t unwind(const struct stack_copy *copy, binary_finder *find, void *context,
              const struct function *functions[UNWIND_MAX_FRAMES])
{
    struct unwinder unwinder = {copy, find, context, functions};
    struct go_function go;

    memcpy(unwinder.registers, copy->registers, sizeof(unwinder.registers));
    while (copy->has_user_code && add_frame(&unwinder, unwinder.registers[REGISTER_PC])) {
        if (go_table_look_up(&unwinder.binary->go, unwinder.address, &go)) {
            if (unwinder.count == 1 && !go.has_frame)
                add_caller_of_frameless(&unwinder);
            follow_frame_pointers(&unwinder);
            break;
        }
        if (!step_by_cfi(&unwinder))
            break;
    }
    return unwinder.count;
}
