/* Expands the settings into group specs, and checks that each fits on this machine. */
#include "suite/workload/group.h"

#include <math.h>
#include <string.h>

#include "suite/workload/keys.h"

#define CONTAINER_OVERHEAD_BYTES (4 << 20)

static void add_spec(struct group_specs *specs, struct group_spec spec)
{
    double threads = (double)(spec.count * job_threads(&spec.job));
    int cpus = spec.placement == PLACEMENT_ONE_CPU ? 1 : CPU_COUNT(&spec.job.cpus);

    if (spec.neighbour_count)
        threads += (double)(spec.neighbour_count * job_threads(&spec.neighbour));
    spec.job.threads_per_cpu = spec.neighbour.threads_per_cpu = fmax(1, threads / cpus);
    *ARRAY_APPEND(specs->items, specs->count) = spec;
}

static void add_specs(struct group_specs *specs, struct group_spec spec)
{
    const struct workload_options *options = spec.job.options;

    for (size_t i = 0; i < options->placements.count; i++) {
        spec.placement = 0;
        while (strcmp(placement_names[spec.placement], options->placements.items[i]) != 0)
            spec.placement++;
        for (size_t k = 0; k < options->containers.count; k++) {
            spec.count = options->containers.items[k];
            spec.neighbour_count = 0;
            add_spec(specs, spec);
            spec.neighbour_count = options->neighbours;
            if (options->neighbour)
                add_spec(specs, spec);
        }
    }
}

int group_specs_for(const struct run_settings *run, const struct workload_options *options,
                    const char *name, struct group_specs *specs, struct error *err)
{
    struct group_spec spec = {0};

    if (job_for(run, options, name, &spec.job, err) < 0)
        return error_code(err);
    if (options->neighbour && job_for(run, options, options->neighbour, &spec.neighbour, err) < 0)
        return error_wrap(err, "--neighbour");

    const struct workload *workload = spec.job.workload;
    const struct strings *modes = workload->modes ? workload->modes(options) : NULL;
    for (size_t i = 0; i < (workload->uses_files ? options->storages.count : 1); i++) {
        spec.job.storage = workload->uses_files ? options->storages.items[i] : NULL;
        for (size_t k = 0; k < (modes ? modes->count : 1); k++) {
            spec.job.mode = modes ? modes->items[k] : NULL;
            add_specs(specs, spec);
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

int group_spec_check(const struct group_spec *spec, struct error *err)
{
    const char *scratch_dir = spec->job.options->scratch_dir;
    size_t count = spec->count + spec->neighbour_count;
    AUTO_FREE cpu_set_t *sets = xcalloc(count, sizeof(*sets));
    AUTO_FREE char *what =
        xasprintf("%s in %zu container%s%s", spec->job.name, spec->count,
                  spec->count == 1 ? "" : "s", spec->neighbour_count ? " with neighbours" : "");
    struct needs needs = {0};

    if (group_spec_place(spec, sets, err) < 0)
        return error_wrap(err, "--placement %s", placement_names[spec->placement]);
    add_needs(&needs, &spec->job, spec->count);
    if (spec->neighbour_count)
        add_needs(&needs, &spec->neighbour, spec->neighbour_count);
    if (machine_check_memory(what, needs.memory_bytes, err) < 0 ||
        (needs.rootfs_bytes > 0 &&
         machine_check_disk(what, journal_dir(), needs.rootfs_bytes, err) < 0) ||
        (scratch_dir && machine_check_disk(what, scratch_dir, needs.bind_bytes, err) < 0))
        return error_code(err);
    return machine_reserve_descriptors(count, err);
}

json_object *group_spec_params(const struct group_spec *spec)
{
    json_object *params = json_object_new_object();

    json_set_int(params, WORKLOAD_PARAM_CONTAINERS, (int64_t)spec->count);
    json_set_text(params, "mode", spec->job.mode);
    json_set_text(params, "storage", spec->job.storage);
    if (job_threads(&spec->job) > 1)
        json_set_int(params, "threads", (int64_t)job_threads(&spec->job));
    if (spec->placement != PLACEMENT_SHARED)
        json_set_text(params, "placement", placement_names[spec->placement]);
    if (spec->neighbour_count)
        json_set_text(params, WORKLOAD_PARAM_NEIGHBOUR, spec->neighbour.name);
    return params;
}
