#include "suite/explain/command.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "util/message.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/stop.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128
/* A client such as `docker run` needs time to stop what it has asked a daemon for. */
#define GRACE_MS 3000

/* Processes that descend from the command. The first is the command itself. */
struct family {
    pid_t *pids;
    int *pidfds;
    size_t count, pidfd_count;
};

static void family_add(struct family *family, pid_t pid, int pidfd)
{
    *ARRAY_APPEND(family->pids, family->count) = pid;
    *ARRAY_APPEND(family->pidfds, family->pidfd_count) = pidfd;
}

static void family_add_descendants(struct family *family)
{
    for (size_t i = 0; i < family->count; i++) {
        AUTO_PIDS struct pids children = {0};
        pid_t parent = family->pids[i];

        pids_add_children(&children, parent);
        for (size_t j = 0; j < children.count; j++) {
            AUTO_CLOSE int pidfd = process_open(children.items[j]);

            /* Either PID may have been reused, unless both processes are still there now. */
            if (pidfd >= 0 && process_parent(children.items[j]) == parent &&
                !process_exited(family->pidfds[i], 0))
                family_add(family, children.items[j], fd_take(&pidfd));
        }
    }
}

/* Stops the command and its present descendants. A daemon that it talks to is none of those. */
static void stop_command(const struct nsi_child *child)
{
    struct family family = {0};

    family_add(&family, child->pid, child->pidfd);
    family_add_descendants(&family);
    for (size_t i = 0; i < family.count; i++)
        process_signal(family.pidfds[i], SIGTERM);
    process_exited(child->pidfd, GRACE_MS);
    family_add_descendants(&family);
    process_kill_all(family.pidfds, family.count);
    for (size_t i = 0; i < family.count; i++)
        close(family.pidfds[i]);
    free(family.pids);
    free(family.pidfds);
}

static int await_command(struct nsi_child *child, uint64_t timeout_ns, struct nsi_exit *ended,
                         struct error *err)
{
    int r = wait_readable(child->pidfd, child->exec_ns + timeout_ns);

    if (r >= 0 && (r = nsi_child_wait(child, 0, ended)) == 0)
        return 0;
    stop_command(child);
    if (r == -ETIMEDOUT)
        return error_set(err, ETIMEDOUT, "the command timed out after %s (--timeout allows more)",
                         format_quantity((double)timeout_ns, "ns").text);
    return error_set(err, -r, "the wait for the command was interrupted");
}

/* The command gets the mounts, directory and terminal that it would have had without rtprobe. */
static int run_command(const struct session *session, const char *path, const struct strings *argv,
                       struct phase_bounds *bounds, int *exit_status, struct error *err)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO_CLOSE int error_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    struct nsi_child child;
    struct nsi_exit ended;

    spawn.path = path;
    spawn.argv = strings_argv(argv);
    spawn.directory = directory;
    spawn.stdio[STDOUT_FILENO] = error_fd; /* our stdout may be JSON */
    spawn.namespace_fds = &session->workspace.outer_mounts_fd;
    spawn.namespace_count = session->workspace.private_mounts;
    spawn.cpu_set = &session->settings.cpus;
    spawn.cpu_set_bytes = sizeof(session->settings.cpus);

    int r = nsi_child_spawn(&spawn, &child);
    if (r < 0) {
        *exit_status = r == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return error_set(err, -r, "cannot run %s: %s", path, strerror(-r));
    }
    if (await_command(&child, session->settings.timeout_ns, &ended, err) < 0)
        return error_code(err);
    *bounds = (struct phase_bounds){child.exec_ns, ended.exit_ns};
    *exit_status = WIFEXITED(ended.status) ? WEXITSTATUS(ended.status)
                                           : STATUS_SIGNALLED + WTERMSIG(ended.status);
    return 0;
}

int command_measure(struct tracing *tracing, struct trial *trial, const struct strings *argv,
                    int *exit_status, struct error *err)
{
    AUTO_FREE char *path = NULL;
    struct phase_bounds bounds = {0};
    struct timeline timeline;

    if (program_find(argv->items[0], &path, err) < 0) {
        bool exists = strchr(argv->items[0], '/') && access(argv->items[0], F_OK) == 0;

        *exit_status = exists ? STATUS_CANNOT_RUN : STATUS_NOT_FOUND;
        return error_code(err);
    }
    progress_clear();
    if (capture_begin(tracing->capture, err) < 0)
        return error_code(err);

    int r = run_command(trial_session(trial), path, argv, &bounds, exit_status, err);
    if ((r = tracing_end(tracing, trial, r, &timeline, err)) <= 0)
        return r;
    tracing_record(tracing, trial, &timeline, PHASE_COMMAND, bounds);
    timeline_clear(&timeline);
    return 0;
}
