#include "suite/workload/lineup.h"

#include <math.h>
#include <string.h>

#define CONTAINER_OVERHEAD_BYTES (4 << 20)

static enum placement placement_named(const char *name)
{
    enum placement placement = 0;

    while (strcmp(placement_names[placement], name) != 0)
        placement++;
    return placement;
}

static void add_lineup(struct lineups *lineups, struct lineup lineup)
{
    double threads = (double)(lineup.count * job_threads(&lineup.job));
    int cpus = lineup.placement == PLACEMENT_ONE_CPU ? 1 : CPU_COUNT(&lineup.job.cpus);

    if (lineup.neighbour_count)
        threads += (double)(lineup.neighbour_count * job_threads(&lineup.neighbour));
    lineup.job.crowding = lineup.neighbour.crowding = fmax(1, threads / cpus);
    *ARRAY_APPEND(lineups->items, lineups->count) = lineup;
}

static void add_crowds(struct lineups *lineups, struct lineup lineup)
{
    const struct workload_options *options = lineup.job.options;

    for (size_t i = 0; i < options->placements.count; i++) {
        lineup.placement = placement_named(options->placements.items[i]);
        for (size_t k = 0; k < options->containers.count; k++) {
            lineup.count = options->containers.items[k];
            lineup.neighbour_count = 0;
            add_lineup(lineups, lineup);
            lineup.neighbour_count = options->neighbours;
            if (options->neighbour)
                add_lineup(lineups, lineup);
        }
    }
}

int lineups_for(const struct run_settings *run, const struct workload_options *options,
                const char *name, struct lineups *lineups, struct error *err)
{
    struct lineup lineup = {0};

    if (job_for(run, options, name, &lineup.job, err) < 0)
        return error_code(err);
    if (options->neighbour && job_for(run, options, options->neighbour, &lineup.neighbour, err) < 0)
        return error_wrap(err, "--neighbour");

    const struct workload *workload = lineup.job.workload;
    const struct strings *modes = workload->modes ? workload->modes(options) : NULL;
    for (size_t i = 0; i < (workload->uses_files ? options->storages.count : 1); i++) {
        lineup.job.storage = workload->uses_files ? options->storages.items[i] : NULL;
        for (size_t k = 0; k < (modes ? modes->count : 1); k++) {
            lineup.job.mode = modes ? modes->items[k] : NULL;
            add_crowds(lineups, lineup);
        }
    }
    return 0;
}

struct needs {
    double memory_bytes, rootfs_bytes, bind_bytes;
};

static void add_needs(struct needs *needs, const struct job *job, size_t count)
{
    struct demand demand = job->workload->demand(job);
    double memory_bytes = demand.memory_bytes, limit = (double)job->options->memory_limit;
    const char *storage = job->storage ? job->storage : "";

    if (strcmp(storage, "tmpfs") == 0)
        memory_bytes += demand.disk_bytes;
    else if (strcmp(storage, "bind") == 0 && job->options->scratch_dir)
        needs->bind_bytes += (double)count * demand.disk_bytes;
    else
        needs->rootfs_bytes += (double)count * demand.disk_bytes;
    if (limit > 0)
        memory_bytes = fmin(memory_bytes, limit);
    needs->memory_bytes += (double)count * (memory_bytes + CONTAINER_OVERHEAD_BYTES);
}

int lineup_check(const struct lineup *lineup, struct error *err)
{
    const char *scratch_dir = lineup->job.options->scratch_dir;
    size_t count = lineup->count + lineup->neighbour_count;
    AUTO_FREE cpu_set_t *sets = xcalloc(count, sizeof(*sets));
    AUTO_FREE char *what =
        xasprintf("%s in %zu container%s%s", lineup->job.name, lineup->count,
                  lineup->count == 1 ? "" : "s", lineup->neighbour_count ? " with neighbours" : "");
    struct needs needs = {0};

    if (lineup_place(lineup, sets, err) < 0)
        return error_wrap(err, "--placement %s", placement_names[lineup->placement]);
    add_needs(&needs, &lineup->job, lineup->count);
    if (lineup->neighbour_count)
        add_needs(&needs, &lineup->neighbour, lineup->neighbour_count);
    if (machine_check_memory(what, needs.memory_bytes, err) < 0 ||
        (needs.rootfs_bytes > 0 &&
         machine_check_disk(what, journal_dir(), needs.rootfs_bytes, err) < 0) ||
        (scratch_dir && machine_check_disk(what, scratch_dir, needs.bind_bytes, err) < 0))
        return error_code(err);
    return machine_reserve_descriptors(count, err);
}

json_object *lineup_params(const struct lineup *lineup)
{
    json_object *params = json_object_new_object();

    json_set_int(params, "containers", (int64_t)lineup->count);
    json_set_text(params, "mode", lineup->job.mode);
    json_set_text(params, "storage", lineup->job.storage);
    if (job_threads(&lineup->job) > 1)
        json_set_int(params, "threads", (int64_t)job_threads(&lineup->job));
    if (lineup->placement != PLACEMENT_SHARED)
        json_set_text(params, "placement", placement_names[lineup->placement]);
    if (lineup->neighbour_count)
        json_set_text(params, "neighbour", lineup->neighbour.name);
    return params;
}
