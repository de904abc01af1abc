/*
 * Runs rtprobe in the node's mount and cgroup namespaces. The node's runtimes need the node's
 * libraries, sockets and cgroups, and its engines must see the files that rtprobe creates. The
 * pod's image, which holds rtprobe, is made visible there as one mount.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "rtjob/rtjob.h"

/* Before glibc 2.36, only <linux/mount.h> has these, and it clashes with <sys/mount.h>. */
#ifndef OPEN_TREE_CLONE
#define OPEN_TREE_CLONE 1
#define MOVE_MOUNT_F_EMPTY_PATH 4
#endif

static int join_node_namespace(const char *kind, struct error *err)
{
    AUTO_FREE char *path = xasprintf("/proc/1/ns/%s", kind);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || setns(fd, 0) < 0)
        return error_errno(err, "cannot enter the node's %s namespace", kind);
    return 0;
}

/*
 * Mounts the image in a copy of the node's mount namespace, so the node never sees it. rtjob stays
 * in that copy, to keep the copy alive after rtprobe has unshared a mount namespace of its own.
 * Otherwise rtprobe's /proc/self/exe would no longer lead to its helper programs.
 */
static int mount_image(int image_fd, const char *home, struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) ||
        syscall(SYS_move_mount, image_fd, "", AT_FDCWD, home, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "cannot mount the image on %s", home);
    return 0;
}

/* Returns only if it fails. */
static int exec_rtprobe(const char *home, char **flags, struct error *err)
{
    AUTO_FREE char *dir = xasprintf("%s/job", home);
    AUTO_STRINGS struct strings argv = {0};

    if (chdir(dir) < 0)
        return error_errno(err, "cannot enter %s", dir);
    strings_addf(&argv, "%s/bin/ld.so", home);
    strings_add(&argv, "--library-path");
    strings_addf(&argv, "%s/lib", home);
    strings_addf(&argv, "%s/bin/rtprobe", home);
    strings_add_all(&argv, (const char *const[]){"run", "../plan/" JOB_PLAN_NAME, "--json", NULL});
    strings_add_all(&argv, (const char *const *)flags);
    execv(argv.items[0], argv.items);
    return error_errno(err, "cannot run rtprobe");
}

static int redirect(int dir_fd, const char *name, int target, struct error *err)
{
    AUTO_CLOSE int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    return fd < 0 || dup2(fd, target) < 0 ? error_errno(err, "cannot create %s", name) : 0;
}

/*
 * Waits for rtprobe and returns its exit code. On SIGTERM or at the time limit, sends it SIGTERM,
 * so that it cleans up and prints a partial result.
 */
static int supervise(pid_t child, const sigset_t *signals, unsigned limit_s)
{
    bool timed_out = false;
    int status = 0;

    alarm(limit_s);
    while (waitpid(child, &status, WNOHANG) == 0) {
        int signal = sigwaitinfo(signals, NULL);

        timed_out |= signal == SIGALRM;
        if (signal == SIGALRM || signal == SIGTERM)
            kill(child, SIGTERM);
    }
    if (timed_out)
        return JOB_TIMED_OUT;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int fork_and_measure(int dir_fd, unsigned limit_s, char **flags, struct error *err)
{
    char home[] = "/run/rtprobe-job-XXXXXX";
    sigset_t signals, usual;

    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &usual);

    AUTO_CLOSE int image_fd =
        (int)syscall(SYS_open_tree, AT_FDCWD, JOB_HOME, OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE);
    if (image_fd < 0)
        return error_errno(err, "cannot copy the image's mount (it needs a privileged pod)");
    if (join_node_namespace("cgroup", err) < 0 || join_node_namespace("mnt", err) < 0)
        return error_code(err);
    if (!mkdtemp(home))
        return error_errno(err, "cannot create a directory in the node's /run");
    if (mount_image(image_fd, home, err) < 0) {
        rmdir(home);
        return error_code(err);
    }

    pid_t child = fork();
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &usual, NULL);
        if (redirect(dir_fd, JOB_RESULT, STDOUT_FILENO, err) == 0 &&
            redirect(dir_fd, JOB_MESSAGES, STDERR_FILENO, err) == 0)
            exec_rtprobe(home, flags, err);
        fprintf(stderr, "%s\n", err->message);
        _exit(127);
    }
    int code = child < 0 ? error_errno(err, "cannot fork") : supervise(child, &signals, limit_s);
    umount2(home, MNT_DETACH);
    rmdir(home);
    return code;
}

static int measure(unsigned limit_s, char **flags, struct error *err)
{
    AUTO_CLOSE int dir_fd = open(JOB_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return error_errno(err, "cannot open " JOB_DIR);

    umask(022); /* the container that sends the result is not root */
    int code = fork_and_measure(dir_fd, limit_s, flags, err);
    if (code < 0)
        return code;

    AUTO_CLOSE int fd = openat(dir_fd, JOB_EXIT_CODE, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    return fd < 0 || dprintf(fd, "%d", code) < 0 ? error_errno(err, "cannot save the outcome") : 0;
}

/* Succeeds even if rtprobe fails, so that the pod stays and a partial result can be collected. */
int job_measure(unsigned limit_s, char **flags)
{
    struct error err;

    if (measure(limit_s, flags, &err) == 0)
        return 0;
    fprintf(stderr, "rtjob: %s\n", err.message);
    return 1;
}
