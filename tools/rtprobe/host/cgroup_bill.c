#include "host/cgroup_bill.h"

static const char *const missing_why[COUNTER_COUNT] = {
    [COUNTER_CPU] = "this host's cgroups do not count CPU time",
    [COUNTER_MEMORY_PEAK] = "peak memory needs the memory controller, and on v2 Linux 5.19",
    [COUNTER_KERNEL_MEMORY] = "kernel memory needs the memory controller, and on v2 Linux 5.18",
};

int cgroup_bill_read(const struct cgroup_bill *bill, const struct cgroup_layout *layout,
                     enum counter counter, uint64_t *sum, struct error *err)
{
    if (bill->unknown_why)
        return error_set(err, EOPNOTSUPP, "%s", bill->unknown_why);
    if (!bill->ours && !bill->outside)
        return error_set(err, EOPNOTSUPP, "the container has no cgroup that we can read");

    uint64_t first = cgroup_counter(layout, bill->ours ? bill->ours : bill->outside, counter);
    uint64_t second = 0;
    if (first == COUNTER_UNKNOWN)
        return error_set(err, EOPNOTSUPP, "%s",
                         missing_why[counter] ? missing_why[counter]
                                              : "the cgroups lack a counter");
    if (bill->ours && bill->outside) {
        if (counter == COUNTER_MEMORY_PEAK)
            return error_set(err, EOPNOTSUPP,
                             "the runtime put the container outside our cgroup, and the peaks of "
                             "two cgroups cannot be added");
        second = counter == COUNTER_CPU && bill->final_cpu_ns
                     ? bill->final_cpu_ns
                     : cgroup_counter(layout, bill->outside, counter);
    }
    if (second == COUNTER_UNKNOWN)
        return error_set(err, EOPNOTSUPP,
                         "the runtime put the container outside our cgroup, in one that was "
                         "removed before we could read it or that lacks the controller");
    *sum = first + second;
    return 0;
}

void cgroup_bill_save_cpu(struct cgroup_bill *bill, const struct cgroup_layout *layout)
{
    if (bill->outside)
        bill->final_cpu_ns = cgroup_counter(layout, bill->outside, COUNTER_CPU);
}

void cgroup_bill_clear(struct cgroup_bill *bill)
{
    free(bill->ours);
    free(bill->outside);
    *bill = (struct cgroup_bill){0};
}
