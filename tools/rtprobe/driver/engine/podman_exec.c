/*
 * Ends the monitors of finished execs. After an exec through the API, Podman leaves two conmon
 * processes asleep for five minutes, and with systemd their scope, even if the container is
 * removed. No API call ends them. All that they would do is remove the exec's record, which goes
 * with the container anyway.
 */
#include <dirent.h>
#include <string.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/engine/engine.h"
#include "util/text.h"

#define COMMAND_LINE_LIMIT (64 << 10)
#define MAX_SCANS 5

static bool is_exec_monitor(pid_t pid, const char *name_prefix)
{
    AUTO_FREE char *comm_path = xasprintf("/proc/%d/comm", pid);
    AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", pid);
    AUTO_FREE char *comm = NULL;
    AUTO_FREE char *words = NULL;
    bool is_ours = false, lingers = false;
    struct error ignored;
    size_t length;

    /* Test the name first, since reading the command line of a stuck process can block. */
    if (file_read(comm_path, 64, &comm, NULL, &ignored) < 0 || strcmp(comm, "conmon\n") != 0 ||
        file_read(path, COMMAND_LINE_LIMIT, &words, &length, &ignored) < 0)
        return false;
    for (const char *word = words, *previous = ""; word < words + length;
         previous = word, word += strlen(word) + 1) {
        is_ours |= strcmp(previous, "-n") == 0 && text_starts_with(word, name_prefix);
        lingers |= strcmp(word, "--exit-delay") == 0;
    }
    return is_ours && lingers;
}

/* Returns whether it found any. */
static bool kill_monitors(const char *name_prefix)
{
    DIR *processes = opendir("/proc");
    bool found = false;

    if (!processes)
        return false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid <= 0 || !is_exec_monitor(pid, name_prefix))
            continue;
        /* Test again once the pidfd is open, in case the PID has been reused. */
        AUTO_CLOSE int pidfd = process_open(pid);
        if (pidfd >= 0 && is_exec_monitor(pid, name_prefix) && process_kill(pidfd) == 0)
            found = true;
    }
    closedir(processes);
    return found;
}

void podman_end_exec_monitors(const char *name_prefix)
{
    /* A monitor forks its second process when the exec ends, which may be during a scan. */
    for (int scans = 0; scans < MAX_SCANS && kill_monitors(name_prefix); scans++)
        continue;
}
