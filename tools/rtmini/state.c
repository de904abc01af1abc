/* Saves and loads a container's state in ROOT/ID. Its status is read from the kernel each time. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/process.h"
#include "rtmini.h"

#define ID_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+-."

void container_clear(struct container *container)
{
    free(container->dir);
    free(container->bundle);
    free(container->cgroup);
    fd_close(&container->pidfd);
}

char *state_path(const struct container *container, const char *name)
{
    return xasprintf("%s/%s", container->dir, name);
}

static int name_container(struct container *container, const struct request *request,
                          struct error *err)
{
    const char *id = request->id;

    if (!*id || *id == '.' || id[strspn(id, ID_CHARACTERS)])
        return error_set(
            err, EINVAL,
            "an ID may contain only letters, digits and _+-. and must not start with a dot");
    container->id = id;
    container->dir = xasprintf("%s/%s", request->root, id);
    return 0;
}

int state_make(struct container *container, const struct request *request, struct error *err)
{
    if (name_container(container, request, err) < 0 || directory_make(request->root, 0700, err) < 0)
        return error_code(err);
    if (mkdir(container->dir, 0700) == 0)
        return 0;
    return errno == EEXIST ? error_set(err, EEXIST, "container %s already exists", container->id)
                           : error_errno(err, "cannot create %s", container->dir);
}

int state_save(const struct container *container, struct error *err)
{
    AUTO_JSON json_object *state = json_object_new_object();
    AUTO_FREE char *temporary = state_path(container, "state.new");
    AUTO_FREE char *path = state_path(container, "state.json");

    json_object_object_add(state, "bundle", json_object_new_string(container->bundle));
    json_object_object_add(state, "namespaces", json_object_new_int64(container->namespaces));
    if (container->cgroup)
        json_object_object_add(state, "cgroup", json_object_new_string(container->cgroup));
    if (container->pid) {
        json_object_object_add(state, "pid", json_object_new_int(container->pid));
        json_object_object_add(state, "startTime",
                               json_object_new_int64(process_start_ticks(container->pid)));
    }
    if (file_write(temporary, document_text(state), err) < 0)
        return error_code(err);
    return rename(temporary, path) < 0 ? error_errno(err, "cannot write %s", path) : 0;
}

int state_load(struct container *container, const struct request *request, struct error *err)
{
    AUTO_JSON json_object *state = NULL;

    if (name_container(container, request, err) < 0)
        return error_code(err);
    AUTO_FREE char *path = state_path(container, "state.json");
    int r = document_read(path, DOCUMENT_STATE, &state, err);
    if (r < 0)
        return r == -ENOENT ? error_set(err, ENOENT, "container %s does not exist", request->id)
                            : r;

    container->bundle = xstrdup(get_text(state, "bundle"));
    container->namespaces = (unsigned)get_number(state, "namespaces");
    container->pid = (pid_t)get_number(state, "pid");
    if (container->pid > 0) {
        /* Open the pidfd first. If the start time then matches, the PID was not reused. */
        container->pidfd = process_open(container->pid);
        if (process_start_ticks(container->pid) != get_number(state, "startTime"))
            fd_close(&container->pidfd);
    }
    if (!get(state, "cgroup"))
        return 0;
    container->cgroup = xstrdup(get_text(state, "cgroup"));
    return cgroup_layout_detect(&container->layout, err);
}

bool init_has_exited(const struct container *container, int timeout_ms)
{
    return container->pidfd < 0 || process_exited(container->pidfd, timeout_ms);
}

enum status state_status(const struct container *container)
{
    AUTO_FREE char *fifo = state_path(container, START_FIFO);

    if (!container->pid)
        return STATUS_CREATING;
    if (init_has_exited(container, 0))
        return STATUS_STOPPED;
    if (access(fifo, F_OK) == 0)
        return STATUS_CREATED;
    return cgroups_frozen(container) ? STATUS_PAUSED : STATUS_RUNNING;
}

const char *status_name(enum status status)
{
    static const char *const names[] = {"creating", "created", "running", "paused", "stopped"};

    return names[status];
}
