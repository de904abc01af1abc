/* Reads the facts about the host, then runs every group of audit rules on each container. */
#include "check/audit/audit.h"

#include <string.h>
#include <unistd.h>

#include "check/audit/port_records.h"
#include "check/audit/programs.h"
#include "check/granted/observed.h"
#include "common/file.h"

#define DESCRIPTORS_PER_THREAD (MAX_VIEWS + 64)

static void (*const rule_groups[])(struct container_audit *) = {
    audit_capabilities,    audit_sensitive_mounts,
    audit_devices,         audit_descriptors,
    audit_users,           audit_lsm,
    audit_seccomp,         audit_kernel_mounts,
    audit_writable_mounts, audit_ports,
    audit_namespaces,      audit_limits,
    audit_granted,         audit_processes,
    audit_installed,
};

static void read_host(struct audit_host *host, struct inspection *inspection,
                      const struct policy *policy)
{
    const pid_t pids[] = {1, getpid()};

    host->capabilities = UINT64_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
        AUTO_SNAPSHOT struct nsi_snapshot *snapshot =
            snapshot_of_process(pids[i], NSI_READ_STATUS, NSI_ALL_KINDS);
        const struct nsi_task *task = snapshot ? nsi_snapshot_task(snapshot, 0) : NULL;

        if (!task)
            continue;
        memcpy(host->namespaces[i], task->namespaces, sizeof(task->namespaces));
        if (pids[i] == 1 && task->fields & NSI_READ_STATUS)
            host->capabilities = task->cap_bounding;
    }
    lsm_read_host("/sys", &host->lsm);
    sensitive_paths_read(&host->sensitive, inspection, &policy->paths,
                         host->namespaces[0][NSI_MNT] != host->namespaces[1][NSI_MNT]);
    programs_on_host(&host->tools);
}

/*
 * Containers are audited in parallel, so change only the findings and config of container `index`.
 */
static int audit_one(size_t index, void *common)
{
    struct container_audit audit = *(const struct container_audit *)common;

    audit.inspected = &audit.inspection->items[index];
    if (audit_load(&audit))
        for (size_t i = 0; i < ARRAY_SIZE(rule_groups); i++)
            rule_groups[i](&audit);
    audit_clear(&audit);
    found_drop_config(audit.inspected->container); /* the next one reuses its memory */
    /* A container that is ending loses its mounts and cgroups, so its findings may be wrong. */
    inspected_note_end(audit.inspected);
    return 0;
}

/*
 * Returns a number of threads small enough that each has its share of file descriptors. Auditing
 * one container then cannot use up the descriptors needed for another.
 */
static size_t reserve_threads(void)
{
    return fd_allow(scan_thread_count() * DESCRIPTORS_PER_THREAD) / DESCRIPTORS_PER_THREAD;
}

void audit_run(struct inspection *inspection, const struct policy *policy)
{
    struct ancestor_limits ancestor_limits = {PTHREAD_MUTEX_INITIALIZER};
    struct audit_host host = {.ancestor_limits = &ancestor_limits};

    if (!inspection->count)
        return;
    read_host(&host, inspection, policy);
    port_records_read(inspection);
    nsi_for_each(inspection->count, CONTAINERS_PER_THREAD, reserve_threads(), audit_one,
                 &(struct container_audit){&host, policy, inspection});
    sensitive_paths_clear(&host.sensitive);
    ancestor_limits_clear(&ancestor_limits);
    strings_clear(&host.tools);
    inspection_drop_stopped(inspection);
}

bool host_has_namespace(const struct audit_host *host, const struct nsi_task *task,
                        enum nsi_kind kind)
{
    return namespace_is_hosts(host->namespaces, kind, task->namespaces[kind]);
}
