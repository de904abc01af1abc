/*
 * Usage: inside PID [PROCFS]. Prints the PID and host name that a process sees, and the host PID of
 * its init.
 */
#include <errno.h>
#include <nsinspect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static int read_names(void *names)
{
    return uname(names);
}

static int names_inside(const char *procfs, pid_t pid, struct utsname *names)
{
    struct nsi_query query = NSI_QUERY_INIT;
    struct nsi_snapshot *snapshot;
    int returned;

    query.proc_root = procfs;
    query.pids = &pid;
    query.pid_count = 1;
    int r = nsi_snapshot_take(&query, &snapshot);
    if (r < 0)
        return r;
    const struct nsi_task *task = nsi_snapshot_task(snapshot, 0);
    int fd = task ? nsi_task_open(snapshot, task) : -ESRCH;
    nsi_snapshot_free(snapshot);
    if (fd < 0)
        return fd;
    r = nsi_task_fork_inside(fd, NSI_ALL_KINDS, read_names, names, sizeof(*names), &returned);
    close(fd);
    return r;
}

int main(int argc, char **argv)
{
    pid_t pid = argc > 1 ? (pid_t)strtol(argv[1], NULL, 10) : getpid(), inner, init;
    const char *procfs = argc > 2 ? argv[2] : NULL;
    struct utsname names;
    int r = nsi_pid_to_inner(procfs, pid, pid, &inner);

    if (r == 0)
        r = nsi_pid_to_outer(procfs, pid, 1, &init);
    if (r == 0)
        r = names_inside(procfs, pid, &names);
    if (r != 0) {
        fprintf(stderr, "process %d: %s\n", pid, strerror(-r));
        return 1;
    }
    printf("PID %d on %s, whose init is %d here\n", inner, names.nodename, init);
    return 0;
}
