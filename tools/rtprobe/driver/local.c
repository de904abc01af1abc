#include "driver/local.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/container.h"
#include "util/cpus.h"
#include "util/program.h"

static int open_pipes(struct container *container, struct local *local, struct error *err)
{
    int in[2], out[2];

    if (pipe2(in, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    local->stdin_fd = in[0];
    container->input_fd = in[1];
    if (pipe2(out, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    container->output_fd = out[0];
    local->stdout_fd = out[1];
    return fcntl(out[0], F_SETFL, O_NONBLOCK) < 0 ? error_errno(err, "cannot make a pipe") : 0;
}

int local_prepare(struct container *container, struct local *local, struct workspace *workspace,
                  struct error *err)
{
    const char *cpus = container->spec.limits.cpus;

    *local = (struct local){.stdin_fd = -1,
                            .stdout_fd = -1,
                            .discard_fd = log_open(),
                            .journal = &workspace->journal,
                            .pinned = cpus != NULL};
    if (local->discard_fd < 0)
        return error_errno(err, "cannot open a log");
    int r =
        container->uses_systemd
            ? container_cgroups_open_slices(&local->cgroups, workspace, container->id, cpus, err)
            : container_cgroups_open(&local->cgroups, workspace, container->id, err);
    if (r < 0 || (cpus && cpus_parse(cpus, &local->cpus, err) < 0))
        return error_code(err);
    if (local->cgroups.parent)
        container->bill.ours = xstrdup(local->cgroups.parent);
    local->has_cpuset = cpus && container_cgroups_pin(&local->cgroups, cpus);
    return container->spec.inherit_stdio ? 0 : open_pipes(container, local, err);
}

int local_clear(struct local *local, struct error *err)
{
    fd_close(&local->stdin_fd);
    fd_close(&local->stdout_fd);
    fd_close(&local->discard_fd);
    log_pipe_close(local->log_pipe);
    local->log_pipe = NULL;
    return container_cgroups_close(&local->cgroups, err);
}

/* Opens a new write end of the stdout pipe. If we kept one open, we would never see EOF. */
static int reopen_output(const struct container *container)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", container->output_fd);

    return open(path, O_WRONLY | O_CLOEXEC);
}

/*
 * Reads as empty. A runtime never gets /dev/null: crun and runsc give their standard streams to
 * another user, and so would change the owner of the host's device node.
 */
static int open_empty_input(void)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    close(ends[1]);
    return ends[0];
}

int local_spawn(struct operation *operation, struct local *local, struct nsi_spawn *spawn,
                enum streams streams, struct error *err)
{
    struct container *container = operation->container;
    AUTO_CLOSE int exec_output = streams == STREAMS_EXEC ? reopen_output(container) : -1;
    bool hands_over = streams == STREAMS_CONTAINER;
    bool gives_input = hands_over && local->stdin_fd >= 0;
    AUTO_CLOSE int empty_input = gives_input ? -1 : open_empty_input();
    AUTO_CLOSE int to_log = -1;

    if (!gives_input && empty_input < 0)
        return error_errno(err, "cannot make a pipe");
    if (hands_over && spec_runs_own_program(&container->spec) && !local->log_pipe &&
        log_pipe_open(container->log_fd, &local->log_pipe, &to_log, err) < 0)
        return error_code(err);

    int output = !hands_over ? exec_output : to_log >= 0 ? to_log : local->stdout_fd;
    if (!hands_over || !container->spec.inherit_stdio) {
        spawn->stdio[0] = gives_input ? local->stdin_fd : empty_input;
        spawn->stdio[1] = output >= 0 ? output : local->discard_fd;
        spawn->stdio[2] = to_log >= 0 ? to_log : container->log_fd;
    }
    spawn->new_session = true;
    spawn->cpu_set = local->pinned ? &local->cpus : NULL;
    spawn->cpu_set_bytes = sizeof(local->cpus);
    container_cgroups_place(&local->cgroups, spawn);

    int r = nsi_child_spawn(spawn, &operation->child);
    if (r < 0)
        return error_set(err, -r, "cannot run %s: %s", spawn->path, strerror(-r));
    operation->begin_ns = operation->child.exec_ns;
    operation->fd = operation->child.pidfd;
    if (hands_over) {
        fd_close(&local->stdin_fd);
        fd_close(&local->stdout_fd);
    }
    return OPERATION_PENDING;
}

int local_reap(struct operation *operation, struct error *err)
{
    struct container *container = operation->container;
    struct nsi_exit ended;

    int r = nsi_child_wait(&operation->child, 0, &ended);
    if (r == -ETIMEDOUT || r == -EINTR)
        return OPERATION_PENDING;
    if (r < 0) {
        fd_close(&operation->child.pidfd);
        return error_set(err, -r, "cannot wait for it: %s", strerror(-r));
    }
    if (operation->op == OP_RUN)
        container->exit_status = ended.status;
    if (!spec_runs_own_program(&container->spec) && log_is_flooded(container->log_fd))
        return error_set(err, EFBIG, "it flooded stderr with more than 1 MiB");
    if (ended.status == 0)
        return 0;

    AUTO_FREE char *how = status_describe(ended.status);
    AUTO_FREE char *words = container_last_words(container);
    return error_set(err, EIO, "it %s%s%s", how, *words ? ": " : "", words);
}

void local_cancel(struct operation *operation)
{
    struct nsi_child *child = &operation->child;

    if (child->pidfd < 0)
        return;
    /* The child leads a process group, whose ID is not reused until we reap it. */
    kill(-child->pid, SIGKILL);
    process_kill(child->pidfd);
    fd_close(&child->pidfd);
}
