/* The container's first process, from clone() until it executes the user's program. */
#include <linux/keyctl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rtmini.h"

static int bring_up_loopback(struct error *err)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return error_errno(err, "cannot bring up lo");
    return 0;
}

/* The steps that need neither the cgroup nor the ID maps, which the parent is still setting up. */
static int isolate(const struct container *container, json_object *config, unsigned namespaces,
                   struct error *err)
{
    const char *hostname = get_text(config, "hostname");

    if (unshare((int)(namespaces & ~CLONE_NEWCGROUP)) < 0)
        return error_errno(err, "cannot create the namespaces");
    if (namespaces & CLONE_NEWNET && bring_up_loopback(err) < 0)
        return error_code(err);
    if (hostname && *hostname && sethostname(hostname, strlen(hostname)) < 0)
        return error_errno(err, "cannot set the hostname");
    /* Relative paths in the configuration start at the bundle. */
    if (chdir(container->bundle) < 0)
        return error_errno(err, "cannot enter %s", container->bundle);
    return 0;
}

/*
 * Keyrings are not namespaced, so replace the caller's session keyring with an anonymous one that
 * nobody can join.
 */
static int leave_keyring(struct error *err)
{
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS)
        return error_errno(err, "cannot create a session keyring");
    return 0;
}

static int set_up(const struct container *container, json_object *config, unsigned namespaces,
                  struct launch *launch, struct error *err)
{
    json_object *root = get(config, "root");
    AUTO_CLOSE int root_fd = -1;

    umask(0);
    if (isolate(container, config, namespaces, err) < 0 ||
        channel_receive(launch->channel_fd, err) < 0 || leave_keyring(err) < 0 ||
        cgroups_join(container, err) < 0 ||
        rootfs_open(get_text(root, "path"), &root_fd, err) < 0 ||
        rootfs_furnish(container, config, root_fd, err) < 0)
        return error_code(err);
    /* This must follow cgroups_join(): the current cgroup becomes the namespace's root. */
    if (namespaces & CLONE_NEWCGROUP && unshare(CLONE_NEWCGROUP) < 0)
        return error_errno(err, "cannot create the cgroup namespace");
    if (rootfs_enter(root_fd, err) < 0 || launch_start_session(launch, root_fd, err) < 0)
        return error_code(err);
    if (get_flag(root, "readonly") && mount_restrict(root_fd, MS_RDONLY) < 0)
        return error_errno(err, "cannot make the root read-only");
    return process_prepare(launch, err);
}

void init_main(const struct container *container, json_object *config, unsigned new_namespaces,
               struct launch *launch, int start_fd)
{
    struct error err;
    char byte;

    if (set_up(container, config, new_namespaces, launch, &err) < 0 ||
        channel_send(launch->channel_fd, &err) < 0)
        child_fail(launch, &err);
    fd_close(&launch->channel_fd);

    /* The container is "created" for as long as this read blocks. */
    if (TEMP_FAILURE_RETRY(read(start_fd, &byte, 1)) == 1)
        process_execute(launch, &err);
    else
        error_format_errno(&err, "cannot wait for the start");
    child_fail(launch, &err);
}
