#include "driver/readback.h"

#include <string.h>

#include "common/cgroup_process.h"
#include "common/process.h"
#include "driver/container.h"
#include "host/outer_limit.h"
#include "plan/config_edit.h"
#include "util/cpus.h"

/* systemd rounds a CPU quota up to a whole percent, and the kernel a memory limit to pages. */
#define LIMIT_TOLERANCE 1.05
#define CPU_ROUNDING 0.01
#define DEFAULT_PERIOD_US 100000
#define LONGEST_EXIT_MS 500

static int check_cpus(const struct container *container, const cpu_set_t *reported,
                      struct error *err)
{
    const char *asked = container->spec.limits.cpus;
    cpu_set_t wanted, actual;

    /* A guest kernel has its own CPU numbers, so use the sandbox's host process instead. */
    if (reported && !container->guest_kernel)
        actual = *reported;
    else if (!container->pid || sched_getaffinity(container->pid, sizeof(actual), &actual) < 0)
        return 0;
    container_note_cpus(container, &actual);
    if (!asked)
        return 0;
    if (cpus_parse(asked, &wanted, err) < 0)
        return error_code(err);
    if (CPU_EQUAL(&wanted, &actual))
        return 0;
    if (container->may_run_unpinned) {
        target_note_affinity_reset(container->target);
        return 0;
    }

    AUTO_FREE char *list = cpus_format(&actual);
    return error_set(err, EIO, "the container was to be pinned to CPUs %s, but runs on %s", asked,
                     list);
}

static void list_missing_limits(const struct container *container, struct strings *missing)
{
    const struct limits *limits = &container->spec.limits;
    double period_us =
        limits->cpu_period_us > 0 ? (double)limits->cpu_period_us : DEFAULT_PERIOD_US;
    const double asked[] = {[CGROUP_LIMIT_MEMORY] = (double)limits->memory_bytes,
                            [CGROUP_LIMIT_CPU] = (double)limits->cpu_quota_us / period_us,
                            [CGROUP_LIMIT_PIDS] = (double)limits->pids};

    for (enum cgroup_limit kind = 0; container->cgroup && kind < ARRAY_SIZE(asked); kind++)
        if (asked[kind] > 0 && own_limit_read(container->layout, container->cgroup, kind) >
                                   asked[kind] * LIMIT_TOLERANCE + CPU_ROUNDING)
            strings_addf(missing, "%s limit", cgroup_limit_controller(kind));
}

/* Only for our own config.json: an engine or a user's bundle may rightly leave these out. */
static void list_missing_isolation(const struct container *container, struct strings *missing)
{
    static const struct {
        const char *name; /* as in /proc/PID/ns */
        enum feature feature;
    } kinds[] = {{"pid", FEATURE_NS_PID},
                 {"net", FEATURE_NS_NET},
                 {"ipc", FEATURE_NS_IPC},
                 {"uts", FEATURE_NS_UTS},
                 {"cgroup", FEATURE_NS_CGROUP}};
    const struct container_spec *spec = &container->spec;

    if (!target_can(container->target, CAN_BUNDLE) || container->guest_kernel || spec->bundle)
        return;
    if (!(spec->without & FEATURE_SECCOMP) && !config_edits_touch(spec->edits, "linux.seccomp") &&
        counter_of_process(container->pid, "status", "Seccomp:") == 0)
        strings_add(missing, "seccomp filter");
    if (config_edits_touch(spec->edits, "linux.namespaces"))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (!(spec->without & kinds[i].feature) &&
            process_shares_namespace(container->pid, kinds[i].name))
            strings_addf(missing, "%s namespace", kinds[i].name);
    if (spec->user_namespace && process_shares_namespace(container->pid, "user"))
        strings_add(missing, "user namespace");
}

static void note_lacked(const struct target *target, const char *what)
{
    json_object *lacked = json_ensure_array(target->info, TARGET_LACKED);

    json_array_foreach (lacked, known)
        if (strcmp(json_object_get_string(known), what) == 0)
            return;
    json_push(lacked, json_object_new_string(what));
}

static bool has_left_its_cgroups(const struct container *container)
{
    const struct cgroup_bill *bill = &container->bill;
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    struct error ignored;

    return bill->ours && process_cgroups_read(container->pid, &cgroups, &ignored) == 0 &&
           !process_cgroups_counted_in(&cgroups, container->layout, bill->ours) &&
           !(bill->outside &&
             process_cgroups_counted_in(&cgroups, container->layout, bill->outside));
}

void readback_check_cgroups(struct container *container)
{
    if (!container->pid || container->bill.unknown_why || !has_left_its_cgroups(container))
        return;
    /* On cgroup v1, a process that is exiting seems to be in the root cgroup. */
    if (!container_has_exited(container) && !process_exited(container->pidfd, LONGEST_EXIT_MS))
        container->bill.unknown_why = "the container moved to another cgroup after it was created";
}

int readback_check(struct container *container, const cpu_set_t *cpus, struct error *err)
{
    AUTO_STRINGS struct strings missing = {0};

    if (check_cpus(container, cpus, err) < 0)
        return error_code(err);
    if (!container->pid)
        return 0;

    readback_check_cgroups(container);
    list_missing_isolation(container, &missing);
    list_missing_limits(container, &missing);
    /* What was read of a process that has died meanwhile says nothing. */
    if (container_has_exited(container))
        return 0;
    for (size_t i = 0; i < missing.count; i++)
        note_lacked(container->target, missing.items[i]);
    return 0;
}

int readback_require_limits(const struct container *container, struct error *err)
{
    AUTO_STRINGS struct strings missing = {0};

    list_missing_limits(container, &missing);
    if (!missing.count || container_has_exited(container))
        return 0;
    return error_set(err, EIO, "the container's cgroup does not show the %s that was asked for",
                     missing.items[0]);
}
