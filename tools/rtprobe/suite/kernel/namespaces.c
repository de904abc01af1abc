/* Times creating, joining and destroying each kind of namespace. */
#include <fcntl.h>
#include <linux/sched.h>
#include <unistd.h>

#include "common/file.h"
#include "suite/kernel/kernel.h"

/* The kernel frees these in the background, over a few RCU grace periods. */
#define FREED_LATER (CLONE_NEWNET | CLONE_NEWIPC)
#define SETTLE_NS UINT64_C(60000000)

static const struct kind {
    const char *name; /* as in /proc/PID/ns */
    unsigned flag;
} kinds[] = {
    {"cgroup", CLONE_NEWCGROUP}, {"ipc", CLONE_NEWIPC}, {"mnt", CLONE_NEWNS},
    {"net", CLONE_NEWNET},       {"pid", CLONE_NEWPID}, {"time", CLONE_NEWTIME},
    {"user", CLONE_NEWUSER},     {"uts", CLONE_NEWUTS},
};

static int check_creation(int result, struct error *err)
{
    if (result == -EINVAL)
        return error_set(err, EOPNOTSUPP, "this kernel lacks that kind of namespace");
    if (result == -ENOSPC)
        return error_set(err, EOPNOTSUPP, "a quota in /proc/sys/user forbids another namespace");
    return kernel_check(result, "create the namespace", err);
}

static int time_clone(const struct kernel *kernel, const struct step *step, uint64_t *values_ns,
                      struct error *err)
{
    struct nsi_clone clone = NSI_CLONE_INIT;
    struct nsi_clone_stamps at;

    clone.namespaces = step->variant;
    clone.program = kernel->noop;
    int r = nsi_time_clone(&clone, &at);
    if (r < 0)
        return check_creation(r, err);
    values_ns[0] = at.first_instruction_ns - at.clone_ns;
    values_ns[1] = at.running_ns - at.clone_ns;
    values_ns[2] = at.exec_ns - at.running_ns;
    values_ns[3] = at.first_instruction_ns - at.exec_ns;
    values_ns[4] = at.reaped_ns - at.first_instruction_ns;
    return 0;
}

static int time_deferred(UNUSED const struct kernel *kernel, UNUSED const struct step *step,
                         uint64_t *values_ns, struct error *err)
{
    return check_creation(nsi_time_network_teardown(values_ns), err);
}

static int time_unshare(UNUSED const struct kernel *kernel, const struct step *step,
                        uint64_t *values_ns, struct error *err)
{
    return check_creation(nsi_time_unshare(step->variant, values_ns), err);
}

static int join_by_file(const struct holder *holder, unsigned flag, uint64_t *elapsed_ns)
{
    const struct kind *kind = kinds;

    while (kind->flag != flag)
        kind++;
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/%s", holder->pid, kind->name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : nsi_time_setns(fd, flag, elapsed_ns);
}

static int time_setns(UNUSED const struct kernel *kernel, const struct step *step,
                      uint64_t *values_ns, struct error *err)
{
    struct holder holder;

    int r = holder_fork(step->variant, &holder);
    if (r < 0)
        return check_creation(r, err);
    r = step->by_pidfd ? nsi_time_setns(holder.pidfd, step->variant, values_ns)
                       : join_by_file(&holder, step->variant, values_ns);
    holder_reap(&holder);
    return kernel_check(r, "join the namespace", err);
}

static void add_step(struct kernel *kernel, struct step step, const char *name, unsigned flags)
{
    json_object *params = kernel_param("namespace", name);

    if (step.metric == KERNEL_SETNS)
        json_set_text(params, "by", step.by_pidfd ? "pidfd" : "file");
    step.variant = flags;
    step.settle_ns = flags & FREED_LATER ? SETTLE_NS : 0;
    kernel_add_step(kernel, step, params);
}

static void add_each_kind(struct kernel *kernel, struct step step, bool also_all)
{
    unsigned all = 0;

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        AUTO_FREE char *path = xasprintf("/proc/self/ns/%s", kinds[i].name);

        add_step(kernel, step, kinds[i].name, kinds[i].flag);
        all |= access(path, F_OK) == 0 ? kinds[i].flag : 0;
    }
    if (also_all)
        add_step(kernel, step, "all", all);
}

void kernel_add_namespaces(struct kernel *kernel)
{
    const struct step clone = {time_clone, KERNEL_CLONE, KERNEL_TEARDOWN - KERNEL_CLONE};

    add_step(kernel, clone, "none", 0);
    add_each_kind(kernel, clone, true);
    add_step(kernel, (struct step){time_deferred, KERNEL_TEARDOWN_DEFERRED}, "net", CLONE_NEWNET);
    add_each_kind(kernel, (struct step){time_unshare, KERNEL_UNSHARE}, true);
    add_each_kind(kernel, (struct step){time_setns, KERNEL_SETNS}, false);
    add_each_kind(kernel, (struct step){time_setns, KERNEL_SETNS, .by_pidfd = true}, true);
}
