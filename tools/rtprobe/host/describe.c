#include "host/describe.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/file.h"

#define FILE_LIMIT ((size_t)64 << 20)

/* Sets `key` to the rest of the file's first line that starts with `start`, if there is one. */
static void set_from_file(json_object *host, const char *key, const char *path, const char *start)
{
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read(path, FILE_LIMIT, &text, NULL, &ignored) < 0)
        return;
    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
        if (strncmp(line, start, strlen(start)) != 0)
            continue;
        line += strlen(start);
        line += strspn(line, " \t:=\"");
        line[strcspn(line, "\"")] = '\0';
        json_set_text(host, key, line);
        return;
    }
}

json_object *host_describe(const struct workspace *workspace)
{
    json_object *host = json_object_new_object();
    const char *name = getenv("RTPROBE_HOST_NAME");
    struct utsname system;
    struct nsi_mounts *mounts;
    double load;

    uname(&system);
    json_set_text(host, "name", name && *name ? name : system.nodename);
    json_set_text(host, "kernel", system.release);
    json_set_text(host, "cpu", system.machine); /* /proc/cpuinfo has no model name on arm64 */
    set_from_file(host, "cpu", "/proc/cpuinfo", "model name");
    json_set_text(host, "cgroup", cgroup_mode_name(workspace->layout.mode));
    json_set_text(host, "cgroup_view", workspace->layout.mode == CGROUP_V2 ? "v2" : "v1");
    json_set_text(host, "arch", system.machine);
    set_from_file(host, "os", "/etc/os-release", "PRETTY_NAME");
    json_set_int(host, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
    json_set_int(host, "memory_bytes", (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    set_from_file(host, "governor", "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "");
    if (nsi_mounts_read(-1, &mounts) == 0) {
        json_set_int(host, "mounts", (int64_t)nsi_mounts_count(mounts));
        nsi_mounts_free(mounts);
    }
    if (getloadavg(&load, 1) == 1)
        json_set_number(host, "load", (double)(int64_t)(load * 100) / 100);
    json_set_bool(host, "rootless", workspace->rootless);
    return host;
}
