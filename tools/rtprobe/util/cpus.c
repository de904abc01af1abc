#include "util/cpus.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "common/alloc.h"

static bool read_cpu(const char **at, unsigned long *cpu)
{
    char *end;

    *at += strspn(*at, " ");
    if (!isdigit((unsigned char)**at))
        return false;
    *cpu = strtoul(*at, &end, 10);
    *at = end + strspn(end, " \n");
    return true;
}

int cpus_parse(const char *text, cpu_set_t *set, struct error *err)
{
    cpu_set_t parsed;
    unsigned long first, last;

    CPU_ZERO(&parsed);
    for (const char *at = text; read_cpu(&at, &first); at++) {
        last = first;
        if (*at == '-' && (at++, !read_cpu(&at, &last) || last < first))
            break;
        if (last >= CPU_SETSIZE)
            return error_set(err, ERANGE, "CPU numbers end at %d", CPU_SETSIZE - 1);
        for (; first <= last; first++)
            CPU_SET(first, &parsed);
        if (*at == '\0') {
            *set = parsed;
            return 0;
        }
        if (*at != ',')
            break;
    }
    return error_set(err, EINVAL, "\"%.100s\" is not a list of CPUs such as 0,2-3", text);
}

char *cpus_format(const cpu_set_t *set)
{
    AUTO_STRINGS struct strings ranges = {0};

    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        int first = cpu;

        if (!CPU_ISSET(cpu, set))
            continue;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, set))
            cpu++;
        if (first == cpu)
            strings_addf(&ranges, "%d", cpu);
        else
            strings_addf(&ranges, "%d-%d", first, cpu);
    }
    return strings_join(&ranges, ",");
}

int cpus_check_available(const cpu_set_t *set, struct error *err)
{
    cpu_set_t available;

    if (sched_getaffinity(0, sizeof(available), &available) < 0)
        return error_errno(err, "cannot read our CPU affinity");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, set) && !CPU_ISSET(cpu, &available)) {
            AUTO_FREE char *list = cpus_format(&available);
            return error_set(err, EINVAL, "CPU %d is not available; these are: %s", cpu, list);
        }
    }
    return 0;
}
