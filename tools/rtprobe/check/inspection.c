/*
 * Finds the requested containers, runs the library's check on them and converts its findings.
 * Starts again if a container was created or removed during the check.
 */
#include "check/inspection.h"

#include <malloc.h>
#include <string.h>

#include "check/sandbox.h"
#include "util/quantity.h"

#define MAX_ATTEMPTS 5
#define HEAP_STEP_BYTES (32 << 20)
#define CREATION_WAIT_NS (20 * NS_PER_S)

static void choose(struct inspection *inspection, struct found_container *container)
{
    for (size_t i = 0; i < inspection->count; i++)
        if (inspection->items[i].container == container)
            return;
    discovery_name(&inspection->discovery, container);
    ARRAY_APPEND(inspection->items, inspection->count)->container = container;
}

static int choose_all(struct inspection *inspection, const struct inspection_request *request,
                      bool guessing, struct error *err)
{
    struct discovery *discovery = &inspection->discovery;
    size_t name_count = request->names ? request->names->count : 0;

    if (discovery_read(discovery, request->roots, err) < 0)
        return error_code(err);
    if ((guessing || (!name_count && !discovery->limited)) && discovery_guess(discovery, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < name_count; i++) {
        struct found_list found = {0};
        int r = discovery_select(discovery, request->names->items[i], &found, err);

        for (size_t j = 0; j < found.count; j++)
            choose(inspection, found.items[j]);
        free(found.items);
        if (r < 0 && (r != -ENOENT || !request->skip_missing))
            return r;
    }
    if (!name_count)
        discovery_name_all(discovery);
    for (size_t i = 0; !name_count && i < discovery->count; i++)
        if (discovery->items[i]->listed && discovery->items[i]->running)
            choose(inspection, discovery->items[i]);
    inspection->incomplete = !name_count && discovery->unreadable.count;
    return 0;
}

static void take_finding(struct inspected *inspected, const struct nsi_finding *found)
{
    const struct nsi_task *task = found->task;
    char process[192] = "";

    if (task) {
        char thread[32] = "", inner[48] = "not visible in the container";

        if (task->tid != task->pid)
            snprintf(thread, sizeof(thread), "thread %d of ", task->tid);
        if (found->container_pid)
            snprintf(inner, sizeof(inner), "container PID %d", found->container_pid);
        snprintf(process, sizeof(process), "%s\"%s\" (host PID %d, %s) ", thread, task->name,
                 task->pid, inner);
    }
    struct finding *finding = finding_add(inspected, rule_from_library(found->rule), NULL, "%s%s",
                                          process, found->evidence);
    if (task)
        finding_add_process(finding, task, found->container_pid);
    if (found->kind >= 0)
        json_set_text(finding->details, "namespace", nsi_kind_name(found->kind));
}

static void note_missing_record(struct inspected *inspected)
{
    struct found_container *container = inspected->container;

    if (!container->running || container->record.sandboxed || !container->record.cgroup_count)
        return;
    if (!container->runtime && container->is_machine &&
        container->cgroup_engine != NSI_ENGINE_NSPAWN)
        finding_add(inspected, RULE_UNKNOWN_STATE, NULL,
                    "the container is known only by its cgroup, because rtprobe does not read the "
                    "configuration of %s",
                    nsi_engine_name(container->cgroup_engine));
    else if (!container->runtime && container->is_machine)
        finding_add(inspected, RULE_UNKNOWN_STATE, NULL,
                    "the container is known only by its cgroup, because " NSPAWN
                    " did not register it (--register=no)");
    else if (!container->runtime)
        finding_add(inspected, RULE_UNKNOWN_STATE, NULL,
                    "the container is known only by its cgroup's name; give its runtime's "
                    "state directory with --root");
    else if (!container->record.rootfs && !container->is_machine)
        finding_add(inspected, RULE_UNKNOWN_STATE, NULL,
                    "cannot read the container's config.json, so the namespaces it should "
                    "have are not known");
}

void inspected_note_end(struct inspected *inspected)
{
    if (finding_find(inspected, RULE_UNKNOWN_STOPPED, ""))
        return;
    if (found_has_ended(inspected->container)) {
        finding_add(inspected, RULE_UNKNOWN_STOPPED, NULL, "the container ended during the check");
        return;
    }
    for (size_t i = 0; i < inspected->finding_count; i++)
        inspected->findings[i].while_running = !inspected->findings[i].rule->unknown;
}

static void take_results(struct inspection *inspection)
{
    const struct nsi_finding *finding;
    const struct nsi_task *task;

    inspection->snapshot = nsi_check_snapshot(inspection->check);
    for (size_t i = 0; (finding = nsi_check_finding(inspection->check, i)); i++)
        take_finding(&inspection->items[finding->container], finding);
    for (size_t i = 0; (task = nsi_snapshot_task(inspection->snapshot, i)); i++) {
        ssize_t owner = nsi_check_owner(inspection->check, task);

        if (owner >= 0 && (size_t)owner < inspection->count) {
            struct inspected *inspected = &inspection->items[owner];
            *ARRAY_APPEND(inspected->members, inspected->member_count) = task;
        }
    }
    for (size_t i = 0; i < inspection->count; i++) {
        note_missing_record(&inspection->items[i]);
        sandbox_check(inspection, &inspection->items[i]);
        if (inspected_verdict(&inspection->items[i], SEVERITY_VIOLATION) == CONFINEMENT_UNKNOWN)
            inspected_note_end(&inspection->items[i]);
    }
}

/* The chosen containers go first, so that the library's indexes match those of `items`. */
static int run_library_check(struct inspection *inspection, struct error *err)
{
    const struct discovery *discovery = &inspection->discovery;
    AUTO_FREE const struct nsi_container **records =
        xcalloc(discovery->count + 1, sizeof(struct nsi_container *));
    struct nsi_check_options options = NSI_CHECK_OPTIONS_INIT;
    size_t count = 0;

    for (size_t i = 0; i < discovery->count; i++)
        discovery->items[i]->record.context_only = true;
    for (; count < inspection->count; count++) {
        struct found_container *container = inspection->items[count].container;

        container->record.context_only = false;
        if (!container->running) /* its PID may have been reused */
            container->record.init_pid = -1;
        records[count] = &container->record;
    }
    for (size_t i = 0; i < discovery->count; i++)
        if (discovery->items[i]->running && discovery->items[i]->record.context_only)
            records[count++] = &discovery->items[i]->record;

    options.max_threads = scan_thread_count();
    int r = nsi_check_run(records, count, &options, &inspection->check);
    if (r < 0)
        return error_set(err, EIO, "cannot read /proc: %s", strerror(-r));
    take_results(inspection);
    return 0;
}

/*
 * Whether `one` has a container that is missing from `other`, or whose runtime or running state is
 * different in `other`.
 */
static bool knows_more(const struct discovery *one, const struct discovery *other)
{
    for (size_t i = 0; i < one->count; i++) {
        const struct found_container *container = one->items[i];
        /* An entry with neither runtime nor cgroup was made from a PID on the command line. */
        bool known = !container->runtime && !container->record.cgroup_count;

        for (size_t j = 0; j < other->count && !known; j++)
            known = strcmp(other->items[j]->id, container->id) == 0 &&
                    other->items[j]->runtime == container->runtime &&
                    other->items[j]->running == container->running;
        if (!known)
            return true;
    }
    return false;
}

/*
 * An apparent intruder may be a pod's new container whose state file was not yet written. So if a
 * finding could be explained that way, searches for containers again, and returns true if they have
 * changed.
 */
static bool missed_a_container(struct inspection *inspection, const struct strings *roots)
{
    AUTO_DISCOVERY struct discovery now = {0};
    struct error ignored;
    bool suspicious = false;

    for (size_t i = 0; i < inspection->count; i++)
        suspicious |= finding_find(&inspection->items[i], RULE_PID_INTRUDER, "") ||
                      finding_find(&inspection->items[i], RULE_UNKNOWN_CGROUP, "") ||
                      finding_find(&inspection->items[i], RULE_UNKNOWN_SANDBOX, "") ||
                      finding_find(&inspection->items[i], RULE_UNKNOWN_STATE, "");
    if (!suspicious || discovery_read(&now, roots, &ignored) < 0)
        return false;
    discovery_guess_from(&now, inspection->snapshot);
    return now.creation_under_way != inspection->discovery.creation_under_way ||
           knows_more(&now, &inspection->discovery) || knows_more(&inspection->discovery, &now);
}

/*
 * Whether an intruder may be the init of a new container that joins this PID namespace. Such a
 * container has no state file yet, and its runtime may be asleep waiting for a hook. Its init has
 * not called exec, and is in a different cgroup from its parent.
 */
static bool may_be_a_new_init(const struct inspection *inspection)
{
    const struct nsi_finding *finding;

    for (size_t i = 0; inspection->check && (finding = nsi_check_finding(inspection->check, i));
         i++) {
        if (finding->rule != NSI_RULE_PID_INTRUDER || !finding->task->forked_only)
            continue;
        const struct nsi_task *task = finding->task;
        const struct nsi_task *parent =
            nsi_snapshot_find_process(inspection->snapshot, task->parent_pid);
        for (size_t j = 0; parent && j < task->cgroup_count && j < parent->cgroup_count; j++)
            if (strcmp(task->cgroups[j].path, parent->cgroups[j].path) != 0)
                return true;
    }
    return false;
}

static void inspected_clear(struct inspected *inspected)
{
    for (size_t i = 0; i < inspected->finding_count; i++) {
        struct finding *finding = &inspected->findings[i];

        free(finding->message);
        free(finding->processes);
        free(finding->allowed);
        json_object_put(finding->details);
    }
    free(inspected->findings);
    free(inspected->members);
}

/* A container that is ending loses its mounts and cgroups, which can break these rules. */
static bool may_come_from_teardown(const struct rule *rule)
{
    static const enum rule_id affected[] = {
        RULE_LIMIT_MEMORY,   RULE_LIMIT_CPU,          RULE_LIMIT_PIDS,
        RULE_DEVICE_BLOCK,   RULE_DESCRIPTOR_OUTSIDE, RULE_DESCRIPTOR_HOST_FILE,
        RULE_MOUNT_PROC_SYS, RULE_MOUNT_UNMASKED,     RULE_MOUNT_WRITABLE_BELOW,
    };

    for (size_t i = 0; i < ARRAY_SIZE(affected); i++)
        if (rule == &rules[affected[i]])
            return true;
    return rule->unknown;
}

static bool failed_while_running(const struct inspected *inspected, enum severity fail_on)
{
    for (size_t i = 0; i < inspected->finding_count; i++) {
        const struct finding *finding = &inspected->findings[i];

        if (!finding->allowed && finding->severity >= fail_on &&
            (finding->while_running || !may_come_from_teardown(finding->rule)))
            return true;
    }
    return false;
}

void inspection_drop_stopped(struct inspection *inspection)
{
    size_t kept = 0;

    for (size_t i = 0; i < inspection->count; i++) {
        if (inspection->running_only &&
            finding_find(&inspection->items[i], RULE_UNKNOWN_STOPPED, "") &&
            !failed_while_running(&inspection->items[i], inspection->fail_on))
            inspected_clear(&inspection->items[i]);
        else
            inspection->items[kept++] = inspection->items[i];
    }
    inspection->count = kept;
}

int inspection_run(struct inspection *inspection, const struct inspection_request *request,
                   struct error *err)
{
    uint64_t give_up_ns = nsi_clock_now_ns() + CREATION_WAIT_NS;

    /* Parsed state files fill megabytes. By default a thread's heap grows one page per call. */
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    for (int attempt = 1;; inspection_clear(inspection)) {
        *inspection = (struct inspection){.fail_on = SEVERITY_VIOLATION};
        if (choose_all(inspection, request, attempt > 1, err) < 0 ||
            (inspection->count && run_library_check(inspection, err) < 0))
            return error_code(err);
        if (inspection->discovery.creation_under_way && may_be_a_new_init(inspection) &&
            nsi_clock_now_ns() < give_up_ns)
            continue;
        if (attempt++ == MAX_ATTEMPTS || !missed_a_container(inspection, request->roots))
            break;
    }
    inspection->running_only = !request->names || !request->names->count || request->skip_missing;
    inspection_drop_stopped(inspection);
    return 0;
}

enum exit_code inspection_failure_code(const struct error *err)
{
    return err->code == EIO || err->code == EACCES ? EXIT_UNKNOWN : EXIT_USAGE;
}

void inspection_clear(struct inspection *inspection)
{
    for (size_t i = 0; i < inspection->count; i++)
        inspected_clear(&inspection->items[i]);
    free(inspection->items);
    nsi_check_free(inspection->check);
    discovery_clear(&inspection->discovery);
    *inspection = (struct inspection){0};
}
