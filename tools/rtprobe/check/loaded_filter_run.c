/*
 * Runs seccomp filters on a call whose arguments need not be known. At a jump that tests an unknown
 * argument it follows both branches, except one that contradicts the tests on the way there.
 */
#include <string.h>

#include "check/loaded_filter.h"

#define WORD_AT(member) (offsetof(struct seccomp_data, member) / sizeof(uint32_t))
#define DATA_WORDS (sizeof(struct seccomp_data) / sizeof(uint32_t))
#define MAX_ERRNO 4095
/* A container can load a filter of its own, so the work and the recursion are limited. */
#define MAX_STEPS (1 << 18)
#define MAX_BRANCHES 512

/* What a register holds. */
struct value {
    enum {
        CONSTANT,
        MASKED_WORD,
        UNKNOWN
    } kind;
    uint32_t bits; /* the constant, or the mask */
    uint32_t word; /* which 32 bits of struct seccomp_data the mask applies to */
};

/* The test (word & mask) == operand, or with `greater` (word & mask) > operand, and its answer. */
struct condition {
    uint32_t word, mask, operand;
    bool greater, holds;
    const struct condition *earlier;
};

/* One way through the loaded filters, and then through those that were asked for. */
struct path {
    size_t stack, filter, instruction;
    struct value a, x, memory[BPF_MEMWORDS];
    uint32_t returned[2]; /* by each stack of filters, so far */
    const struct condition *conditions;
    unsigned branches;
    bool guessed; /* it took a branch that perhaps no arguments lead to */
};

struct search {
    const struct loaded_filters *stacks[2];
    struct value data[DATA_WORDS];
    long steps_left; /* negative if the search had to give up */

    unsigned verdicts; /* a bit for each enum call_verdict that the loaded filters gave */
    uint32_t strictest;
    bool varies, exceeds;
    struct filter_excess excess;
};

/*
 * Looks for a value of `word` that meets every condition. The bits in `fixed` are already chosen,
 * as in `bits`. It chooses another bit only when a condition depends on it.
 */
static bool solve(struct search *search, const struct condition *conditions, uint32_t word,
                  uint32_t fixed, uint32_t bits, uint32_t *solution)
{
    uint32_t needed = 0;

    for (const struct condition *test = conditions; test; test = test->earlier) {
        uint32_t open = test->mask & ~fixed, least = bits & test->mask, operand = test->operand;

        if (test->word != word)
            continue;
        bool may_hold = test->greater ? (least | open) > operand : (operand & ~open) == least;
        bool may_fail = test->greater ? least <= operand : open || least != operand;
        if (--search->steps_left < 0 || !(test->holds ? may_hold : may_fail))
            return false;
        if (test->holds && !test->greater && open)
            return solve(search, conditions, word, fixed | open, bits | operand, solution);
        if (may_hold && may_fail)
            needed |= open;
    }
    *solution = bits;
    if (!needed)
        return true;
    uint32_t top = 0x80000000U >> __builtin_clz(needed);
    return solve(search, conditions, word, fixed | top, bits, solution) ||
           solve(search, conditions, word, fixed | top, bits | top, solution);
}

/* The kernel obeys the filter whose action is lowest as a signed number. */
static bool is_stricter(uint32_t a, uint32_t b)
{
    return (int32_t)(a & SECCOMP_RET_ACTION_FULL) < (int32_t)(b & SECCOMP_RET_ACTION_FULL);
}

static enum call_verdict verdict_of(uint32_t returned)
{
    uint32_t action = returned & SECCOMP_RET_ACTION_FULL;

    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return CALL_ALLOWED;
    return action == SECCOMP_RET_TRACE || action == SECCOMP_RET_USER_NOTIF ? CALL_DELEGATED
                                                                           : CALL_DENIED;
}

static void record_outcome(struct search *search, const struct path *path)
{
    uint32_t returned = path->returned[0], words[DATA_WORDS] = {0};

    search->varies |= search->verdicts && returned != search->strictest;
    if (!search->verdicts || is_stricter(returned, search->strictest))
        search->strictest = returned;
    search->verdicts |= 1U << verdict_of(returned);
    if (search->excess.proven || verdict_of(returned) <= verdict_of(path->returned[1]))
        return;
    for (uint32_t word = WORD_AT(args); word < DATA_WORDS; word++)
        solve(search, path->conditions, word, 0, 0, &words[word]);
    memcpy(search->excess.arguments, &words[WORD_AT(args)], sizeof(search->excess.arguments));
    search->excess.proven = !path->guessed && search->steps_left >= 0;
    search->exceeds = true;
}

static struct value constant(uint32_t bits)
{
    return (struct value){CONSTANT, bits};
}

static struct value compute(unsigned operation, struct value a, struct value b)
{
    if (operation == BPF_AND && a.kind == MASKED_WORD && b.kind == CONSTANT)
        return (struct value){MASKED_WORD, a.bits & b.bits, a.word};
    if (a.kind != CONSTANT || b.kind != CONSTANT)
        return (struct value){UNKNOWN};
    switch (operation) {
    case BPF_ADD:
        return constant(a.bits + b.bits);
    case BPF_SUB:
        return constant(a.bits - b.bits);
    case BPF_MUL:
        return constant(a.bits * b.bits);
    case BPF_DIV:
        return constant(b.bits ? a.bits / b.bits : 0);
    case BPF_AND:
        return constant(a.bits & b.bits);
    case BPF_OR:
        return constant(a.bits | b.bits);
    case BPF_XOR:
        return constant(a.bits ^ b.bits);
    case BPF_LSH:
        return constant(a.bits << (b.bits & 31));
    case BPF_RSH:
        return constant(a.bits >> (b.bits & 31));
    default: /* BPF_NEG */
        return constant(-a.bits);
    }
}

static struct value load(const struct search *search, const struct path *path,
                         struct sock_filter instruction)
{
    if (BPF_MODE(instruction.code) == BPF_ABS)
        return search->data[instruction.k / sizeof(uint32_t) % DATA_WORDS];
    if (BPF_MODE(instruction.code) == BPF_MEM)
        return path->memory[instruction.k % BPF_MEMWORDS];
    return constant(BPF_MODE(instruction.code) == BPF_LEN ? sizeof(struct seccomp_data)
                                                          : instruction.k);
}

static bool is_taken(unsigned jump, uint32_t a, uint32_t b)
{
    return jump == BPF_JEQ ? a == b : jump == BPF_JGT ? a > b : jump == BPF_JGE ? a >= b : a & b;
}

/* What must be true of `a` for the jump to be `taken`, or not. */
static struct condition condition_for(unsigned jump, struct value a, uint32_t operand, bool taken)
{
    if (jump == BPF_JSET)
        return (struct condition){a.word, a.bits & operand, 0, .holds = !taken};
    if (jump == BPF_JGE && operand == 0) /* always taken */
        return (struct condition){a.word, 0, 0, .holds = taken};
    return (struct condition){a.word, a.bits, jump == BPF_JGE ? operand - 1 : operand,
                              jump != BPF_JEQ, taken};
}

static void follow(struct search *search, struct path *path);

static void follow_both(struct search *search, const struct path *path, struct sock_filter jump,
                        struct value operand)
{
    if (path->branches == MAX_BRANCHES)
        search->steps_left = -1;
    for (int taken = 0; taken <= 1; taken++) {
        struct condition condition = condition_for(BPF_OP(jump.code), path->a, operand.bits, taken);
        struct path next = *path;
        uint32_t solution;

        condition.earlier = path->conditions;
        next.instruction += taken ? jump.jt : jump.jf;
        next.branches++;
        if (path->a.kind != MASKED_WORD || operand.kind != CONSTANT)
            next.guessed = true;
        else if (solve(search, &condition, condition.word, 0, 0, &solution))
            next.conditions = &condition;
        else
            continue;
        follow(search, &next);
    }
}

static void finish_filter(struct search *search, struct path *path, struct value value)
{
    uint32_t *returned = &path->returned[path->stack];

    if (value.kind != CONSTANT)
        search->steps_left = -1;
    /* Of two filters with the same action, the newer one gives the data, such as the errno. */
    if (!is_stricter(*returned, value.bits))
        *returned = value.bits;
    path->filter++;
    path->instruction = 0;
    path->a = path->x = constant(0);
}

/* The kernel or libseccomp has checked the programs, so each jump lands on an instruction. */
static void follow(struct search *search, struct path *path)
{
    while (--search->steps_left >= 0) {
        if (path->stack == ARRAY_SIZE(search->stacks)) {
            record_outcome(search, path);
            return;
        }
        const struct loaded_filters *stack = search->stacks[path->stack];
        if (path->filter == stack->count) {
            path->stack++;
            path->filter = 0;
            continue;
        }
        struct sock_filter next = stack->items[path->filter].filter[path->instruction++];
        struct value operand = BPF_SRC(next.code) == BPF_X ? path->x : constant(next.k);

        switch (BPF_CLASS(next.code)) {
        case BPF_LD:
            path->a = load(search, path, next);
            break;
        case BPF_LDX:
            path->x = load(search, path, next);
            break;
        case BPF_ST:
        case BPF_STX:
            path->memory[next.k % BPF_MEMWORDS] = next.code == BPF_ST ? path->a : path->x;
            break;
        case BPF_ALU:
            if (BPF_OP(next.code) == BPF_DIV && (operand.kind != CONSTANT || !operand.bits))
                finish_filter(search, path, operand); /* dividing by zero returns zero */
            else
                path->a = compute(BPF_OP(next.code), path->a, operand);
            break;
        case BPF_JMP:
            if (BPF_OP(next.code) == BPF_JA) {
                path->instruction += next.k;
            } else if (path->a.kind == CONSTANT && operand.kind == CONSTANT) {
                path->instruction +=
                    is_taken(BPF_OP(next.code), path->a.bits, operand.bits) ? next.jt : next.jf;
            } else {
                follow_both(search, path, next, operand);
                return;
            }
            break;
        case BPF_RET:
            finish_filter(search, path, BPF_RVAL(next.code) == BPF_A ? path->a : constant(next.k));
            break;
        default:
            if (BPF_MISCOP(next.code) == BPF_TAX)
                path->x = path->a;
            else
                path->a = path->x;
        }
    }
}

static void search_call(struct search *search, const struct filter_call *call,
                        const uint64_t *arguments)
{
    struct path path = {.returned = {SECCOMP_RET_ALLOW, SECCOMP_RET_ALLOW}};

    for (uint32_t word = 0; word < DATA_WORDS; word++)
        search->data[word] = (struct value){MASKED_WORD, UINT32_MAX, word};
    search->data[WORD_AT(nr)] = constant(call->number);
    search->data[WORD_AT(arch)] = constant(call->arch);
    for (size_t i = 0; arguments && i < CALL_ARGUMENTS; i++) { /* every ABI is little-endian */
        search->data[WORD_AT(args) + 2 * i] = constant((uint32_t)arguments[i]);
        search->data[WORD_AT(args) + 2 * i + 1] = constant((uint32_t)(arguments[i] >> 32));
    }
    search->steps_left = MAX_STEPS;
    follow(search, &path);
}

struct call_result loaded_filters_evaluate(const struct loaded_filters *filters,
                                           const struct filter_call *call,
                                           const uint64_t *arguments)
{
    struct search search = {{filters, &(struct loaded_filters){0}}};

    search_call(&search, call, arguments);
    struct call_result result = {CALL_DEPENDS, search.strictest & SECCOMP_RET_ACTION_FULL,
                                 .varies = search.varies || search.steps_left < 0};
    if (search.steps_left >= 0 && search.verdicts == 1U << verdict_of(search.strictest))
        result.verdict = verdict_of(search.strictest);
    if (result.action == SECCOMP_RET_ERRNO) {
        int data = (int)(search.strictest & SECCOMP_RET_DATA);
        result.error_number = data < MAX_ERRNO ? data : MAX_ERRNO;
    }
    return result;
}

bool loaded_filters_exceed(const struct loaded_filters *loaded, const struct loaded_filters *asked,
                           const struct filter_call *call, struct filter_excess *excess)
{
    struct search search = {{loaded, asked}, .excess.call = call};

    if (loaded_filters_evaluate(asked, call, NULL).verdict == CALL_ALLOWED)
        return false;
    search_call(&search, call, NULL);
    *excess = search.excess;
    return search.exceeds || search.steps_left < 0;
}
