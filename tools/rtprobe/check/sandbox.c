#include "check/sandbox.h"

#include <string.h>
#include <unistd.h>

#define WATCHED_KINDS                                                                              \
    (NSI_KIND_BIT(NSI_PID) | NSI_KIND_BIT(NSI_NET) | NSI_KIND_BIT(NSI_IPC) | NSI_KIND_BIT(NSI_USER))

struct sandbox {
    const struct nsi_task *host; /* the host's init, or rtprobe if that cannot be read */
    const struct nsi_task **threads;
    size_t count;
};

static bool root_of(pid_t pid, struct stat *root)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/root/", (int)pid);

    return stat(path, root) == 0;
}

static bool has_host_root(const struct sandbox *sandbox, const struct nsi_task *task, int kind)
{
    struct stat own, hosts;

    (void)kind;
    return task->tid == task->pid && root_of(task->pid, &own) &&
           root_of(sandbox->host->pid, &hosts) && own.st_dev == hosts.st_dev &&
           own.st_ino == hosts.st_ino;
}

static bool has_host_namespace(const struct sandbox *sandbox, const struct nsi_task *task, int kind)
{
    return task->namespaces[kind] && task->namespaces[kind] == sandbox->host->namespaces[kind];
}

/* Not those for access to files, which a file server such as gVisor's gofer must have. */
static bool has_host_capability(const struct sandbox *sandbox, const struct nsi_task *task,
                                int kind)
{
    uint64_t dangerous = rules[RULE_CAPABILITY_SYS_ADMIN].capability |
                         rules[RULE_CAPABILITY_SYS_MODULE].capability |
                         rules[RULE_CAPABILITY_SYS_RAWIO].capability;

    (void)kind;
    return task->cap_permitted & dangerous && has_host_namespace(sandbox, task, NSI_USER);
}

static bool lacks_seccomp(const struct sandbox *sandbox, const struct nsi_task *task, int kind)
{
    (void)sandbox;
    (void)kind;
    return task->seccomp_mode == 0;
}

static const struct test {
    enum rule_id rule;
    bool (*fails)(const struct sandbox *sandbox, const struct nsi_task *task, int kind);
    int kind; /* of namespace, or -1 */
    const char *text;
} tests[] = {
    {RULE_SANDBOX_HOST_ROOT, has_host_root, -1, "the host's root filesystem"},
    {RULE_SANDBOX_CAPABILITIES, has_host_capability, -1,
     "CAP_SYS_ADMIN, CAP_SYS_MODULE or CAP_SYS_RAWIO on the host"},
    {RULE_SANDBOX_SECCOMP_OFF, lacks_seccomp, -1, "no seccomp filter"},
    {RULE_SANDBOX_NAMESPACE, has_host_namespace, NSI_PID, "the host's PID namespace"},
    {RULE_SANDBOX_NAMESPACE, has_host_namespace, NSI_NET, "the host's network namespace"},
    {RULE_SANDBOX_NAMESPACE, has_host_namespace, NSI_IPC, "the host's IPC namespace"},
};

/* Adds one finding, with every process that has a thread which fails the test. */
static void apply(const struct test *test, const struct sandbox *sandbox,
                  struct nsi_snapshot *snapshot, struct inspected *inspected)
{
    AUTO_FREE const struct nsi_task **failed = NULL;
    AUTO_STRINGS struct strings names = {0};
    size_t count = 0;

    for (size_t i = 0; i < sandbox->count; i++) {
        const struct nsi_task *process =
            nsi_snapshot_find_process(snapshot, sandbox->threads[i]->pid);

        if (!process || (count && failed[count - 1] == process) ||
            !test->fails(sandbox, sandbox->threads[i], test->kind))
            continue;
        *ARRAY_APPEND(failed, count) = process;
        if (!strings_contain(&names, process->name))
            strings_add(&names, process->name);
    }
    if (!count)
        return;

    AUTO_FREE char *list = strings_join(&names, "\", \"");
    struct finding *finding = finding_add(
        inspected, test->rule, NULL, "\"%.200s\" (host PID %d%s) %s %s", list, failed[0]->pid,
        count > 1 ? " and others" : "", names.count == 1 ? "has" : "have", test->text);
    for (size_t i = 0; i < count; i++)
        finding_add_process(finding, failed[i], 0);
    if (test->kind >= 0)
        json_set_text(finding->details, "namespace", nsi_kind_name(test->kind));
}

static bool load(struct nsi_snapshot *snapshot, const struct nsi_task *task)
{
    return task &&
           nsi_snapshot_load(snapshot, task, NSI_READ_STAT | NSI_READ_STATUS, WATCHED_KINDS) == 0 &&
           !task->denied && !task->exiting && task->fields & NSI_READ_STATUS;
}

/*
 * The containers of a pod share these processes, so the library's list of members is not used. The
 * parent of the hypervisor is the engine's shim, which has to be privileged and runs no guest code.
 */
static bool belongs(const struct nsi_container *record, const struct nsi_task *init,
                    const struct nsi_task *task)
{
    bool found = task->pid == init->pid;

    for (size_t i = 0; !found && i < record->cgroup_count; i++)
        found = task->pid != init->parent_pid && task_is_in_cgroup(task, record->cgroups[i].path);
    return found;
}

void sandbox_check(const struct inspection *inspection, struct inspected *inspected)
{
    struct nsi_snapshot *snapshot = inspection->snapshot;
    const struct nsi_container *record = &inspected->container->record;
    struct sandbox sandbox = {nsi_snapshot_find_process(snapshot, 1)};
    const struct nsi_task *task, *init = nsi_snapshot_find_process(snapshot, record->init_pid);

    if (!finding_find(inspected, RULE_UNKNOWN_SANDBOX, ""))
        return;
    if (!load(snapshot, sandbox.host))
        sandbox.host = nsi_snapshot_find_process(snapshot, getpid());
    bool readable = load(snapshot, sandbox.host) && load(snapshot, init);
    for (size_t i = 0; readable && (task = nsi_snapshot_task(snapshot, i)); i++)
        if (belongs(record, init, task) && load(snapshot, task))
            *ARRAY_APPEND(sandbox.threads, sandbox.count) = task;

    struct finding *unknown = finding_find(inspected, RULE_UNKNOWN_SANDBOX, "");
    AUTO_FREE char *start = unknown->message;
    unknown->message = xasprintf("%s; its processes on the host %s", start,
                                 sandbox.count ? "were checked" : "could not be checked either");
    for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
        apply(&tests[i], &sandbox, snapshot, inspected);
    free(sandbox.threads);
}
