#include "trace/profile.h"

#include "common/alloc.h"
#include "trace/label.h"

struct tally {
    size_t cost;
    const void *key; /* a label's `detail` or `counted` */
    uint64_t amount;
};

struct builder {
    struct profile *profile;
    uint64_t begin_ns;
    struct path path;
    struct label *labels;
    size_t *cost_of_step;
    const struct program_image **programs; /* programs[i] is the program of lane i */
    size_t program_count;
};

static uint64_t length_ns(const struct step *step)
{
    return step->end_ns - step->begin_ns;
}

bool cost_key_equal(const struct cost_key *a, const struct cost_key *b)
{
    return a->kind == b->kind && a->category == b->category && a->process == b->process &&
           a->what == b->what && a->cause == b->cause && a->site == b->site && a->lock == b->lock;
}

bool cost_kind_runs(enum cost_kind kind)
{
    return kind == COST_COMPUTE || kind == COST_CALL || kind == COST_FAULT;
}

static size_t find_cost(struct profile *profile, const struct cost_key *key)
{
    for (size_t i = 0; i < profile->cost_count; i++)
        if (cost_key_equal(&profile->costs[i].key, key))
            return i;
    ARRAY_APPEND(profile->costs, profile->cost_count)->key = *key;
    return profile->cost_count - 1;
}

static int by_key(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    uintptr_t first = (uintptr_t)a->key, second = (uintptr_t)b->key;

    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return (first > second) - (first < second);
}

/* Adds each step to its cost and category. */
static void sum_costs(const struct builder *builder)
{
    struct profile *profile = builder->profile;

    for (size_t i = 0; i < builder->path.count; i++) {
        const struct cost_key *key = &builder->labels[i].key;
        size_t cost = builder->cost_of_step[i] = find_cost(profile, key);

        profile->costs[cost].total_ns += length_ns(&builder->path.steps[i]);
        profile->category_ns[key->category] += length_ns(&builder->path.steps[i]);
    }
}

static void find_largest_details(const struct builder *builder)
{
    size_t count = builder->path.count;
    AUTO_FREE struct tally *tallies = xcalloc(count + 1, sizeof(*tallies));

    for (size_t i = 0; i < count; i++)
        tallies[i] = (struct tally){builder->cost_of_step[i], builder->labels[i].detail,
                                    length_ns(&builder->path.steps[i])};
    qsort(tallies, count, sizeof(*tallies), by_key);
    for (size_t i = 0; i < count; i++) {
        struct cost *cost = &builder->profile->costs[tallies[i].cost];

        if (i > 0 && by_key(&tallies[i - 1], &tallies[i]) == 0)
            tallies[i].amount += tallies[i - 1].amount;
        if (tallies[i].key && tallies[i].amount > cost->detail_ns) {
            cost->detail = tallies[i].key;
            cost->detail_ns = tallies[i].amount;
        }
    }
}

/* The path may enter one call or wait several times, and that still counts once. */
static void count_occurrences(const struct builder *builder)
{
    size_t count = builder->path.count;
    AUTO_FREE struct tally *tallies = xcalloc(count + 1, sizeof(*tallies));

    for (size_t i = 0; i < count; i++)
        tallies[i] = (struct tally){builder->cost_of_step[i], builder->labels[i].counted,
                                    builder->labels[i].bytes};
    qsort(tallies, count, sizeof(*tallies), by_key);
    for (size_t i = 0; i < count; i++) {
        struct cost *cost = &builder->profile->costs[tallies[i].cost];

        if (!tallies[i].key || (i > 0 && by_key(&tallies[i - 1], &tallies[i]) == 0))
            continue;
        cost->count++;
        cost->bytes += tallies[i].amount;
    }
}

/* Gives each wait its stack, and keeps the samples that were taken during the other steps. */
static void add_stacks(const struct builder *builder, const struct symbol_sources *sources,
                       struct names *names)
{
    struct profile *profile = builder->profile;

    for (size_t i = 0; i < builder->path.count; i++) {
        const struct step *step = &builder->path.steps[i];
        const struct span *span = step->span;
        size_t cost = builder->cost_of_step[i];

        if (!span || profile->costs[cost].key.kind == COST_UNEXPLAINED)
            continue;
        if (span->state != SPAN_RUNNING) {
            *ARRAY_APPEND(profile->stacks, profile->stack_count) =
                (struct cost_stack){cost, length_ns(step), stack_of_wait(sources, names, span)};
            continue;
        }

        const struct timed_stacks *samples = &span->thread->samples;
        for (const struct timed_stack *sample = timed_stacks_from(samples, step->begin_ns);
             sample && sample < samples->items + samples->count && sample->time_ns < step->end_ns;
             sample++)
            *ARRAY_APPEND(profile->stacks, profile->stack_count) =
                (struct cost_stack){cost, 1, stack_of_sample(sources, names, span, sample)};
    }
}

/* Converts `time_ns` to an offset from the start of the phase, clamped to the phase. */
static uint64_t phase_offset(const struct builder *builder, uint64_t time_ns)
{
    uint64_t offset_ns = time_ns > builder->begin_ns ? time_ns - builder->begin_ns : 0;

    return offset_ns < builder->profile->wall_ns ? offset_ns : builder->profile->wall_ns;
}

static size_t find_lane(struct builder *builder, const struct program_image *program)
{
    struct profile *profile = builder->profile;

    for (size_t i = 0; i < builder->program_count; i++)
        if (builder->programs[i] == program)
            return i;
    *ARRAY_APPEND(builder->programs, builder->program_count) = program;
    *ARRAY_APPEND(profile->lanes, profile->lane_count) = (struct lane){
        program && program->name ? program->name : "unknown", program ? program->pid : 0,
        program ? phase_offset(builder, program->first_ns) : 0,
        program ? phase_offset(builder, program->last_ns) : 0};
    return builder->program_count - 1;
}

static const struct program_image *program_of(const struct step *step)
{
    return step->span ? span_program(step->span) : NULL;
}

/*
 * Adds a lane for every program that began during the phase and descends from rtprobe, and then for
 * any other program on the critical path.
 */
static void add_lanes(struct builder *builder, const struct timeline *timeline, unsigned container)
{
    for (size_t i = 0; i < timeline->program_count; i++) {
        const struct program_image *program = timeline->programs[i];

        if (program->root_spawn_ns && program->container == container &&
            program->first_ns >= builder->begin_ns &&
            program->first_ns < builder->begin_ns + builder->profile->wall_ns)
            find_lane(builder, program);
    }
    for (size_t i = 0; i < builder->path.count; i++) {
        const struct step *step = &builder->path.steps[i];
        size_t index = find_lane(builder, program_of(step));
        struct lane *lane = &builder->profile->lanes[index];

        lane->path_ns += length_ns(step);
        if (lane->begin_ns > phase_offset(builder, step->begin_ns))
            lane->begin_ns = phase_offset(builder, step->begin_ns);
        if (lane->end_ns < phase_offset(builder, step->end_ns))
            lane->end_ns = phase_offset(builder, step->end_ns);
    }
}

/*
 * Merges the steps from `first` up to but excluding `end` into one slice. The slice takes the
 * category with the most time in those steps, and the label of that category's longest step.
 */
static void add_slice(struct builder *builder, size_t first, size_t end)
{
    const struct step *steps = builder->path.steps;
    uint64_t category_ns[CATEGORY_COUNT] = {0};
    size_t best = first;

    for (size_t i = first; i < end; i++)
        category_ns[builder->labels[i].key.category] += length_ns(&steps[i]);
    for (size_t i = first; i < end; i++) {
        uint64_t this_ns = category_ns[builder->labels[i].key.category];
        uint64_t best_ns = category_ns[builder->labels[best].key.category];

        if (this_ns > best_ns ||
            (this_ns == best_ns && length_ns(&steps[i]) > length_ns(&steps[best])))
            best = i;
    }

    struct profile *profile = builder->profile;
    const struct label *label = &builder->labels[best];
    struct slice slice = {phase_offset(builder, steps[first].begin_ns),
                          phase_offset(builder, steps[end - 1].end_ns),
                          find_lane(builder, program_of(&steps[best])),
                          label->key.category,
                          label->key.what,
                          label->key.kind == COST_COMPUTE ? NULL : label->detail};
    struct slice *last = profile->slice_count ? &profile->slices[profile->slice_count - 1] : NULL;

    if (last && last->lane == slice.lane && last->category == slice.category &&
        last->what == slice.what && last->detail == slice.detail)
        last->end_ns = slice.end_ns;
    else
        *ARRAY_APPEND(profile->slices, profile->slice_count) = slice;
}

static void add_slices(struct builder *builder, uint64_t grain_ns)
{
    const struct step *steps = builder->path.steps;

    for (size_t first = 0, end; first < builder->path.count; first = end) {
        for (end = first + 1; end < builder->path.count; end++)
            if (steps[end].begin_ns - steps[first].begin_ns >= grain_ns ||
                length_ns(&steps[end]) >= grain_ns ||
                program_of(&steps[end]) != program_of(&steps[first]))
                break;
        add_slice(builder, first, end);
    }
}

void profile_make(struct profile *profile, const struct timeline *timeline,
                  const struct phase_bounds *phase, const struct symbol_sources *sources,
                  uint64_t resolution)
{
    struct builder builder = {profile, phase->begin_ns, path_find(timeline, phase)};

    *profile = (struct profile){.wall_ns = phase->end_ns - phase->begin_ns};
    builder.labels = labels_for(&builder.path, timeline->names);
    builder.cost_of_step = xcalloc(builder.path.count + 1, sizeof(*builder.cost_of_step));
    sum_costs(&builder);
    find_largest_details(&builder);
    count_occurrences(&builder);
    if (sources)
        add_stacks(&builder, sources, timeline->names);
    add_lanes(&builder, timeline, phase->container);
    add_slices(&builder, profile->wall_ns / resolution);
    free(builder.path.steps);
    free(builder.labels);
    free(builder.cost_of_step);
    free(builder.programs);
}

void profile_clear(struct profile *profile)
{
    for (size_t i = 0; i < profile->stack_count; i++)
        free(profile->stacks[i].stack.frames);
    free(profile->stacks);
    free(profile->costs);
    free(profile->lanes);
    free(profile->slices);
    *profile = (struct profile){0};
}
