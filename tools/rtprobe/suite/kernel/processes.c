/* Times reading the clock, and creating processes without new namespaces. */
#include "suite/kernel/kernel.h"

static int time_clock(UNUSED const struct kernel *kernel, UNUSED const struct step *step,
                      uint64_t *values_ns, struct error *err)
{
    return kernel_check(nsi_time_clock(&values_ns[0], &values_ns[1]), "read the clock", err);
}

static int time_exec(const struct kernel *kernel, UNUSED const struct step *step,
                     uint64_t *values_ns, struct error *err)
{
    return kernel_check(nsi_time_exec(kernel->noop, values_ns), "run noop", err);
}

static int time_fork(UNUSED const struct kernel *kernel, const struct step *step,
                     uint64_t *values_ns, struct error *err)
{
    return kernel_check(nsi_time_fork(step->variant, values_ns), "create a process", err);
}

void kernel_add_processes(struct kernel *kernel)
{
    static const struct step steps[] = {
        {time_clock, KERNEL_CLOCK_RESOLUTION, .further_metrics = 1},
        {time_exec, KERNEL_EXEC},
        {time_fork, KERNEL_FORK, .variant = NSI_FORK},
        {time_fork, KERNEL_VFORK, .variant = NSI_VFORK},
        {time_fork, KERNEL_CLONE3, .variant = NSI_CLONE3},
    };

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        kernel_add_step(kernel, steps[i], NULL);
}
