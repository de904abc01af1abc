#include "suite/explain/shares.h"

#include "symbols/symbol_name.h"
#include "symbols/unwind.h"

/* A function is named for a cost if it has this much of the cost's time. */
#define MAJORITY 0.5
/* No function is named on the evidence of fewer samples than this. */
#define LEAST_SAMPLES 4

/* One cost over all rounds. */
struct pooled_cost {
    const struct cost_key *key;
    double total_ns, weight;
};

struct pool {
    struct pooled_cost *costs;
    size_t count;
};

static struct pooled_cost *pooled(struct pool *pool, const struct cost *cost)
{
    for (size_t i = 0; i < pool->count; i++)
        if (cost_key_equal(pool->costs[i].key, &cost->key))
            return &pool->costs[i];

    struct pooled_cost *added = ARRAY_APPEND(pool->costs, pool->count);
    added->key = &cost->key;
    return added;
}

static void add_to_pool(struct pool *pool, const struct profile *profile)
{
    for (size_t i = 0; i < profile->cost_count; i++)
        pooled(pool, &profile->costs[i])->total_ns += (double)profile->costs[i].total_ns;
    for (size_t i = 0; i < profile->stack_count; i++)
        pooled(pool, &profile->costs[profile->stacks[i].cost])->weight +=
            (double)profile->stacks[i].weight;
}

void shares_add(struct shares *shares, const struct share *share)
{
    *ARRAY_APPEND(shares->items, shares->count) = *share;
}

void shares_add_phase(struct shares *shares, const struct traced_target *traced, unsigned phase)
{
    static const struct stack unknown;
    const struct traced_phase *rounds = &traced->phases[phase];
    double count = (double)rounds->count;
    struct pool pool = {0};

    for (size_t i = 0; i < rounds->count; i++)
        add_to_pool(&pool, &rounds->rounds[i].profile);
    for (size_t i = 0; i < rounds->count; i++) {
        const struct traced_round *round = &rounds->rounds[i];
        const struct profile *profile = &round->profile;

        for (size_t j = 0; j < profile->cost_count; j++)
            if (pooled(&pool, &profile->costs[j])->weight == 0)
                shares_add(shares, &(struct share){phase, round, &profile->costs[j], &unknown,
                                                   (double)profile->costs[j].total_ns / count});
        for (size_t j = 0; j < profile->stack_count; j++) {
            const struct cost_stack *stack = &profile->stacks[j];
            const struct cost *cost = &profile->costs[stack->cost];
            const struct pooled_cost *whole = pooled(&pool, cost);
            double ns = whole->total_ns * (double)stack->weight / whole->weight / count;

            shares_add(shares, &(struct share){phase, round, cost, &stack->stack, ns});
        }
    }
    free(pool.costs);
}

double shares_total_ns(const struct shares *shares)
{
    double total_ns = 0;

    for (size_t i = 0; i < shares->count; i++)
        total_ns += shares->items[i].ns;
    return total_ns;
}

void shares_clear(struct shares *shares)
{
    free(shares->items);
    *shares = (struct shares){0};
}

static const char *frame_at(const struct share *share, size_t depth)
{
    return depth ? share->stack->frames[depth - 1] : NULL;
}

void shares_choose_functions(const struct shares *shares, double least_share,
                             struct tally *functions)
{
    /* For each share of computing, the depth of the frame that has its time so far. */
    AUTO_FREE size_t *depths = xcalloc(shares->count + 1, sizeof(*depths));
    AUTO_TALLY struct tally times = {0};
    AUTO_TALLY struct tally samples = {0};
    double least_ns = 0;

    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = &shares->items[i];

        if (share->cost->key.kind != COST_COMPUTE)
            continue;
        depths[i] = share->stack->billed_count;
        tally_add(&times, frame_at(share, depths[i]), share->ns);
        tally_add(&samples, frame_at(share, depths[i]), 1);
        least_ns += least_share * share->ns;
    }
    for (size_t depth = UNWIND_MAX_FRAMES; depth > 0; depth--) {
        for (size_t i = 0; i < shares->count; i++) {
            const struct share *share = &shares->items[i];
            const char *function = depths[i] == depth ? frame_at(share, depth) : NULL;

            if (!function || (tally_get(&times, function) >= least_ns &&
                              tally_get(&samples, function) >= LEAST_SAMPLES))
                continue;
            tally_add(&times, function, -share->ns);
            tally_add(&samples, function, -1);
            tally_add(&times, frame_at(share, --depths[i]), share->ns);
            tally_add(&samples, frame_at(share, depths[i]), 1);
        }
    }
    for (size_t i = 0; i < shares->count; i++)
        if (depths[i])
            tally_add(functions, frame_at(&shares->items[i], depths[i]), 1);
}

const char *share_function(const struct share *share, const struct tally *functions)
{
    if (share->cost->key.kind != COST_COMPUTE)
        return NULL;
    for (size_t depth = share->stack->billed_count; depth > 0; depth--)
        if (tally_get(functions, frame_at(share, depth)) > 0)
            return frame_at(share, depth);
    return NULL;
}

/* The function that `caller` was calling, or NULL if `caller` itself was running. */
static const char *callee_of(const struct stack *stack, const char *caller)
{
    for (size_t i = stack->user_count; i-- > 0;)
        if (stack->frames[i] == caller)
            return i + 1 < stack->user_count ? stack->frames[i + 1] : NULL;
    return NULL;
}

static void find_largest_callee(const struct shares *shares, struct cost *cost)
{
    AUTO_TALLY struct tally callees = {0};
    AUTO_TALLY struct tally samples = {0};

    for (size_t i = 0; i < shares->count; i++) {
        const char *callee = callee_of(shares->items[i].stack, cost->function);

        tally_add(&callees, callee, shares->items[i].ns);
        tally_add(&samples, callee, 1);
    }

    /* An offset inside a stripped library would add nothing to the name of its entry. */
    struct tally_entry largest = tally_largest(&callees);
    bool is_sure = tally_get(&samples, largest.key) >= LEAST_SAMPLES;
    cost->detail = largest.key && is_sure && !symbol_is_offset(largest.key) ? largest.key : NULL;
    cost->detail_ns = (uint64_t)((double)cost->total_ns * largest.sum / shares_total_ns(shares));
}

enum frames {
    FRAMES_KERNEL,
    FRAMES_USER, /* up to the billed function */
    FRAMES_OWN,  /* the same, but none of a stack that is all standard library */
};

/* Returns the innermost of the frames that most of the time has in common, or NULL. */
static const char *deepest_common_frame(const struct shares *shares, enum frames frames,
                                        size_t least_count)
{
    AUTO_TALLY struct tally times = {0};
    AUTO_TALLY struct tally counts = {0};
    AUTO_TALLY struct tally distances = {0};
    double least_ns = MAJORITY * shares_total_ns(shares), nearest = 0;
    const char *found = NULL;

    for (size_t i = 0; i < shares->count; i++) {
        const struct stack *stack = shares->items[i].stack;
        size_t begin = frames == FRAMES_KERNEL ? stack->user_count : 0;
        size_t end = frames == FRAMES_KERNEL ? stack->count : stack->billed_count;
        AUTO_TALLY struct tally seen = {0};

        if (frames == FRAMES_OWN && stack->billed && stack->billed->is_standard)
            continue;
        for (size_t j = end; j-- > begin;) {
            if (tally_get(&seen, stack->frames[j]) > 0)
                continue;
            tally_add(&seen, stack->frames[j], 1);
            tally_add(&times, stack->frames[j], shares->items[i].ns);
            tally_add(&counts, stack->frames[j], 1);
            tally_add(&distances, stack->frames[j], (double)(end - j));
        }
    }
    for (size_t i = 0; i < times.count; i++) {
        double count = counts.entries[i].sum, distance = distances.entries[i].sum / count;

        if (times.entries[i].sum > least_ns && count >= (double)least_count &&
            (!found || distance < nearest)) {
            found = times.entries[i].key;
            nearest = distance;
        }
    }
    return found;
}

void shares_describe(const struct shares *shares, struct cost *cost)
{
    enum cost_kind kind = cost->key.kind;

    if (kind == COST_COMPUTE) {
        if (cost->function)
            find_largest_callee(shares, cost);
    } else if (cost_kind_runs(kind)) {
        cost->function = deepest_common_frame(shares, FRAMES_USER, LEAST_SAMPLES);
        cost->kernel_function =
            kind == COST_CALL ? deepest_common_frame(shares, FRAMES_KERNEL, LEAST_SAMPLES) : NULL;
    } else if (kind != COST_CPU_WAIT && kind != COST_OTHER_WORK && kind != COST_THROTTLED) {
        /* A thread can lose its CPU anywhere, so only for other waits does the function matter. */
        cost->function = deepest_common_frame(shares, FRAMES_OWN, 1);
    }
}
