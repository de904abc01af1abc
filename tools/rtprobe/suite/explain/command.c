#include "suite/explain/command.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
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

/* The processes to stop. */
struct family {
    struct pids pids;
    int *pidfds;
    size_t count;
};

/* `parent_fd` is the parent's pidfd, or -1 for ourselves. */
static void add_children(struct family *family, pid_t parent, int parent_fd,
                         const struct pids *spared)
{
    AUTO_PIDS struct pids children = {0};

    pids_add_children(&children, parent);
    for (size_t i = 0; i < children.count; i++) {
        pid_t pid = children.items[i];
        bool is_new = !pids_include(spared, pid) && !pids_include(&family->pids, pid);
        AUTO_CLOSE int pidfd = is_new ? process_open(pid) : -1;

        /* Either PID may have been reused, unless both processes are still there now. */
        if (pidfd < 0 || process_parent(pid) != parent ||
            (parent_fd >= 0 && process_exited(parent_fd, 0)))
            continue;
        pids_add(&family->pids, pid);
        *ARRAY_APPEND(family->pidfds, family->count) = fd_take(&pidfd);
    }
}

/* We are a subreaper, so the command's orphans are among our own children. */
static void add_descendants(struct family *family, const struct pids *earlier_children)
{
    add_children(family, getpid(), -1, earlier_children);
    for (size_t i = 0; i < family->count; i++)
        add_children(family, family->pids.items[i], family->pidfds[i], earlier_children);
}

/* Stops the command and its descendants. A daemon that it talks to is none of those. */
static void stop_command(struct nsi_child *child, const struct pids *earlier_children)
{
    struct family family = {0};

    add_descendants(&family, earlier_children);
    for (size_t i = 0; i < family.count; i++)
        process_signal(family.pidfds[i], SIGTERM);
    process_exited(child->pidfd, GRACE_MS);
    add_descendants(&family, earlier_children);
    process_kill_all(family.pidfds, family.count);
    process_kill(child->pidfd);
    fd_close(&child->pidfd);
    for (size_t i = 0; i < family.count; i++)
        close(family.pidfds[i]);
    pids_clear(&family.pids);
    free(family.pidfds);
}

static int spawn_with(const struct inheritance *inherited, const struct nsi_spawn *spawn,
                      struct nsi_child *child)
{
    mode_t own_umask = umask(inherited->umask);
    struct rlimit own_limit;

    getrlimit(RLIMIT_NOFILE, &own_limit);
    setrlimit(RLIMIT_NOFILE, &inherited->open_files);
    int r = nsi_child_spawn(spawn, child);
    setrlimit(RLIMIT_NOFILE, &own_limit);

    /* With many CPUs, tracing holds so many descriptors that the pidfd is over that limit. */
    if (r == -EMFILE && (r = nsi_child_spawn(spawn, child)) == 0)
        prlimit(child->pid, RLIMIT_NOFILE, &inherited->open_files, NULL);
    umask(own_umask);
    return r;
}

static int await_command(struct nsi_child *child, const struct pids *earlier_children,
                         uint64_t timeout_ns, struct nsi_exit *ended, struct error *err)
{
    int r = wait_readable(child->pidfd, child->exec_ns + timeout_ns);

    if (r >= 0 && (r = nsi_child_wait(child, 0, ended)) == 0)
        return 0;
    stop_command(child, earlier_children);
    if (r == -ETIMEDOUT)
        return error_set(err, ETIMEDOUT, "the command timed out after %s (--timeout allows more)",
                         format_quantity((double)timeout_ns, "ns").text);
    return error_set(err, -r, "the wait for the command was interrupted");
}

/* The command gets the mounts, directory, environment and terminal that it would have had without
 * rtprobe. */
static int run_command(const struct session *session, const char *path, const struct strings *argv,
                       struct phase_bounds *bounds, int *exit_status, struct error *err)
{
    const struct inheritance *inherited = &session->workspace.inherited;
    AUTO_PIDS struct pids earlier_children = {0};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO_CLOSE int error_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    struct nsi_child child;
    struct nsi_exit ended;

    spawn.path = path;
    spawn.argv = strings_argv(argv);
    spawn.envp = strings_argv(&inherited->environment);
    spawn.directory = directory;
    spawn.stdio[STDOUT_FILENO] = error_fd; /* our stdout may be JSON */
    spawn.namespace_fds = &inherited->mounts_fd;
    spawn.namespace_count = session->workspace.private_mounts;
    spawn.cpu_set = &session->settings.cpus;
    spawn.cpu_set_bytes = sizeof(session->settings.cpus);

    pids_add_children(&earlier_children, getpid());
    int r = spawn_with(inherited, &spawn, &child);
    if (r < 0) {
        *exit_status = r == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return error_set(err, -r, "cannot run %s: %s", path, strerror(-r));
    }
    if (await_command(&child, &earlier_children, session->settings.timeout_ns, &ended, err) < 0)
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
