#include "suite/explain/load.h"

#include "common/cgroup_members.h"
#include "driver/payload.h"
#include "suite/batch.h"
#include "trace/concurrent.h"
#include "util/quantity.h"
#include "util/stop.h"

#define ALIVE_STARTED_AT_ONCE 4
/* The kernel frees a container's namespaces and cgroups later, which must not slow the next trial.
 */
#define SETTLE_NS_FOR_EACH_CONTAINER (3 * NS_PER_MS)

struct group {
    struct batch_item *items;
    struct batch batch;
};

static void group_clear(struct group *group)
{
    for (size_t i = 0; i < group->batch.count; i++)
        container_free(group->items[i].container);
    free(group->batch.items);
    free(group->items);
}
#define AUTO_GROUP __attribute__((cleanup(group_clear)))

static int group_prepare(struct group *group, const struct fixture *fixture, size_t count,
                         size_t parallel, struct error *err)
{
    struct container_spec spec = {.argv = payload_hold};

    own_program_select(fixture->program, &spec);
    group->items = xcalloc(count + 1, sizeof(*group->items));
    group->batch = (struct batch){xcalloc(count + 1, sizeof(struct batch_item *)), count, parallel,
                                  fixture->target->settings.timeout_ns,
                                  own_program_is_payload(fixture->program)};
    for (size_t i = 0; i < count; i++) {
        group->batch.items[i] = &group->items[i];
        if (stop_requested())
            return error_set(err, ECANCELED, "interrupted");
        if (container_new(fixture->target, &spec, &group->items[i].container, err) < 0)
            return error_code(err);
    }
    return 0;
}

/* One failed container fails the trial, since the load would no longer be the one asked for. */
static int group_run(const struct group *group, int (*run)(const struct batch *, struct error *),
                     struct error *err)
{
    if (group->batch.count && run(&group->batch, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < group->batch.count; i++)
        if (group->items[i].failure.code) {
            *err = group->items[i].failure;
            return error_code(err);
        }
    return 0;
}

static struct phase_bounds bounds_of(const struct group *group, size_t index, enum op op)
{
    const struct op_times *times = &group->items[index].times[op];

    return (struct phase_bounds){times->begin_ns, times->end_ns, .container = (unsigned)index + 1};
}

static void record_group(struct tracing *tracing, struct trial *trial, struct timeline *timeline,
                         const struct group *group, unsigned ops)
{
    unsigned timed = ~trial->arm->target->idle_ops;

    for (size_t i = 0; i < group->batch.count; i++)
        for (enum op op = 0; op < OP_COUNT; op++) {
            struct phase_bounds bounds = bounds_of(group, i, op);

            if (bounds.begin_ns && timed & OP_BIT(op))
                concurrent_mark_programs(timeline, &bounds);
        }
    for (size_t i = 0; i < group->batch.count; i++)
        for (enum op op = 0; op < OP_COUNT; op++) {
            struct phase_bounds bounds = bounds_of(group, i, op);

            if (!bounds.begin_ns || !(ops & OP_BIT(op)))
                continue;
            concurrent_find_end(timeline, &bounds);
            tracing_record(tracing, trial, timeline, op, bounds);
        }
}

static int run_lifecycles(const struct group *group, struct fixture *fixture, struct error *err)
{
    if (group_run(group, batch_start, err) < 0)
        return error_code(err);
    fixture_check_quota(fixture, group->items[0].container);
    return group_run(group, batch_destroy, err);
}

static void mark_alive(struct timeline *timeline, const struct group *alive)
{
    AUTO_PIDS struct pids pids = {0};

    for (size_t i = 0; i < alive->batch.count; i++) {
        const struct container *container = alive->items[i].container;

        pids_add(&pids, container->pid);
        if (container->cgroup)
            cgroup_list_pids(container->layout, "memory", container->cgroup, &pids);
    }
    concurrent_mark_bystanders(timeline, &pids);
}

static int trace_group(struct tracing *tracing, struct trial *trial, const struct group *alive,
                       unsigned ops, uint64_t gap_ns, struct error *err)
{
    struct fixture *fixture = trial->arm->data;
    AUTO_GROUP struct group group = {0};
    struct timeline timeline;

    if (group_prepare(&group, fixture, fixture->load.parallel, fixture->load.parallel, err) < 0)
        return error_code(err);
    /* The random part is there for the same reason as in suite/scenario.c. */
    if (gap_ns &&
        sleep_for(gap_ns + random_below(&trial_session(trial)->schedule.random, gap_ns / 10)) < 0)
        return error_set(err, ECANCELED, "interrupted");
    if (capture_begin(tracing->capture, err) < 0)
        return error_code(err);

    int r = tracing_end(tracing, trial, run_lifecycles(&group, fixture, err), &timeline, err);
    if (r <= 0)
        return r;
    mark_alive(&timeline, alive);
    record_group(tracing, trial, &timeline, &group, ops);
    timeline_clear(&timeline);
    return 0;
}

static int trace_beside_alive(struct tracing *tracing, struct trial *trial, unsigned ops,
                              uint64_t gap_ns, struct error *err)
{
    const struct fixture *fixture = trial->arm->data;
    AUTO_GROUP struct group alive = {0};
    unsigned attempts = 0;
    int r;

    if (group_prepare(&alive, fixture, fixture->load.alive, ALIVE_STARTED_AT_ONCE, err) < 0 ||
        group_run(&alive, batch_start, err) < 0)
        return error_code(err);
    do
        r = trace_group(tracing, trial, &alive, ops, gap_ns, err);
    while (tracing_should_repeat(tracing, r, ++attempts));
    return r < 0 ? r : group_run(&alive, batch_destroy, err);
}

int load_measure(struct tracing *tracing, struct trial *trial, unsigned ops, uint64_t gap_ns,
                 struct error *err)
{
    const struct load_level *load = &((const struct fixture *)trial->arm->data)->load;

    if (trace_beside_alive(tracing, trial, ops, gap_ns, err) < 0)
        return error_code(err);
    if (gap_ns && sleep_for((load->parallel + load->alive - 1) * SETTLE_NS_FOR_EACH_CONTAINER) < 0)
        return error_set(err, ECANCELED, "interrupted");
    return 0;
}
