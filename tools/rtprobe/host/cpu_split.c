#include "host/cpu_split.h"

#include <string.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/cpus.h"

static void read_core(const char *topology, int cpu, cpu_set_t *core)
{
    AUTO_FREE char *path = xasprintf("%s/cpu%d/topology/thread_siblings_list", topology, cpu);
    AUTO_FREE char *text = NULL;
    struct error err;

    if (file_read(path, 4096, &text, NULL, &err) == 0)
        text[strcspn(text, "\n")] = '\0';
    if (!text || cpus_parse(text, core, &err) < 0)
        CPU_ZERO(core);
    CPU_SET(cpu, core);
}

/* Without a `topology`, each CPU counts as a core. */
static bool split_by_cores(const cpu_set_t *cpus, const char *topology, cpu_set_t halves[2])
{
    CPU_ZERO(&halves[0]);
    for (int cpu = 0; CPU_COUNT(&halves[0]) < CPU_COUNT(cpus) / 2; cpu++) {
        cpu_set_t core;

        if (!CPU_ISSET(cpu, cpus))
            continue;
        CPU_SET(cpu, &halves[0]);
        if (topology) {
            read_core(topology, cpu, &core);
            CPU_AND(&core, &core, cpus);
            CPU_OR(&halves[0], &halves[0], &core);
        }
    }
    CPU_XOR(&halves[1], cpus, &halves[0]);
    return CPU_COUNT(&halves[0]) && CPU_COUNT(&halves[1]);
}

bool cpus_split(const cpu_set_t *cpus, const char *topology, cpu_set_t halves[2])
{
    return split_by_cores(cpus, topology, halves) || split_by_cores(cpus, NULL, halves);
}
