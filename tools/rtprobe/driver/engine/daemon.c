/*
 * --private-daemon: starts a temporary engine that has the target's runtime. It gets its own mount
 * and network namespaces. Its data and its cgroup are inside the run's workspace, so the journal
 * needs no entry for it.
 */
#include <ctype.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <syslog.h>
#include <unistd.h>

#include "common/file.h"
#include "driver/engine/engine.h"
#include "driver/runtime_leftovers.h"
#include "util/message.h"
#include "util/program.h"

#define KEY_QUOTAS "/proc/sys/kernel/keys"

/* If a new mount has hidden the directory open at `fd`, bind-mounts it back at `path`. */
static int rebind_if_hidden(int fd, const char *path, struct error *err)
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

/* Makes an empty file at `path`, and its directory. */
static int make_file(const char *path, struct error *err)
{
    AUTO_FREE char *dir = xstrndup(path, (size_t)(strrchr(path, '/') - path));

    return directory_make(dir, 0755, err) < 0 ? error_code(err) : file_write(path, "", err);
}

/* Kata's shim fails if it cannot reach /dev/log, which under systemd is a link into /run. */
static int rebind_syslog(int fd, const char *path, struct error *err)
{
    AUTO_FREE char *source = xasprintf("/proc/self/fd/%d", fd);

    if (fd < 0 || !path || access(path, F_OK) == 0)
        return 0;
    if (make_file(path, err) < 0)
        return error_code(err);
    return mount(source, path, NULL, MS_BIND, NULL) < 0 ? error_errno(err, "cannot bind %s", path)
                                                        : 0;
}

/* Engines keep locks, keys and caches at fixed paths. Hide those of the user's own daemon. */
static int hide_host_state(const struct workspace *workspace, struct error *err)
{
    static const char *const hidden[] = {"/run", "/var/lib", "/etc/docker", "/dev/shm"};
    AUTO_CLOSE int work_fd = open(workspace->work_dir, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int state_fd = open(workspace->state_dir, O_PATH | O_CLOEXEC);
    AUTO_FREE char *resolver = realpath("/etc/resolv.conf", NULL);
    AUTO_CLOSE int syslog_fd = open(_PATH_LOG, O_PATH | O_CLOEXEC);
    AUTO_FREE char *syslog_path = realpath(_PATH_LOG, NULL);

    for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
        if (mount("rtprobe", hidden[i], "tmpfs", MS_NOSUID, "mode=755") < 0 && errno != ENOENT)
            return error_errno(err, "cannot hide %s", hidden[i]);
    if (rebind_if_hidden(work_fd, workspace->work_dir, err) < 0 ||
        rebind_if_hidden(state_fd, workspace->state_dir, err) < 0 ||
        rebind_syslog(syslog_fd, syslog_path, err) < 0)
        return error_code(err);

    /* Engines copy this file, which is often a link into /run. */
    if (resolver && access(resolver, F_OK) < 0 && make_file(resolver, err) < 0)
        return error_code(err);

    /* Make the key quotas read-only, or dockerd would raise them for the whole host. */
    if (mount(KEY_QUOTAS, KEY_QUOTAS, NULL, MS_BIND, NULL) == 0 &&
        mount(NULL, KEY_QUOTAS, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL) < 0)
        return error_errno(err, "cannot protect " KEY_QUOTAS);
    return 0;
}

/*
 * An engine gives /dev/null to a runtime for each stream that is not wanted, and runsc and crun
 * change the owner of their streams. Where no device node can be made, the host's stays in use.
 */
static void cover_dev_null(void)
{
    static const char node[] = "/run/null";

    if (mknod(node, S_IFCHR, makedev(1, 3)) == 0 && chmod(node, 0666) == 0)
        mount(node, "/dev/null", NULL, MS_BIND, NULL);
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
    if (hide_host_state(workspace, err) < 0)
        return error_code(err);
    cover_dev_null();
    /*
     * Kata passes a container's files to its VM by mount propagation. Since the mounts were made
     * private first, they are shared only with namespaces that descend from this one.
     */
    return mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0
               ? error_errno(err, "cannot share its mounts")
               : 0;
}

/*
 * The runtime's name in the engine's configuration, reduced to characters that all engines accept.
 * Docker gets a prefix, because dockerd reserves the name "runc".
 */
static char *name_to_register(enum daemon_kind kind, const char *runtime)
{
    if (kind == DAEMON_CONTAINERD)
        return xstrdup(runtime);
    char *name = xasprintf("%s%s", kind == DAEMON_DOCKER ? "rtprobe-" : "", basename(runtime));
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '-';
    return name;
}

/* Sets `shim`, if the runtime needs one here, and finds that shim or else the runtime. */
static int find_program(struct engine *engine, char **path, struct error *err)
{
    const char *runtime = engine->spec->runtime;
    enum daemon_kind kind = engine->api->daemon_kind;
    /* Docker and Podman can call runsc directly, as their users configure them to. */
    bool prefers_shim = kind != DAEMON_DOCKER && kind != DAEMON_PODMAN;

    if (kind != DAEMON_PODMAN && (prefers_shim || !program_exists(runtime)))
        engine->shim = runtime_shim_for(runtime);
    if (!engine->shim && prefers_shim &&
        (kind == DAEMON_CRIO ? runtime_check_conmon : runtime_check_generic_shim)(runtime, err) < 0)
        return error_code(err);
    AUTO_FREE char *shim = engine->shim ? runtime_shim_program(engine->shim) : NULL;
    return program_find(shim ? shim : runtime, path, err);
}

static void add_unless_given(struct engine *engine, const char *flag)
{
    if (flag && !flags_mention(&engine->spec->flags, flag))
        strings_add(&engine->flags, flag);
}

int engine_choose_flags(struct engine *engine, struct error *err)
{
    const struct target_spec *spec = engine->spec;
    enum daemon_kind kind = engine->api->daemon_kind;
    const struct known_runtime *known = known_runtime_named(spec->runtime);
    bool takes_flags = engine->shim ? known->shim_flags_table != NULL
                                    : kind != DAEMON_CONTAINERD && kind != DAEMON_CRI;

    if (spec->flags.count && !takes_flags)
        return error_set(err, EINVAL, "%s passes no flags to this runtime",
                         kind == DAEMON_CRIO ? "CRI-O" : "containerd");

    strings_clear(&engine->flags);
    /*
     * The container has no network, but the runtime would still set up its own stack. The
     * containerd driver decides for each container, since it can also join a network.
     */
    if (takes_flags && kind != DAEMON_CONTAINERD)
        add_unless_given(engine, known->no_network_flag);
    if (kind == DAEMON_CRIO)
        add_unless_given(engine, known->shim_crio_flag);
    strings_add_all(&engine->flags, strings_argv(&spec->flags));
    return 0;
}

int daemon_start(struct engine *engine, struct error *err)
{
    const struct workspace *workspace = engine->workspace;
    struct daemon *daemon = &engine->daemon;
    AUTO_FREE char *path = NULL;
    AUTO_SUBREAPER_SPEC struct subreaper_spec spec = {
        .cgroups = &daemon->cgroups,
        .cpus = engine->settings.cpus,
        .prepare = enter_namespaces,
        .context = workspace,
        .ends_descendants = true,
    };

    if (find_program(engine, &path, err) < 0 || engine_choose_flags(engine, err) < 0)
        return error_code(err);
    if (workspace->rootless)
        return error_set(err, EPERM, "it needs root");
    if (!workspace->cgroup)
        return error_set(err, EPERM, "it needs a cgroup: %s", workspace->no_cgroup_why);
    /* Engines put the path in an overlay's mount options, where these are separators. */
    if (strpbrk(workspace->work_dir, ",:"))
        return error_set(err, EINVAL,
                         "an engine cannot keep its images in %s, whose path has a comma or a "
                         "colon; set RTPROBE_WORK_DIR to another directory",
                         journal_dir());

    engine->runtime = name_to_register(engine->api->daemon_kind, engine->spec->runtime);
    engine->endpoint = xasprintf("unix://%s/%s.sock", workspace->state_dir, engine->owner);
    daemon->dir = xasprintf("%s/%s", workspace->work_dir, engine->owner);
    if (container_cgroups_open(&daemon->cgroups, workspace, engine->owner, err) < 0 ||
        runtime_leftovers_journal(&engine->workspace->journal, daemon->cgroups.container, err) <
            0 ||
        directory_make(daemon->dir, 0700, err) < 0 ||
        daemon_configure(engine, path, spec.processes, err) < 0)
        return error_code(err);
    return subreaper_fork(&daemon->subreaper, &spec, err);
}

void daemon_stop(struct daemon *daemon)
{
    struct error err;

    subreaper_stop(&daemon->subreaper);
    if (runtime_leftovers_remove_overhead(daemon->cgroups.container, &err) < 0)
        message("%s", err.message);
    if (container_cgroups_close(&daemon->cgroups, &err) < 0)
        message("%s", err.message);
    free(daemon->dir);
    *daemon = (struct daemon){0};
}
