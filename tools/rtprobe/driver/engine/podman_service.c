/*
 * Podman has no daemon, and before version 6 its service runs every container with the runtime
 * that the service was given. So we start one, on the user's own storage and configuration, just
 * as `podman --runtime` would.
 */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/engine/engine.h"
#include "util/program.h"
#include "util/text.h"

/* Time to exit after SIGTERM. SIGKILL could leave a half-made container in the user's storage. */
#define GRACE_MS 10000

/* The environment variables that select Podman's storage. */
static const char *const storage_variables[] = {
    "CONTAINERS_CONF=",
    "CONTAINERS_CONF_OVERRIDE=",
    "CONTAINERS_STORAGE_CONF=",
    "STORAGE_DRIVER=",
    "STORAGE_OPTS=",
    "HOME=",
    "XDG_CONFIG_HOME=",
    "XDG_DATA_HOME=",
    "XDG_RUNTIME_DIR=",
};

static bool chooses_storage(const char *variable)
{
    for (size_t i = 0; i < ARRAY_SIZE(storage_variables); i++)
        if (text_starts_with(variable, storage_variables[i]))
            return true;
    return false;
}

json_object *podman_storage_environment(void)
{
    json_object *variables = json_object_new_array();

    for (char **variable = environ; *variable; variable++)
        if (chooses_storage(*variable))
            json_push(variables, json_text(*variable));
    return variables;
}

/*
 * If CONTAINER_HOST or CONTAINER_CONNECTION is set, even to "", podman acts only as a remote
 * client.
 */
static void set_environment(struct strings *env, json_object *storage)
{
    for (char **variable = environ; *variable; variable++)
        if (!chooses_storage(*variable) && !text_starts_with(*variable, "CONTAINER_HOST=") &&
            !text_starts_with(*variable, "CONTAINER_CONNECTION="))
            strings_add(env, *variable);
    json_array_foreach (storage, item) {
        const char *variable = json_object_get_string(item);
        if (variable && chooses_storage(variable))
            strings_add(env, variable);
    }
}

bool podman_needs_service(void)
{
    const char *given = getenv(podman_api.variable);

    return (!given || !*given) && program_exists("podman");
}

/* The caller has already set the socket in `spec`. */
static int fork_service(struct engine *engine, struct subreaper_spec *spec, json_object *storage,
                        struct error *err)
{
    struct daemon_process *service = &spec->processes[0];
    AUTO_FREE char *path = NULL;

    if (program_require("podman", "podman", &path, err) < 0)
        return error_code(err);
    spec->grace_ms = GRACE_MS;
    set_environment(&service->env, storage);
    strings_add(&service->argv, path);
    if (engine->runtime)
        strings_addf(&service->argv, "--runtime=%s", engine->runtime);
    if (daemon_add_podman_service(service, &engine->flags, err) < 0 ||
        subreaper_fork(&engine->service, spec, err) < 0)
        return error_wrap(err, "podman system service");
    engine->endpoint = xasprintf("unix://%s", service->socket);
    return 0;
}

/*
 * Stops whatever listens on our socket. A service outlives its run only if its subreaper was killed
 * too.
 */
static int stop_orphan(json_object *entry, struct error *err)
{
    const char *socket = json_get_text(entry, "socket");
    struct stat status;

    if (!socket || !text_starts_with(basename(socket), "rtprobe-"))
        return error_set(err, EINVAL, "the entry of Podman's service in the journal is damaged");
    if (lstat(socket, &status) < 0 || !S_ISSOCK(status.st_mode) || status.st_uid != geteuid())
        return 0;

    AUTO_CLOSE int fd = endpoint_connect(socket, err);
    pid_t pid = fd < 0 ? 0 : endpoint_peer(fd);
    AUTO_CLOSE int pidfd = pid > 0 ? process_open(pid) : -1;
    fd_close(&fd);
    if (pidfd >= 0)
        subreaper_end_process(pidfd, GRACE_MS);
    return 0;
}

const struct journal_kind podman_service_journal_kind = {"podman_service", stop_orphan};

int podman_start_service(struct engine *engine, struct error *err)
{
    struct workspace *workspace = engine->workspace;
    AUTO_SUBREAPER_SPEC struct subreaper_spec spec = {.cpus = engine->settings.cpus};
    AUTO_JSON json_object *storage = podman_storage_environment();
    json_object *entry = json_object_new_object();

    spec.processes[0].socket = xasprintf("%s/%s.sock", workspace->state_dir, engine->owner);
    json_set_text(entry, "socket", spec.processes[0].socket);
    if (journal_add(&workspace->journal, &podman_service_journal_kind, entry, err) < 0)
        return error_code(err);
    /*
     * A cgroup of its own lets us count its CPU time. Without root it gets none, since removing the
     * cgroup could kill the process that keeps the namespaces of all the user's containers.
     */
    if (!workspace->rootless) {
        spec.cgroups = &engine->daemon.cgroups;
        if (container_cgroups_open(&engine->daemon.cgroups, workspace, engine->owner, err) < 0)
            return error_code(err);
    }
    return fork_service(engine, &spec, storage, err);
}

int podman_restart_service(struct engine *engine, json_object *storage, struct error *err)
{
    AUTO_SUBREAPER_SPEC struct subreaper_spec spec = {.for_clean_up = true};
    AUTO_FREE char *dir = xasprintf("%s/rtprobe-podman-XXXXXX", journal_dir());

    if (!mkdtemp(dir))
        return error_errno(err, "cannot create %s", dir);

    AUTO_FREE char *whole = realpath(dir, NULL);
    spec.scratch_dir = whole ? whole : dir;
    spec.processes[0].socket = xasprintf("%s/socket", spec.scratch_dir);
    int r = fork_service(engine, &spec, storage, err);
    if (r < 0)
        rmdir(dir);
    return r;
}
