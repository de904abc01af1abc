/* The exec command: starts another process in a running container. */
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "rtmini.h"

/*
 * The namespaces that the child joins only after it has entered the cgroup. The mount and cgroup
 * namespaces must wait because they hide the host's cgroup files. The user namespace should wait
 * too: from inside it, setns() is denied while init has changed its UID but not yet called exec.
 * But only root can join the user namespace late, since other users need its capabilities to join
 * the other namespaces.
 */
static unsigned joined_by_child(void)
{
    return CLONE_NEWNS | CLONE_NEWCGROUP | (geteuid() == 0 ? CLONE_NEWUSER : 0);
}

static int join(const struct container *container, unsigned kinds, struct error *err)
{
    kinds &= container->namespaces;
    if (kinds && setns(container->pidfd, (int)kinds) < 0)
        return error_errno(err, "cannot enter container %s", container->id);
    return 0;
}

static _Noreturn void run_child(const struct container *container, unsigned kinds,
                                struct launch *launch)
{
    struct error err;

    if (cgroups_join(container, &err) == 0 && join(container, kinds, &err) == 0 &&
        launch_start_session(launch, -1, &err) == 0 && process_prepare(launch, &err) == 0)
        process_execute(launch, &err);
    child_fail(launch, &err);
}

static int fork_and_wait(const struct container *container, struct launch *launch, int channel,
                         struct error *err)
{
    unsigned later = joined_by_child();
    AUTO_CLOSE int pidfd = -1;

    /* Until exec, the container can see the child, and must not reach our fds through /proc. */
    prctl(PR_SET_DUMPABLE, 0);
    /* Joining a PID namespace affects only later children, so we have to fork. */
    if (join(container, ~later, err) < 0)
        return error_code(err);
    pid_t pid = cgroups_fork(container, 0, &pidfd, err);
    if (pid < 0)
        return pid;
    if (pid == 0)
        run_child(container, later, launch);
    fd_close(&launch->channel_fd);

    int r = channel_receive(channel, err); /* a successful exec closes the channel */
    int code = process_wait(pid);
    return r == -EPIPE ? code : r;
}

int command_exec(const struct request *request, struct error *err)
{
    CONTAINER(container);
    LAUNCH(launch);
    AUTO_JSON json_object *config = NULL;
    AUTO_JSON json_object *process = NULL;
    AUTO_CLOSE int channel = -1;

    if (state_load(&container, request, err) < 0)
        return error_code(err);
    enum status status = state_status(&container);
    if (status != STATUS_RUNNING && status != STATUS_CREATED)
        return error_set(err, EBUSY, "cannot enter container %s: it is %s", request->id,
                         status_name(status));

    AUTO_FREE char *path = state_path(&container, "config.json");
    if (document_read(path, DOCUMENT_CONFIG, &config, err) < 0 ||
        document_read(request->process, DOCUMENT_PROCESS, &process, err) < 0)
        return error_code(err);
    if (!get(process, "capabilities"))
        json_object_object_add(process, "capabilities",
                               json_object_get(get(get(config, "process"), "capabilities")));
    launch.process = process;
    json_object *profile = get(get(config, "linux"), "seccomp");
    if (filter_obtain(request->root, profile, &launch.filter, err) < 0 ||
        launch_open(&launch, request->console_socket, &channel, err) < 0)
        return error_code(err);

    /*
     * Skip exit handlers: LeakSanitizer's handler forks a process, which would run in the
     * container.
     */
    int code = fork_and_wait(&container, &launch, channel, err);
    if (code < 0)
        fprintf(stderr, "rtmini: %s\n", err->message);
    _exit(code < 0 ? 1 : code);
}
