/* The create and run commands: the parent's side of making a container. init.c is the child's. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rtmini.h"

#define JOINABLE (CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

static const struct word namespace_kinds[] = {
    {"pid", CLONE_NEWPID},       {"network", CLONE_NEWNET},
    {"ipc", CLONE_NEWIPC},       {"uts", CLONE_NEWUTS},
    {"cgroup", CLONE_NEWCGROUP}, {"user", CLONE_NEWUSER},
    {"mount", CLONE_NEWNS},      {0},
};

/*
 * Collects the namespaces to create in `*fresh`, and joins those that have a path. The parent does
 * the joining, because init may start in a user namespace where setns() would be denied.
 */
static int choose_namespaces(struct container *container, json_object *list, unsigned *fresh,
                             struct error *err)
{
    for (size_t i = 0; i < json_length(list); i++) {
        const char *type = get_text(item_at(list, i), "type");
        const char *path = get_text(item_at(list, i), "path");
        unsigned kind;

        if (word_find(namespace_kinds, type, "namespace", &kind, err) < 0)
            return error_code(err);
        if (container->namespaces & kind)
            return error_set(err, EINVAL, "the %s namespace is listed twice", type);
        container->namespaces |= kind;
        if (!path) {
            *fresh |= kind;
            continue;
        }
        if (!(kind & JOINABLE))
            return error_set(err, ENOTSUP, "joining a %s namespace is not implemented", type);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || setns(fd, (int)kind) < 0)
            return error_errno(err, "cannot join the %s namespace %s", type, path);
    }
    return 0;
}

static int check_config(json_object *config, unsigned namespaces, struct error *err)
{
    json_object *settings = get(config, "linux");
    const char *hostname = get_text(config, "hostname");
    bool has_userns = namespaces & CLONE_NEWUSER;

    if (strncmp(get_text(config, "ociVersion"), "1.", 2) != 0)
        return error_set(err, ENOTSUP, "ociVersion %s is not implemented",
                         get_text(config, "ociVersion"));
    if (!(namespaces & CLONE_NEWNS))
        return error_set(err, ENOTSUP, "running without a mount namespace is not implemented");
    if (hostname && *hostname && !(namespaces & CLONE_NEWUTS))
        return error_set(err, EINVAL, "a hostname needs a uts namespace");
    if (has_userns != (json_length(get(settings, "uidMappings")) > 0) ||
        has_userns != (json_length(get(settings, "gidMappings")) > 0))
        return error_set(err, EINVAL, "a user namespace, uidMappings and gidMappings go together");
    return 0;
}

static int write_id_map(pid_t pid, const char *file, json_object *mappings, struct error *err)
{
    AUTO_STRINGS struct strings lines = {0};

    for (size_t i = 0; i < json_length(mappings); i++) {
        json_object *range = item_at(mappings, i);
        strings_addf(&lines, "%s %s %s\n", get_text(range, "containerID"),
                     get_text(range, "hostID"), get_text(range, "size"));
    }
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, file);
    AUTO_FREE char *text = strings_join(&lines, "");
    int r = file_write(path, text, err);
    return r == -EPERM ? error_wrap(err, "without root, only your own ID can be mapped") : r;
}

static int map_ids(pid_t pid, json_object *settings, struct error *err)
{
    AUTO_FREE char *setgroups = xasprintf("/proc/%d/setgroups", pid);

    /*
     * Unless we are root, the kernel requires "deny" in setgroups before gid_map is written,
     * because dropping a group could bypass a file's mode bits.
     */
    if (geteuid() != 0 && file_write(setgroups, "deny", err) < 0)
        return error_code(err);
    if (write_id_map(pid, "uid_map", get(settings, "uidMappings"), err) < 0)
        return error_code(err);
    return write_id_map(pid, "gid_map", get(settings, "gidMappings"), err);
}

static int make_cgroup(const struct container *container, struct error *err)
{
    return container->cgroup ? cgroup_make(&container->layout, container->cgroup, err) : 0;
}

/* The set-up that only the parent can do. Init creates its namespaces at the same time. */
static int assist_init(const struct container *container, json_object *settings, struct error *err)
{
    json_object *resources = get(settings, "resources");

    if (container->namespaces & CLONE_NEWUSER && map_ids(container->pid, settings, err) < 0)
        return error_code(err);
    if (container->layout.mode != CGROUP_V2 && make_cgroup(container, err) < 0)
        return error_code(err);
    if (cgroups_limit(container, resources, err) < 0)
        return error_code(err);
    return devices_restrict(container, get(resources, "devices"), err);
}

/*
 * The scheduler often queues a new child behind its parent, and the two would then take turns. The
 * child keeps this CPU, and all the others too.
 */
static void leave_cpu_to_child(void)
{
    int here = sched_getcpu();
    cpu_set_t others;

    if (here < 0 || sched_getaffinity(0, sizeof(others), &others) < 0)
        return;

    const cpu_set_t all = others;
    CPU_CLR(here, &others);
    if (CPU_COUNT(&others) && sched_setaffinity(0, sizeof(others), &others) == 0)
        sched_setaffinity(0, sizeof(all), &all);
}

static int fork_init(struct container *container, const struct request *request,
                     json_object *config, unsigned fresh, struct error *err)
{
    LAUNCH(launch);
    AUTO_CLOSE int channel = -1;
    AUTO_FREE char *fifo = state_path(container, START_FIFO);
    AUTO_FREE char *config_copy = state_path(container, "config.json");
    json_object *settings = get(config, "linux");
    struct error ignored;

    launch.process = get(config, "process");
    if (filter_obtain(request->root, get(settings, "seccomp"), &launch.filter, err) < 0 ||
        launch_open(&launch, request->console_socket, &channel, err) < 0)
        return error_code(err);
    AUTO_CLOSE int start_fd = mkfifo(fifo, 0600) < 0 ? -1 : open(fifo, O_RDWR | O_CLOEXEC);
    if (start_fd < 0)
        return error_errno(err, "cannot create %s", fifo);
    if (container->layout.mode == CGROUP_V2 && make_cgroup(container, err) < 0)
        return error_code(err);

    /*
     * The user and PID namespaces must be created by clone(): unshare() cannot move the caller into
     * a new PID namespace, and the user namespace must exist first, so that it owns the other new
     * namespaces.
     */
    unsigned at_clone = fresh & (CLONE_NEWUSER | CLONE_NEWPID);
    pid_t pid = cgroups_fork(container, at_clone, &container->pidfd, err);
    if (pid < 0)
        return pid;
    if (pid == 0) {
        fd_close(&channel);
        init_main(container, config, fresh & ~at_clone, &launch, start_fd);
    }
    container->pid = pid;
    fd_close(&launch.channel_fd);
    leave_cpu_to_child();

    if (assist_init(container, settings, err) < 0)
        return error_code(err);
    channel_send(channel, &ignored); /* if init has failed, channel_receive() gets its error */
    if (file_write(config_copy, document_text(config), err) < 0 || state_save(container, err) < 0 ||
        channel_receive(channel, err) < 0)
        return error_code(err);

    AUTO_FREE char *pid_text = xasprintf("%d", pid);
    return request->pid_file ? file_write(request->pid_file, pid_text, err) : 0;
}

static int create(struct container *container, const struct request *request, struct error *err)
{
    /* Never freed: after the fork, that would copy each of its pages just before we exit. */
    static json_object *config;
    unsigned fresh = 0;
    struct error ignored;

    container->bundle = realpath(request->bundle, NULL);
    if (!container->bundle)
        return error_errno(err, "cannot open the bundle %s", request->bundle);
    AUTO_FREE char *path = xasprintf("%s/config.json", container->bundle);
    if (document_read(path, DOCUMENT_CONFIG, &config, err) < 0)
        return error_code(err);
    json_object *settings = get(config, "linux");
    if (choose_namespaces(container, get(settings, "namespaces"), &fresh, err) < 0 ||
        check_config(config, container->namespaces, err) < 0 ||
        state_make(container, request, err) < 0)
        return error_code(err);

    /* Save the state before creating the cgroup, so `delete --force` finds it if we are killed. */
    if (cgroups_choose(container, settings, err) == 0 && state_save(container, err) == 0 &&
        fork_init(container, request, config, fresh, err) == 0)
        return 0;
    container_destroy(container, &ignored);
    if (container->pid && init_has_exited(container, 0))
        process_wait(container->pid);
    return error_code(err);
}

int command_create(const struct request *request, struct error *err)
{
    CONTAINER(container);

    return create(&container, request, err);
}

int command_run(const struct request *request, struct error *err)
{
    CONTAINER(container);
    struct error ignored;

    if (create(&container, request, err) < 0)
        return error_code(err);
    if (container_start(&container, err) < 0) {
        container_destroy(&container, &ignored);
        return error_code(err);
    }
    int code = process_wait(container.pid);
    return container_destroy(&container, err) < 0 ? error_code(err) : code;
}
