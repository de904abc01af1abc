#include "trace/profile.h"

#include "common/alloc.h"
#include "trace/label.h"

struct tally {
    size_t cost;
    const char *subject;
    uint64_t total_ns;
};

struct making {
    struct profile *profile;
    uint64_t begin_ns;
    struct path path;
    struct label *labels;
    const struct program_image **programs; /* of each lane */
    size_t program_count;
};

static uint64_t length_ns(const struct step *step)
{
    return step->end_ns - step->begin_ns;
}

bool cost_key_equal(const struct cost_key *a, const struct cost_key *b)
{
    return a->kind == b->kind && a->category == b->category && a->process == b->process &&
           a->what == b->what && a->cause == b->cause && a->site == b->site;
}

static size_t find_cost(struct profile *profile, const struct cost_key *key)
{
    for (size_t i = 0; i < profile->cost_count; i++)
        if (cost_key_equal(&profile->costs[i].key, key))
            return i;
    ARRAY_APPEND(profile->costs, profile->cost_count)->key = *key;
    return profile->cost_count - 1;
}

static int by_subject(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    uintptr_t first = (uintptr_t)a->subject, second = (uintptr_t)b->subject;

    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return (first > second) - (first < second);
}

static void sum_costs(const struct making *making)
{
    struct profile *profile = making->profile;
    size_t count = making->path.count;
    AUTO_FREE struct tally *tallies = xcalloc(count + 1, sizeof(*tallies));

    for (size_t i = 0; i < count; i++) {
        const struct label *label = &making->labels[i];

        tallies[i] = (struct tally){find_cost(profile, &label->key), label->subject,
                                    length_ns(&making->path.steps[i])};
        struct cost *cost = &profile->costs[tallies[i].cost];
        cost->total_ns += tallies[i].total_ns;
        cost->count += label->counts;
        cost->bytes += label->bytes;
        profile->category_ns[label->key.category] += tallies[i].total_ns;
    }

    qsort(tallies, count, sizeof(*tallies), by_subject);
    for (size_t i = 0; i < count; i++) {
        struct cost *cost = &profile->costs[tallies[i].cost];

        if (i > 0 && by_subject(&tallies[i - 1], &tallies[i]) == 0)
            tallies[i].total_ns += tallies[i - 1].total_ns;
        if (tallies[i].subject && tallies[i].total_ns > cost->subject_ns) {
            cost->subject = tallies[i].subject;
            cost->subject_ns = tallies[i].total_ns;
        }
    }
}

/* `time_ns`, counted from the start of the phase and kept within it. */
static uint64_t within(const struct making *making, uint64_t time_ns)
{
    uint64_t offset_ns = time_ns > making->begin_ns ? time_ns - making->begin_ns : 0;

    return offset_ns < making->profile->wall_ns ? offset_ns : making->profile->wall_ns;
}

static size_t find_lane(struct making *making, const struct program_image *program)
{
    struct profile *profile = making->profile;

    for (size_t i = 0; i < making->program_count; i++)
        if (making->programs[i] == program)
            return i;
    *ARRAY_APPEND(making->programs, making->program_count) = program;
    *ARRAY_APPEND(profile->lanes, profile->lane_count) =
        (struct lane){program && program->name ? program->name : "unknown",
                      program ? program->pid : 0, program ? within(making, program->first_ns) : 0,
                      program ? within(making, program->last_ns) : 0};
    return making->program_count - 1;
}

static const struct program_image *program_of(const struct step *step)
{
    return step->span ? span_program(step->span) : NULL;
}

/* The processes that the phase started, on the path or not, and then the others on the path. */
static void add_lanes(struct making *making, const struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->program_count; i++) {
        const struct program_image *program = timeline->programs[i];

        if (program->lineage_ns && program->first_ns >= making->begin_ns &&
            program->first_ns < making->begin_ns + making->profile->wall_ns)
            find_lane(making, program);
    }
    for (size_t i = 0; i < making->path.count; i++) {
        const struct step *step = &making->path.steps[i];
        size_t index = find_lane(making, program_of(step));
        struct lane *lane = &making->profile->lanes[index];

        lane->path_ns += length_ns(step);
        if (lane->begin_ns > within(making, step->begin_ns))
            lane->begin_ns = within(making, step->begin_ns);
        if (lane->end_ns < within(making, step->end_ns))
            lane->end_ns = within(making, step->end_ns);
    }
}

/* Draws steps `first` to `end` as the longest one of the category that took most of them. */
static void add_slice(struct making *making, size_t first, size_t end)
{
    const struct step *steps = making->path.steps;
    uint64_t category_ns[CATEGORY_COUNT] = {0};
    size_t best = first;

    for (size_t i = first; i < end; i++)
        category_ns[making->labels[i].key.category] += length_ns(&steps[i]);
    for (size_t i = first; i < end; i++) {
        uint64_t this_ns = category_ns[making->labels[i].key.category];
        uint64_t best_ns = category_ns[making->labels[best].key.category];

        if (this_ns > best_ns ||
            (this_ns == best_ns && length_ns(&steps[i]) > length_ns(&steps[best])))
            best = i;
    }

    struct profile *profile = making->profile;
    const struct label *label = &making->labels[best];
    struct slice slice = {within(making, steps[first].begin_ns),
                          within(making, steps[end - 1].end_ns),
                          find_lane(making, program_of(&steps[best])),
                          label->key.category,
                          label->key.what,
                          label->key.kind == COST_COMPUTE ? NULL : label->subject};
    struct slice *last = profile->slice_count ? &profile->slices[profile->slice_count - 1] : NULL;

    if (last && last->lane == slice.lane && last->category == slice.category &&
        last->what == slice.what && last->subject == slice.subject)
        last->end_ns = slice.end_ns;
    else
        *ARRAY_APPEND(profile->slices, profile->slice_count) = slice;
}

static void add_slices(struct making *making, uint64_t grain_ns)
{
    const struct step *steps = making->path.steps;

    for (size_t first = 0, end; first < making->path.count; first = end) {
        for (end = first + 1; end < making->path.count; end++)
            if (steps[end].begin_ns - steps[first].begin_ns >= grain_ns ||
                length_ns(&steps[end]) >= grain_ns ||
                program_of(&steps[end]) != program_of(&steps[first]))
                break;
        add_slice(making, first, end);
    }
}

void profile_make(struct profile *profile, const struct timeline *timeline, uint64_t begin_ns,
                  uint64_t end_ns, uint64_t resolution)
{
    struct making making = {profile, begin_ns, path_find(timeline, begin_ns, end_ns)};

    *profile = (struct profile){.wall_ns = end_ns - begin_ns};
    making.labels = labels_for(&making.path, timeline->names);
    sum_costs(&making);
    add_lanes(&making, timeline);
    add_slices(&making, profile->wall_ns / resolution);
    free(making.path.steps);
    free(making.labels);
    free(making.programs);
}

void profile_clear(struct profile *profile)
{
    free(profile->costs);
    free(profile->lanes);
    free(profile->slices);
    *profile = (struct profile){0};
}
