/* Chooses the parent cgroup of an engine's containers, and finds the cgroups of its daemons. */
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/engine/engine.h"
#include "host/slices.h"

/* dockerd uses this containerd unless it has started its own. */
#define SYSTEM_CONTAINERD "/run/containerd/containerd.sock"

/* A cgroup that we make means the same to the daemon, and we may remove what it puts there. */
static bool daemon_is_like_us(const struct engine *engine)
{
    AUTO_FREE char *process = xasprintf("/proc/%d", engine->pid);
    struct stat status;

    return process_shares_namespace(engine->pid, "cgroup") && stat(process, &status) == 0 &&
           status.st_uid == geteuid();
}

static int make_slice(struct engine *engine, char **cgroup, struct error *err)
{
    AUTO_FREE char *unused = NULL;

    if (slices_connect(engine->workspace, err) < 0)
        return error_code(err);
    return slice_start(engine->workspace, strrchr(engine->owner, '-') + 1, NULL, cgroup, &unused,
                       err);
}

static int make_directory(const struct engine *engine, char **cgroup, struct error *err)
{
    const struct workspace *workspace = engine->workspace;

    if (workspace->rootless)
        return error_set(err, EPERM, "that needs root, or an engine with systemd's cgroup driver");
    *cgroup = engine->daemon.subreaper.pid ? xstrdup(engine->daemon.cgroups.container)
                                           : xasprintf("%s/%s", workspace->cgroup, engine->owner);
    if (cgroup_make(&workspace->layout, *cgroup, err) < 0)
        return error_code(err);
    /* runc and crun enable the controllers above a container's cgroup, but not every shim does. */
    cgroup_delegate(&workspace->layout, workspace->cgroup);
    cgroup_delegate(&workspace->layout, *cgroup);
    return 0;
}

void engine_choose_cgroup_parent(struct engine *engine, bool systemd)
{
    char **cgroup = &engine->meter.container_cgroup;
    struct error why;

    int r = !daemon_is_like_us(engine)
                ? error_set(&why, EPERM, "the daemon belongs to another user, namespace or machine")
            : systemd ? make_slice(engine, cgroup, &why)
                      : make_directory(engine, cgroup, &why);
    if (r < 0) {
        meter_disable(&engine->meter, "rtprobe cannot give the containers a parent cgroup: %s",
                      why.message);
        return;
    }
    engine->cgroup_parent = systemd ? basename(*cgroup) : *cgroup;
    engine->uses_slice = systemd;
}

/*
 * With socket activation, a connection's peer is systemd, which made the socket. But the kernel can
 * tell who wrote a reply. Docker and Podman, which are started in this way, both answer a ping.
 */
static pid_t writer_of_reply(const struct engine *engine)
{
    static const char request[] = "GET /_ping HTTP/1.0\r\n\r\n";
    const struct deadline deadline = {nsi_clock_now_ns() + ENGINE_HANDSHAKE_NS, -1, true};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    char text[1024];
    struct msghdr reply = {.msg_iov = &(struct iovec){text, sizeof(text)},
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = sizeof(control)};
    struct ucred writer;
    struct error ignored;

    AUTO_CLOSE int fd = endpoint_connect(engine->endpoint, &ignored);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 ||
        endpoint_wait(&deadline, fd, POLLIN, &ignored) < 0 || recvmsg(fd, &reply, 0) <= 0 ||
        control.header.cmsg_type != SCM_CREDENTIALS)
        return 0;
    memcpy(&writer, CMSG_DATA(&control.header), sizeof(writer));
    return writer.pid;
}

/* A wrong guess does no harm: meter_confirm() then finds the shim elsewhere. */
static void add_dockers_containerd(struct engine *engine)
{
    struct error ignored;

    if (engine->meter.unknown_why.code || meter_has_daemon_named(&engine->meter, "containerd"))
        return;
    AUTO_CLOSE int fd = endpoint_connect(
        engine->containerd_socket ? engine->containerd_socket : SYSTEM_CONTAINERD, &ignored);
    pid_t pid = fd < 0 ? 0 : endpoint_peer(fd);
    meter_add_daemon(&engine->meter, pid, pid);
}

void engine_start_meter(struct engine *engine)
{
    pid_t subreaper = engine->service.pid ? engine->service.pid : engine->daemon.subreaper.pid;
    pid_t pid = process_is_named(engine->pid, "systemd") ? writer_of_reply(engine) : engine->pid;

    engine->meter.layout = &engine->workspace->layout;
    if (!engine->meter.container_cgroup)
        meter_disable(&engine->meter, "the engine does not say which cgroup driver it uses");
    meter_add_daemon(&engine->meter, pid, subreaper ? subreaper : pid);
    if (engine->api == &docker_api)
        add_dockers_containerd(engine);
}

int engine_read_usage(const struct container *base, struct usage_parts *parts, struct error *err)
{
    const struct engine_container *container = base->data;
    const struct meter *meter = &container->engine->meter;

    if (meter_read(meter, base, parts, err) < 0)
        return error_code(err);
    if (container->was_deleted && !meter->confirmed)
        return error_set(err, EOPNOTSUPP,
                         "no running container has shown which cgroups the engine uses; `run` "
                         "alone does not");
    return 0;
}
