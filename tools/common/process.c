#include "common/process.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"

#define PARENT_FIELD 4
#define START_TIME_FIELD 22
#define KILL_TIMEOUT_MS 2000

int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int process_signal(int pidfd, int number)
{
    return syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0) < 0 && errno != ESRCH ? -errno
                                                                                        : 0;
}

bool process_exited(int pidfd, int timeout_ms)
{
    return poll(&(struct pollfd){pidfd, POLLIN}, 1, timeout_ms) > 0;
}

bool process_is_our_child(int pidfd)
{
    siginfo_t state;

    return waitid(P_PIDFD, (id_t)pidfd, &state, WEXITED | WNOHANG | WNOWAIT) == 0;
}

int process_reap(int pidfd)
{
    siginfo_t ended = {0};

    if (pidfd < 0 || waitid(P_PIDFD, (id_t)pidfd, &ended, WEXITED | WNOHANG) < 0 ||
        ended.si_pid == 0)
        return -1;
    return ended.si_code == CLD_EXITED ? W_EXITCODE(ended.si_status, 0) : ended.si_status;
}

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int process_kill_all(const int *pidfds, size_t count)
{
    AUTO_FREE struct pollfd *dying = xcalloc(count + 1, sizeof(*dying));
    int64_t deadline_ms = now_ms() + KILL_TIMEOUT_MS;
    size_t left = 0;
    int result = 0;

    for (size_t i = 0; i < count; i++) {
        int r = pidfds[i] < 0 ? 0 : process_signal(pidfds[i], SIGKILL);

        if (r < 0)
            result = r;
        else if (pidfds[i] >= 0)
            dying[left++] = (struct pollfd){pidfds[i], POLLIN};
    }
    /* Reap each as it exits: the init of a PID namespace exits only after the rest are reaped. */
    for (int64_t wait_ms; left && (wait_ms = deadline_ms - now_ms()) > 0;) {
        poll(dying, left, (int)wait_ms);
        for (size_t i = left; i-- > 0;) {
            if (dying[i].revents) {
                process_reap(dying[i].fd);
                dying[i] = dying[--left];
            }
        }
    }
    return result;
}

int process_kill(int pidfd)
{
    return process_kill_all(&pidfd, 1);
}

static int64_t stat_field(pid_t pid, int wanted)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/stat", pid);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read(path, 4096, &text, NULL, &ignored) < 0)
        return 0;
    /* The last ")" ends the name, which may contain any character. */
    const char *field = strrchr(text, ')');
    for (int number = 2; field && number < wanted; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoll(field, NULL, 10) : 0;
}

int64_t process_start_ticks(pid_t pid)
{
    return stat_field(pid, START_TIME_FIELD);
}

pid_t process_parent(pid_t pid)
{
    return (pid_t)stat_field(pid, PARENT_FIELD);
}

bool process_shares_namespace(pid_t pid, const char *kind)
{
    AUTO_FREE char *their_path = xasprintf("/proc/%d/ns/%s", pid, kind);
    AUTO_FREE char *our_path = xasprintf("/proc/self/ns/%s", kind);
    struct stat theirs, ours;

    return stat(their_path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}

bool process_is_named(pid_t pid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/comm", pid);
    AUTO_FREE char *line = xasprintf("%s\n", name);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    return file_read(path, 64, &text, NULL, &ignored) == 0 && strcmp(text, line) == 0;
}

bool pids_include(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

void pids_add(struct pids *pids, pid_t pid)
{
    if (!pids_include(pids, pid))
        *ARRAY_APPEND(pids->items, pids->count) = pid;
}

int pids_add_from_file(struct pids *pids, const char *path)
{
    AUTO_FREE char *text = NULL;
    struct error err;

    if (file_read(path, (size_t)64 << 20, &text, NULL, &err) < 0)
        return error_code(&err);
    for (char *rest = text, *word; (word = strtok_r(rest, " \n", &rest));)
        pids_add(pids, (pid_t)strtol(word, NULL, 10));
    return 0;
}

void pids_add_children(struct pids *pids, pid_t parent)
{
    AUTO_FREE char *pattern = xasprintf("/proc/%d/task/*/children", (int)parent);
    glob_t found;

    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            pids_add_from_file(pids, found.gl_pathv[i]);
    globfree(&found);
}

void pids_clear(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){0};
}
