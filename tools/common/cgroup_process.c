#include "common/cgroup_process.h"

#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/path.h"

#define FILE_LIMIT (1 << 20)

void process_cgroups_clear(struct process_cgroups *cgroups)
{
    free(cgroups->text);
    free(cgroups->lines);
    *cgroups = (struct process_cgroups){0};
}

/* Each line is NUMBER:CONTROLLERS:PATH, and PATH may contain colons. */
struct process_cgroups process_cgroups_parse(char *text)
{
    struct process_cgroups cgroups = {text};

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");

        if (line && *line == '/')
            *ARRAY_APPEND(cgroups.lines, cgroups.count) = (struct cgroup_line){controllers, line};
    }
    return cgroups;
}

int process_cgroups_read(pid_t pid, struct process_cgroups *cgroups, struct error *err)
{
    AUTO_FREE char *path = pid ? xasprintf("/proc/%d/cgroup", pid) : xstrdup("/proc/self/cgroup");
    char *text;

    if (file_read(path, FILE_LIMIT, &text, NULL, err) < 0)
        return error_code(err);
    *cgroups = process_cgroups_parse(text);
    return 0;
}

bool cgroup_list_has(const char *list, const char *name)
{
    size_t length = strlen(name);

    for (; *list; list += strcspn(list, ","), list += *list == ',')
        if (strcspn(list, ",") == length && strncmp(list, name, length) == 0)
            return true;
    return false;
}

const char *process_cgroups_path(const struct process_cgroups *cgroups, const char *controller)
{
    for (size_t i = 0; i < cgroups->count; i++) {
        const struct cgroup_line *line = &cgroups->lines[i];

        if (*controller ? cgroup_list_has(line->controllers, controller) : !*line->controllers)
            return line->path;
    }
    return NULL;
}

/* Tries each suffix of the kernel's path, since we do not know which subtree is mounted. */
static bool is_in(const char *kernel_path, const char *cgroup)
{
    for (const char *tail = kernel_path; tail; tail = strchr(tail + 1, '/'))
        if (path_below(tail, cgroup))
            return true;
    return false;
}

bool process_cgroups_any_in(const struct process_cgroups *cgroups, const char *cgroup)
{
    for (size_t i = 0; i < cgroups->count; i++)
        if (is_in(cgroups->lines[i].path, cgroup))
            return true;
    return false;
}

/* A v1 host may lack one of the two controllers. The other's path is then used for both. */
static bool find_counting_paths(const struct process_cgroups *cgroups,
                                const struct cgroup_layout *layout, const char **cpu,
                                const char **memory)
{
    bool v2 = layout->mode == CGROUP_V2;

    *cpu = process_cgroups_path(cgroups, v2 ? "" : "cpuacct");
    *memory = process_cgroups_path(cgroups, v2 ? "" : "memory");
    *cpu = *cpu ? *cpu : *memory;
    *memory = *memory ? *memory : *cpu;
    return *cpu != NULL;
}

bool process_cgroups_counted_in(const struct process_cgroups *cgroups,
                                const struct cgroup_layout *layout, const char *cgroup)
{
    const char *cpu, *memory;

    return find_counting_paths(cgroups, layout, &cpu, &memory) && is_in(cpu, cgroup) &&
           is_in(memory, cgroup);
}

/* The longest suffix of the kernel's path that contains `id` and exists below the mount point. */
static const char *mounted_tail(const struct cgroup_layout *layout, const char *controller,
                                const char *kernel_path, const char *id)
{
    /* A path that starts with "/.." lies outside our cgroup namespace. */
    if (path_below(kernel_path, "/.."))
        return NULL;
    for (const char *tail = kernel_path; tail && strstr(tail, id); tail = strchr(tail + 1, '/')) {
        AUTO_FREE char *dir = cgroup_file_path(layout, controller, tail, "");

        if (access(dir, F_OK) == 0)
            return tail;
    }
    return NULL;
}

char *process_cgroups_mounted_path(const struct cgroup_layout *layout, const char *controller,
                                   const char *kernel_path)
{
    const char *tail = mounted_tail(layout, controller, kernel_path, "");

    return tail ? xstrdup(tail) : NULL;
}

char *process_cgroups_find_own(const struct process_cgroups *cgroups,
                               const struct cgroup_layout *layout, const char *id)
{
    const char *cpu, *memory;

    if (!find_counting_paths(cgroups, layout, &cpu, &memory))
        return NULL;
    const char *by_cpu = mounted_tail(layout, "cpuacct", cpu, id);
    const char *by_memory = mounted_tail(layout, "memory", memory, id);

    if (cpu == memory) /* v2, or only one of the controllers */
        by_cpu = by_memory = by_cpu ? by_cpu : by_memory;
    return by_cpu && by_memory && strcmp(by_cpu, by_memory) == 0 ? xstrdup(by_cpu) : NULL;
}
