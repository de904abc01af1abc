#include "host/machine.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/alloc.h"
#include "common/counter.h"
#include "common/file.h"
#include "util/cpus.h"
#include "util/quantity.h"

#define FILE_LIMIT (64 * 1024)
#define DESCRIPTORS_PER_CONTAINER 12
#define OTHER_DESCRIPTORS 128

const char *const placement_names[] = {"shared", "cores", "siblings", "one-cpu", NULL};

int machine_check_memory(const char *what, double bytes, struct error *err)
{
    AUTO_FREE char *text = NULL;
    uint64_t kib;

    if (file_read("/proc/meminfo", FILE_LIMIT, &text, NULL, err) < 0)
        return error_code(err);
    if (!counter_parse(text, "MemAvailable:", &kib) || bytes <= (double)kib * 1024)
        return 0;
    return error_set(err, ENOMEM, "%s would need %s of memory, and %s is available", what,
                     format_quantity(bytes, "B").text,
                     format_quantity((double)kib * 1024, "B").text);
}

int machine_check_disk(const char *what, const char *dir, double bytes, struct error *err)
{
    struct statvfs disk;

    if (statvfs(dir, &disk) < 0)
        return error_errno(err, "cannot use %s", dir);
    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize;
    if (bytes <= free_bytes)
        return 0;
    return error_set(err, ENOSPC, "%s would need %s of disk, and %s has %s free", what,
                     format_quantity(bytes, "B").text, dir, format_quantity(free_bytes, "B").text);
}

int machine_reserve_descriptors(uint64_t containers, struct error *err)
{
    uint64_t wanted = containers * DESCRIPTORS_PER_CONTAINER + OTHER_DESCRIPTORS;
    uint64_t allowed = fd_allow(wanted);

    if (allowed == wanted)
        return 0;
    return error_set(err, EMFILE,
                     "%" PRIu64 " containers would need %" PRIu64
                     " open files, and the hard limit (ulimit -Hn) is %" PRIu64,
                     containers, wanted, allowed);
}

/*
 * Subtracts the time without work from the elapsed time. The kernel measures idle time exactly, but
 * only samples user and system time at timer ticks, which periodic work can fall in step with.
 */
double machine_busy_ns(void)
{
    /* The columns of /proc/stat for idle, iowait and steal time. */
    static const bool is_without_work[] = {[3] = true, [4] = true, [7] = true};
    double tick_ns = (double)NS_PER_S / (double)sysconf(_SC_CLK_TCK);
    double busy_ns = (double)nsi_clock_now_ns() * (double)sysconf(_SC_NPROCESSORS_ONLN);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read("/proc/stat", 4 << 20, &text, NULL, &ignored) < 0 ||
        strncmp(text, "cpu ", 4) != 0)
        return NAN;
    char *column = text + 4;
    for (size_t i = 0; i < ARRAY_SIZE(is_without_work); i++)
        busy_ns -= is_without_work[i] * tick_ns * (double)strtoull(column, &column, 10);
    return busy_ns;
}

static char *read_attribute(const char *dir, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
    struct error ignored;
    char *text;

    return file_read(path, FILE_LIMIT, &text, NULL, &ignored) < 0 ? NULL : text;
}

/* Reads a sysfs file that lists CPUs. Returns just `cpu` if there is no such list. */
static cpu_set_t read_group(const char *dir, const char *name, int cpu)
{
    AUTO_FREE char *text = read_attribute(dir, name);
    struct error ignored;
    cpu_set_t group;

    CPU_ZERO(&group);
    if (text)
        cpus_parse(text, &group, &ignored);
    CPU_SET(cpu, &group);
    return group;
}

/* A CPU's largest cache, and the CPUs that share it. */
static uint64_t largest_cache(const char *cpu_dir, int cpu, cpu_set_t *sharers)
{
    uint64_t largest = 0;

    CPU_ZERO(sharers);
    for (int index = 0;; index++) {
        AUTO_FREE char *dir = xasprintf("%s/cpu%d/cache/index%d", cpu_dir, cpu, index);
        AUTO_FREE char *size = read_attribute(dir, "size");

        if (!size)
            return largest;
        uint64_t bytes = strtoull(size, NULL, 10) * 1024; /* the kernel always writes "NK" */
        if (bytes > largest) {
            largest = bytes;
            *sharers = read_group(dir, "shared_cpu_list", cpu);
        }
    }
}

uint64_t machine_cache_bytes(const char *cpu_dir, const cpu_set_t *cpus)
{
    cpu_set_t counted, sharers;
    uint64_t total = 0;

    CPU_ZERO(&counted);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus) || CPU_ISSET(cpu, &counted))
            continue;
        total += largest_cache(cpu_dir, cpu, &sharers);
        CPU_OR(&counted, &counted, &sharers);
    }
    return total;
}

/* The hardware threads in `cpus` that share a core with `cpu`. */
static cpu_set_t read_core(const char *cpu_dir, int cpu, const cpu_set_t *cpus)
{
    AUTO_FREE char *dir = xasprintf("%s/cpu%d/topology", cpu_dir, cpu);
    cpu_set_t core = read_group(dir, "thread_siblings_list", cpu);

    CPU_AND(&core, &core, cpus);
    return core;
}

/* Lists and counts the cores that have at least `ways` hardware threads in `cpus`. */
static size_t find_cores(const char *cpu_dir, const cpu_set_t *cpus, int ways, cpu_set_t *cores)
{
    cpu_set_t seen;
    size_t count = 0;

    CPU_ZERO(&seen);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus) || CPU_ISSET(cpu, &seen))
            continue;
        cpu_set_t core = read_core(cpu_dir, cpu, cpus);

        CPU_OR(&seen, &seen, &core);
        if (CPU_COUNT(&core) >= ways)
            cores[count++] = core;
    }
    return count;
}

static int nth_cpu(const cpu_set_t *set, size_t n)
{
    int cpu = 0;

    while (cpu < CPU_SETSIZE - 1 && (!CPU_ISSET(cpu, set) || n-- > 0))
        cpu++;
    return cpu;
}

int machine_place(const char *cpu_dir, const cpu_set_t *cpus, enum placement placement,
                  size_t count, size_t width, cpu_set_t *sets, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        CPU_ZERO(&sets[i]);
        if (placement == PLACEMENT_SHARED)
            sets[i] = *cpus;
        else if (placement == PLACEMENT_ONE_CPU)
            CPU_SET(nth_cpu(cpus, 0), &sets[i]);
    }
    if (placement == PLACEMENT_SHARED || placement == PLACEMENT_ONE_CPU)
        return 0;

    size_t ways = placement == PLACEMENT_SIBLINGS ? 2 : 1;
    size_t needed = (count + ways - 1) / ways * width;
    AUTO_FREE cpu_set_t *cores = xcalloc((size_t)CPU_COUNT(cpus), sizeof(*cores));
    size_t found = find_cores(cpu_dir, cpus, (int)ways, cores);
    if (found < needed) {
        AUTO_FREE char *list = cpus_format(cpus);
        return error_set(err, EINVAL, "%zu containers would need %zu cores%s, and CPUs %s have %zu",
                         count, needed, ways > 1 ? " with SMT siblings" : "", list, found);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < width; k++)
            CPU_SET(nth_cpu(&cores[i / ways * width + k], i % ways), &sets[i]);
    return 0;
}

/* If `cpu_dir` is NULL, each CPU counts as a core. */
static bool split_by_cores(const cpu_set_t *cpus, const char *cpu_dir, cpu_set_t halves[2])
{
    CPU_ZERO(&halves[0]);
    for (int cpu = 0; CPU_COUNT(&halves[0]) < CPU_COUNT(cpus) / 2; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        CPU_SET(cpu, &halves[0]);
        if (cpu_dir) {
            cpu_set_t core = read_core(cpu_dir, cpu, cpus);

            CPU_OR(&halves[0], &halves[0], &core);
        }
    }
    CPU_XOR(&halves[1], cpus, &halves[0]);
    return CPU_COUNT(&halves[0]) && CPU_COUNT(&halves[1]);
}

bool cpus_split(const cpu_set_t *cpus, const char *cpu_dir, cpu_set_t halves[2])
{
    return split_by_cores(cpus, cpu_dir, halves) || split_by_cores(cpus, NULL, halves);
}
