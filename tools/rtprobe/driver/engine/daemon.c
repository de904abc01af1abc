#include "driver/engine/daemon.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/file.h"
#include "driver/engine/daemon_config.h"
#include "util/message.h"

#define KEY_QUOTAS "/proc/sys/kernel/keys"

/* Binds the directory open at `fd` to its old path, if that has just been hidden. */
static int uncover(int fd, const char *path, struct error *err)
{
    AUTO_FREE char *source = xasprintf("/proc/self/fd/%d", fd);

    if (access(path, F_OK) == 0)
        return 0;
    if (directory_make(path, 0755, err) < 0)
        return error_code(err);
    return mount(source, path, NULL, MS_BIND | MS_REC, NULL) < 0
               ? error_errno(err, "cannot bind %s", path)
               : 0;
}

/* Engines have fixed paths, for locks, keys and caches, that they would share with the user's. */
static int hide_host_state(const struct workspace *workspace, struct error *err)
{
    static const char *const hidden[] = {"/run", "/var/lib", "/etc/docker", "/dev/shm"};
    AUTO_CLOSE int work_fd = open(workspace->work_dir, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int state_fd = open(workspace->state_dir, O_PATH | O_CLOEXEC);
    AUTO_FREE char *resolver = realpath("/etc/resolv.conf", NULL);

    for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
        if (mount("rtprobe", hidden[i], "tmpfs", MS_NOSUID, "mode=755") < 0 && errno != ENOENT)
            return error_errno(err, "cannot hide %s", hidden[i]);
    if (uncover(work_fd, workspace->work_dir, err) < 0 ||
        uncover(state_fd, workspace->state_dir, err) < 0)
        return error_code(err);

    /* Engines copy this file, which is often a link into /run. */
    if (resolver && access(resolver, F_OK) < 0) {
        AUTO_FREE char *dir = xstrndup(resolver, (size_t)(strrchr(resolver, '/') - resolver));
        if (directory_make(dir, 0755, err) < 0 || file_write(resolver, "", err) < 0)
            return error_code(err);
    }

    /* dockerd would raise these for the whole host. */
    if (mount(KEY_QUOTAS, KEY_QUOTAS, NULL, MS_BIND, NULL) == 0 &&
        mount(NULL, KEY_QUOTAS, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL) < 0)
        return error_errno(err, "cannot protect " KEY_QUOTAS);
    return 0;
}

static int enter_namespaces(const void *workspace, struct error *err)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};

    if (unshare(CLONE_NEWNS | CLONE_NEWNET) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_errno(err, "cannot make its namespaces");
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
        return error_errno(err, "cannot bring up its loopback");
    return hide_host_state(workspace, err);
}

int daemon_start(struct daemon *daemon, const struct workspace *workspace,
                 const struct daemon_spec *spec, struct error *err)
{
    AUTO_SUBREAPER_SPEC struct subreaper_spec kept = {
        .cgroups = &daemon->cgroups,
        .cpus = spec->cpus,
        .prepare = enter_namespaces,
        .context = workspace,
    };

    if (workspace->rootless)
        return error_set(err, EPERM, "it needs root");
    if (!workspace->cgroup)
        return error_set(err, EPERM, "it needs a cgroup: %s", workspace->no_cgroup_why);

    daemon->dir = xasprintf("%s/%s", workspace->work_dir, spec->name);
    daemon->socket = xasprintf("%s/%s.sock", workspace->state_dir, spec->name);
    if (container_cgroups_open(&daemon->cgroups, workspace, spec->name, err) < 0 ||
        directory_make(daemon->dir, 0700, err) < 0 ||
        daemon_configure(daemon, spec, kept.processes, err) < 0)
        return error_code(err);
    return subreaper_fork(&daemon->subreaper, &kept, err);
}

void daemon_stop(struct daemon *daemon)
{
    struct error err;

    subreaper_stop(&daemon->subreaper);
    if (container_cgroups_close(&daemon->cgroups, &err) < 0)
        message("%s", err.message);
    free(daemon->dir);
    free(daemon->socket);
    *daemon = (struct daemon){0};
}
