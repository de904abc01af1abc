/* The commands that act on an existing container from outside. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/process.h"
#include "rtmini.h"

#define EXIT_TIMEOUT_MS 10000
#define ONLY(status) (1U << (status))
#define ALIVE (ONLY(STATUS_CREATED) | ONLY(STATUS_RUNNING) | ONLY(STATUS_PAUSED))

static int load_if(struct container *container, const struct request *request, unsigned statuses,
                   const char *verb, struct error *err)
{
    if (state_load(container, request, err) < 0)
        return error_code(err);
    enum status status = state_status(container);
    if (statuses & ONLY(status))
        return 0;
    return error_set(err, EBUSY, "cannot %s container %s: it is %s", verb, request->id,
                     status_name(status));
}

/* Wakes init, which is reading the FIFO. If two calls race, only one can unlink the FIFO. */
int container_start(const struct container *container, struct error *err)
{
    AUTO_FREE char *path = state_path(container, START_FIFO);
    AUTO_CLOSE int fifo = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

    if (fifo < 0 || unlink(path) < 0 || write(fifo, "", 1) < 0)
        return error_errno(err, "cannot start container %s", container->id);
    return 0;
}

int command_start(const struct request *request, struct error *err)
{
    CONTAINER(container);

    if (load_if(&container, request, ONLY(STATUS_CREATED), "start", err) < 0)
        return error_code(err);
    return container_start(&container, err);
}

int command_state(const struct request *request, struct error *err)
{
    CONTAINER(container);
    AUTO_JSON json_object *config = NULL;
    AUTO_JSON json_object *state = json_object_new_object();

    if (state_load(&container, request, err) < 0)
        return error_code(err);
    enum status status = state_status(&container);
    AUTO_FREE char *path = state_path(&container, "config.json");
    if (status != STATUS_CREATING && document_read(path, DOCUMENT_CONFIG, &config, err) < 0)
        return error_code(err);

    json_object_object_add(state, "ociVersion", json_object_new_string("1.0.2"));
    json_object_object_add(state, "id", json_object_new_string(container.id));
    json_object_object_add(state, "status", json_object_new_string(status_name(status)));
    json_object_object_add(state, "pid",
                           json_object_new_int(status == STATUS_STOPPED ? 0 : container.pid));
    json_object_object_add(state, "bundle", json_object_new_string(container.bundle));
    if (get(config, "annotations"))
        json_object_object_add(state, "annotations", json_object_get(get(config, "annotations")));
    if (puts(document_text(state)) < 0 || fflush(stdout) != 0)
        return error_errno(err, "cannot write the state");
    return 0;
}

int command_pause(const struct request *request, struct error *err)
{
    CONTAINER(container);

    if (load_if(&container, request, ONLY(STATUS_RUNNING), "pause", err) < 0)
        return error_code(err);
    return cgroups_freeze(&container, true, err);
}

int command_resume(const struct request *request, struct error *err)
{
    CONTAINER(container);

    if (load_if(&container, request, ONLY(STATUS_PAUSED), "resume", err) < 0)
        return error_code(err);
    return cgroups_freeze(&container, false, err);
}

int command_update(const struct request *request, struct error *err)
{
    CONTAINER(container);
    AUTO_JSON json_object *resources = NULL;

    if (load_if(&container, request, ALIVE, "update", err) < 0 ||
        document_read(request->resources, DOCUMENT_RESOURCES, &resources, err) < 0)
        return error_code(err);
    if (json_length(get(resources, "devices")))
        return error_set(err, ENOTSUP, "updating devices is not implemented");
    return cgroups_limit(&container, resources, err);
}

/* Parses "9", "KILL" or "SIGKILL". Returns 0 for anything else. */
static int signal_number(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (!*end)
        return number > 0 && number < NSIG ? (int)number : 0;
    text += strncasecmp(text, "SIG", 3) == 0 ? 3 : 0;
    for (int known = 1; known < NSIG; known++)
        if (sigabbrev_np(known) && strcasecmp(sigabbrev_np(known), text) == 0)
            return known;
    return 0;
}

static int signal_init(const struct container *container, int number, struct error *err)
{
    int r = process_signal(container->pidfd, number);

    if (r < 0)
        return error_set(err, -r, "cannot signal process %d: %s", container->pid, strerror(-r));
    /* On cgroup v1, a frozen process does not die until it is thawed. */
    if (number == SIGKILL && container->layout.mode != CGROUP_V2 && cgroups_frozen(container))
        return cgroups_freeze(container, false, err);
    return 0;
}

int command_kill(const struct request *request, struct error *err)
{
    CONTAINER(container);
    int number = signal_number(request->signal);

    if (!number)
        return error_set(err, EINVAL, "\"%s\" is not a signal", request->signal);
    if (load_if(&container, request, ALIVE, "signal", err) < 0)
        return error_code(err);
    return signal_init(&container, number, err);
}

/* The kernel removes the namespaces and their mounts when their last process exits. */
int container_destroy(const struct container *container, struct error *err)
{
    if (!init_has_exited(container, 0)) {
        if (signal_init(container, SIGKILL, err) < 0)
            return error_code(err);
        if (!init_has_exited(container, EXIT_TIMEOUT_MS))
            return error_set(err, ETIMEDOUT, "process %d outlives SIGKILL", container->pid);
    }
    if (cgroups_destroy(container, err) < 0)
        return error_code(err);
    return tree_remove(container->dir, err);
}

int command_delete(const struct request *request, struct error *err)
{
    CONTAINER(container);
    unsigned statuses = request->force ? ~0U : ONLY(STATUS_CREATED) | ONLY(STATUS_STOPPED);

    int r = load_if(&container, request, statuses, "delete", err);
    if (r == -ENOENT && request->force && !container.bundle) {
        /*
         * A create that was killed before it saved the state leaves only this file and directory.
         */
        AUTO_FREE char *temporary = state_path(&container, "state.new");
        unlink(temporary);
        rmdir(container.dir);
        return 0;
    }
    return r < 0 ? r : container_destroy(&container, err);
}
