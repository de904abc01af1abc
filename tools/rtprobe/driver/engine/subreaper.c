#include "driver/engine/subreaper.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "util/cpus.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/stop.h"

#define STARTUP_SECONDS 120
#define DESCENDANT_DEATH_MS 500
/*
 * Not SIGINT or SIGTERM: a terminal or timeout(1) sends those to our whole process group, and we
 * need the daemon afterwards to clean up.
 */
#define STOP_SIGNAL SIGUSR1

static int check_process(int pidfd, int log_fd, struct error *err)
{
    if (!process_exited(pidfd, 0))
        return 0;

    AUTO_FREE char *line = log_cause(log_fd);
    return error_set(err, ECONNRESET, "the daemon died; its log says: %s", line);
}

static int await_socket(int pidfd, int log_fd, const char *socket, bool heeds_stop,
                        struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + STARTUP_SECONDS * NS_PER_S;

    while (access(socket, F_OK) < 0) {
        if (check_process(pidfd, log_fd, err) < 0)
            return error_code(err);
        if (nsi_clock_now_ns() > deadline_ns)
            return error_set(err, ETIMEDOUT, "the daemon made no socket in %d s", STARTUP_SECONDS);

        const struct deadline pause = {nsi_clock_now_ns() + 5 * NS_PER_MS, -1, heeds_stop};
        if (deadline_wait(&pause, -1, 0) == -ECANCELED)
            return error_set(err, ECANCELED, "interrupted");
    }
    return 0;
}

static int spawn_process(const struct subreaper_spec *spec, const struct daemon_process *process,
                         int log_fd, struct nsi_child *child, struct error *err)
{
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    AUTO_CLOSE int null_fd = spawn.stdio[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    cpu_set_t cpus;

    if (null_fd < 0)
        return error_errno(err, "cannot open /dev/null");
    if (spec->cpus) {
        if (cpus_parse(spec->cpus, &cpus, err) < 0)
            return error_code(err);
        spawn.cpu_set = &cpus;
        spawn.cpu_set_bytes = sizeof(cpus);
    }
    spawn.path = process->argv.items[0];
    spawn.argv = strings_argv(&process->argv);
    spawn.envp = strings_argv(&process->env);
    spawn.directory = "/";
    spawn.stdio[1] = spawn.stdio[2] = log_fd;
    spawn.new_session = true;
    if (spec->cgroups)
        container_cgroups_place(spec->cgroups, &spawn);

    int r = nsi_child_spawn(&spawn, child);
    if (r < 0) {
        child->pid = 0;
        return error_set(err, -r, "cannot run %s: %s", spawn.path, strerror(-r));
    }
    return await_socket(child->pidfd, log_fd, process->socket, !spec->for_clean_up, err);
}

void subreaper_end_process(int pidfd, int grace_ms)
{
    if (grace_ms && process_signal(pidfd, SIGTERM) == 0)
        process_exited(pidfd, grace_ms);
    process_kill(pidfd);
}

static void end_child(pid_t pid, int grace_ms)
{
    AUTO_CLOSE int pidfd = process_open(pid); /* the PID is not reused until we reap it */

    subreaper_end_process(pidfd, grace_ms);
    waitpid(pid, NULL, 0);
}

/*
 * A shim may have moved itself out of the run's cgroup, as Kata's does. Each process that we kill
 * leaves its children to us.
 */
static void end_descendants(void)
{
    for (bool found = true; found;) {
        AUTO_FREE char *path = xasprintf("/proc/self/task/%d/children", (int)getpid());
        AUTO_PIDS struct pids children = {0};

        pids_add_from_file(&children, path);
        found = false;
        for (size_t i = 0; i < children.count; i++) {
            AUTO_CLOSE int pidfd = process_open(children.items[i]);

            /* A frozen process does not die yet, and is left to the sweep of its cgroup. */
            if (process_is_our_child(pidfd) && process_signal(pidfd, SIGKILL) == 0 &&
                process_exited(pidfd, DESCENDANT_DEATH_MS))
                found |= waitpid(children.items[i], NULL, WNOHANG) > 0;
        }
    }
}

/*
 * Reaps orphans until STOP_SIGNAL comes or one of `children` exits. Sets the PID of the exited
 * child to 0.
 */
static void reap(const sigset_t *signals, struct nsi_child *children)
{
    do {
        for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) > 0;) {
            for (size_t i = 0; i < SUBREAPER_MAX_PROCESSES; i++) {
                if (children[i].pid == ended) {
                    children[i].pid = 0;
                    return;
                }
            }
        }
    } while (sigwaitinfo(signals, NULL) != STOP_SIGNAL);
}

/* Writes a `struct error` to `report_fd`. Its code is 0 if every daemon started. */
static _Noreturn void subreaper_main(const struct subreaper_spec *spec, pid_t parent, int log_fd,
                                     int report_fd)
{
    struct nsi_child children[SUBREAPER_MAX_PROCESSES] = {0};
    struct error err = {0};
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, STOP_SIGNAL);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, STOP_SIGNAL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int r = spec->prepare ? spec->prepare(spec->context, &err) : 0;
    for (size_t i = 0; i < SUBREAPER_MAX_PROCESSES && r == 0; i++)
        if (spec->processes[i].argv.count)
            r = spawn_process(spec, &spec->processes[i], log_fd, &children[i], &err);
    if (r == 0)
        err.code = 0;
    fd_write_all(report_fd, &err, sizeof(err));
    close_range(0, ~0U, 0); /* above all, we must not hold the journal's lock */
    setsid();

    if (r == 0 && getppid() == parent)
        reap(&signals, children);
    for (size_t i = SUBREAPER_MAX_PROCESSES; i-- > 0;)
        if (children[i].pid > 0)
            end_child(children[i].pid, spec->grace_ms);
    if (spec->ends_descendants)
        end_descendants();
    if (spec->scratch_dir)
        tree_remove(spec->scratch_dir, &err);
    _exit(0);
}

int subreaper_fork(struct subreaper *subreaper, const struct subreaper_spec *spec,
                   struct error *err)
{
    AUTO_CLOSE int log_fd = memfd_create("daemon", MFD_CLOEXEC);
    pid_t parent = getpid();
    struct error report;
    int ends[2];

    if (log_fd < 0 || fcntl(log_fd, F_SETFL, O_APPEND) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot open a log and a pipe");
    AUTO_CLOSE int report_fd = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        subreaper_main(spec, parent, log_fd, ends[1]);
    fd_close(&ends[1]);
    if (pid < 0)
        return error_errno(err, "cannot fork");

    *subreaper = (struct subreaper){pid, process_open(pid), fd_take(&log_fd)};
    if (subreaper->pidfd < 0 || read(report_fd, &report, sizeof(report)) != sizeof(report))
        return error_set(err, EIO, "the process that was to start the daemon died");
    *err = report;
    return report.code ? error_code(err) : 0;
}

void subreaper_spec_clear(struct subreaper_spec *spec)
{
    for (size_t i = 0; i < SUBREAPER_MAX_PROCESSES; i++) {
        strings_clear(&spec->processes[i].argv);
        strings_clear(&spec->processes[i].env);
        free(spec->processes[i].socket);
    }
}

int subreaper_check(const struct subreaper *subreaper, struct error *err)
{
    return subreaper->pid ? check_process(subreaper->pidfd, subreaper->log_fd, err) : 0;
}

void subreaper_stop(struct subreaper *subreaper)
{
    siginfo_t ended;

    if (!subreaper->pid)
        return;
    process_signal(subreaper->pidfd, STOP_SIGNAL);
    waitid(P_PIDFD, (id_t)subreaper->pidfd, &ended, WEXITED);
    fd_close(&subreaper->pidfd);
    fd_close(&subreaper->log_fd);
    subreaper->pid = 0;
}
