/* Creates, starts and destroys the containers of a group. */
#include "suite/workload/group.h"

#include <math.h>
#include <string.h>

#include "common/file.h"
#include "host/outer_limit.h"
#include "util/cpus.h"
#include "util/quantity.h"

#define CPU_PERIOD_US 100000
#define TMPFS_SPARE_BYTES (64 << 20)
#define SLOWEST_RUNTIME_FACTOR 30 /* a run times out at this multiple of its estimated time */

int group_spec_place(const struct group_spec *spec, cpu_set_t *sets, struct error *err)
{
    uint64_t width = job_threads(&spec->job);

    if (spec->neighbour_count && job_threads(&spec->neighbour) > width)
        width = job_threads(&spec->neighbour);
    return machine_place(MACHINE_CPU_DIR, &spec->job.cpus, spec->placement,
                         spec->count + spec->neighbour_count, width, sets, err);
}

static bool is_stored_on(const struct job *job, const char *storage)
{
    return job->storage && strcmp(job->storage, storage) == 0;
}

static struct container_spec describe(const struct job *job, const char *bind_source,
                                      struct mount_spec *mount)
{
    const struct workload_options *options = job->options;
    double disk_bytes = job->workload->demand(job).disk_bytes;

    *mount = (struct mount_spec){.destination = SCRATCH};
    if (is_stored_on(job, "bind"))
        mount->source = bind_source;
    else if (disk_bytes > 0)
        mount->size_bytes = (uint64_t)(disk_bytes * 1.25) + TMPFS_SPARE_BYTES;
    return (struct container_spec){
        .cwd = job->storage ? SCRATCH : NULL,
        .limits = {.cpu_quota_us = llround(options->cpu_limit * CPU_PERIOD_US),
                   .cpu_period_us = options->cpu_limit > 0 ? CPU_PERIOD_US : 0,
                   .memory_bytes = (int64_t)options->memory_limit,
                   .memory_and_swap_bytes = (int64_t)options->memory_limit},
        .mounts = mount,
        .mount_count = job->storage && !is_stored_on(job, "rootfs"),
    };
}

static void open_member(struct group_member *member, const struct group_spec *spec,
                        struct target *target)
{
    const struct job *job = member->job;
    AUTO_STRINGS struct strings arguments = {0};
    struct mount_spec mount;
    struct container_spec container = describe(job, spec->scratch_dir, &mount);

    container.limits.cpus = member->cpus;
    job->workload->arguments(job, &arguments);
    if (job->storage) {
        unsigned serial = target->workspace->next_serial++;

        strings_addf(&arguments, "directory=%u", serial);
        if (is_stored_on(job, "bind"))
            member->dir = xasprintf("%s/%u", spec->scratch_dir, serial);
        else if (is_stored_on(job, "rootfs"))
            member->dir = xasprintf("%s" SCRATCH "/%u", target->workspace->rootfs, serial);
    }
    worker_open(&member->worker, target, &container, job->workload->program, &arguments);
}

static int open_members(struct worker_group *group, struct target *target, struct error *err)
{
    const struct group_spec *spec = group->spec;
    size_t count = spec->count + spec->neighbour_count;
    AUTO_FREE cpu_set_t *sets = xcalloc(count, sizeof(*sets));

    if (group_spec_place(spec, sets, err) < 0)
        return error_code(err);
    group->members = xcalloc(count, sizeof(*group->members));
    for (; group->count < count; group->count++) {
        struct group_member *member = &group->members[group->count];

        member->job = group->count < spec->count ? &spec->job : &spec->neighbour;
        if (spec->placement != PLACEMENT_SHARED)
            member->cpus = cpus_format(&sets[group->count]);
        open_member(member, spec, target);
    }
    for (size_t i = 0; i < count; i++) {
        *err = group->members[i].worker.item.failure;
        if (err->code == EOPNOTSUPP)
            return error_code(err);
    }
    return 0;
}

/* --timeout assumes a whole CPU, so it grows when threads share a CPU or are under a quota. */
static uint64_t scaled_timeout_ns(const struct job *job, double timeout_ns)
{
    double limit = job->options->cpu_limit;
    double throttling = limit > 0 ? (double)job_threads(job) / limit : 1;

    return (uint64_t)fmin(timeout_ns * fmax(job->threads_per_cpu, throttling), 1e18);
}

static uint64_t work_timeout_ns(const struct group_spec *spec)
{
    const struct job *job = &spec->job, *neighbour = &spec->neighbour;
    struct demand demand = job->workload->demand(job);
    double run_ns = demand.run_ns;

    if (spec->neighbour_count)
        run_ns = fmax(run_ns, neighbour->workload->demand(neighbour).run_ns);
    return scaled_timeout_ns(job, (double)job->run->timeout_ns + SLOWEST_RUNTIME_FACTOR * run_ns +
                                      demand.sandbox_ns);
}

/*
 * Stores the member's failure, and whether it was an OOM kill. The cgroup must still exist. An OOM
 * kill is a failure even if the command went on, since the victim did not do its part of the work.
 */
static void explain_failure(struct group_member *member)
{
    const struct container *container = member->worker.item.container;
    double limit = (double)member->job->options->memory_limit;

    member->failure = member->worker.item.failure;
    uint64_t kills = container ? usage_counter(container, COUNTER_OOM_KILLS) : 0;
    member->oom_killed = kills != COUNTER_UNKNOWN && kills > 0;
    if (!container || !member->oom_killed)
        return;
    if (!member->failure.code)
        error_format(&member->failure, ENOMEM, "the command went on without one of its processes");

    struct outer_limit outer =
        outer_limit_find(container->layout, container->cgroup, CGROUP_LIMIT_MEMORY);
    if (outer.limit < (limit > 0 ? limit : INFINITY))
        error_prefix(&member->failure, "OOM-killed under %s", outer.text);
    else if (limit > 0)
        error_prefix(&member->failure, "OOM-killed under its limit of %s",
                     format_quantity(limit, "B").text);
    else
        error_prefix(&member->failure, "OOM-killed");
}

int group_run(struct worker_group *group, struct target *target, struct error *err)
{
    const struct job *job = &group->spec->job;

    group->timeout_ns = work_timeout_ns(group->spec);
    group->unresolved = xcalloc(group->metrics->count, sizeof(*group->unresolved));
    if (open_members(group, target, err) < 0)
        return error_code(err);

    AUTO_FREE struct batch_item **items = xcalloc(group->count, sizeof(struct batch_item *));
    struct batch batch = {items, group->count, 2 * (size_t)CPU_COUNT(&job->cpus),
                          scaled_timeout_ns(job, (double)job->run->timeout_ns)};
    for (size_t i = 0; i < group->count; i++)
        items[i] = &group->members[i].worker.item;
    if (batch_start(&batch, err) < 0 || group_work(group, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < group->count; i++)
        explain_failure(&group->members[i]);
    for (size_t i = 0; i < group->count; i++)
        worker_begin_exit(&group->members[i].worker);
    for (size_t i = 0; i < group->count; i++)
        if (worker_await_exit(&group->members[i].worker, batch.timeout_ns, &items[i]->failure) ==
            -ECANCELED)
            return error_set(err, ECANCELED, "interrupted");

    /*
     * Destroy all the containers at once, since any that had to wait their turn would keep the CPUs
     * busy.
     */
    batch.parallel = group->count;
    if (batch_destroy(&batch, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < group->count; i++)
        if (items[i]->failure.code && !group->members[i].failure.code)
            group->destroy_failure = items[i]->failure;
    return 0;
}

static void clear_member(struct group_member *member)
{
    struct error ignored; /* anything left is removed at the end of the run */

    worker_close(&member->worker);
    if (member->dir)
        tree_remove(member->dir, &ignored);
    for (size_t i = 0; i < member->run_count; i++) {
        free(member->runs[i].values);
        json_object_put(member->runs[i].profile);
    }
    free(member->runs);
    free(member->dir);
    free(member->cpus);
}

void group_clear(struct worker_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        clear_member(&group->members[i]);
    for (size_t i = 0; group->unresolved && i < group->metrics->count; i++)
        free(group->unresolved[i]);
    free(group->unresolved);
    free(group->members);
}
