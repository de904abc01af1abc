#include "conform/witness.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "check/granted/grant.h"
#include "common/cgroup_process.h"
#include "common/counter.h"
#include "common/file.h"
#include "common/process.h"
#include "conform/example.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"
#include "util/quantity.h"
#include "util/stop.h"

#define WITNESS_PATH ROOTFS_BIN "/" WITNESS_NAME
#define MAX_REPORT_BYTES (1 << 17)
/* An engine may relay output after the process has exited. */
#define RELAY_GRACE_NS (NS_PER_S / 2)

/* The witness's command line, with every path that a comparison may ask about. */
static json_object *init_arguments(json_object *asked)
{
    static const char *const lists[][2] = {{"mounts", "destination"},
                                           {"linux.devices", "path"},
                                           {"linux.maskedPaths"},
                                           {"linux.readonlyPaths"}};
    json_object *arguments = json_texts((const char *const[]){WITNESS_PATH, "init", NULL});

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        json_object *list = config_at(asked, lists[i][0]);

        json_array_foreach (list, item)
            json_push(
                arguments,
                json_object_get(lists[i][1] ? json_object_object_get(item, lists[i][1]) : item));
    }
    json_member_foreach (config_at(asked, "linux.sysctl"), sysctl) {
        AUTO_FREE char *path = sysctl_path(sysctl.key);

        json_push(arguments, json_text(path));
    }
    return arguments;
}

int witnessed_prepare(struct witnessed *witnessed, struct target *target, json_object *edits,
                      struct error *err)
{
    AUTO_JSON json_object *asked = example_config(edits);
    AUTO_JSON json_object *all = json_object_new_array();

    witnessed->terminal = (struct terminal)TERMINAL_INIT;
    config_edits_add(all, "process.args", false, init_arguments(asked));
    config_edits_extend(all, edits);
    if (json_object_get_boolean(config_at(asked, "process.terminal"))) {
        witnessed->console_socket = xasprintf("%s/console", target->workspace->state_dir);
        if (terminal_listen(&witnessed->terminal, witnessed->console_socket, err) < 0)
            return error_code(err);
    }
    const struct container_spec spec = {.edits = all, .console_socket = witnessed->console_socket};
    return container_new(target, &spec, &witnessed->container, err);
}

/* A runtime may find a fault only after `start`, and then the container exits with its message. */
static int explain_exit(const struct container *container, struct error *err)
{
    AUTO_FREE char *words = container_last_words(container);

    return *words ? error_set(err, EIO, "the container exited: %s", words)
                  : error_set(err, EPROTO, "the container exited with no report");
}

static int read_report(const struct container *container, int fd, json_object **report,
                       struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + container->timeout_ns;
    struct pollfd watched[] = {{fd, POLLIN}, {container->pidfd, POLLIN}};
    AUTO_FREE char *text = xcalloc(MAX_REPORT_BYTES + 1, 1);
    size_t length = 0;
    char *start;

    /* A runtime may print to the same stream first. */
    while (!(start = strstr(text, "{\"pid\":")) || !strchr(start, '\n')) {
        int r = poll_until(watched, ARRAY_SIZE(watched), deadline_ns);

        if (r == -ETIMEDOUT && watched[1].fd < 0 && container_has_exited(container))
            return explain_exit(container, err);
        if (r < 0)
            return error_set(err, -r, "no report came from the container: %s", strerror(-r));
        if (watched[1].revents) {
            watched[1].fd = -1;
            deadline_ns = nsi_clock_now_ns() + RELAY_GRACE_NS;
        }
        if (!watched[0].revents)
            continue;
        ssize_t count = read(fd, text + length, MAX_REPORT_BYTES - length);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
            return explain_exit(container, err);
        length += count > 0 ? (size_t)count : 0;
    }
    if (json_parse(start, strcspn(start, "\r\n"), report, err) < 0)
        return error_set(err, EPROTO, "the report from the container is not JSON");
    return 0;
}

/* The ids are real, effective and saved. The filesystem id follows the effective one. */
static void read_ids(json_object *report, const char *key, uint32_t ids[4])
{
    json_object *list = json_get(report, key, json_type_array);

    json_array_foreach (list, id)
        if (id_index < 3)
            ids[id_index] = (uint32_t)json_object_get_int64(id);
    ids[3] = ids[1];
}

static void observe_by_report(struct witness *witness)
{
    json_object *report = witness->seen.report;
    json_object *groups = json_get(report, "groups", json_type_array);
    struct nsi_task *task = &witness->reported;
    AUTO_FREE char *mountinfo = NULL;

    read_ids(report, "uids", task->uids);
    read_ids(report, "gids", task->gids);
    json_array_foreach (groups, group)
        *ARRAY_APPEND(witness->groups, task->group_count) = (gid_t)json_object_get_int64(group);
    task->groups = witness->groups;
    task->cap_bounding = (uint64_t)json_get_int(report, "bounding");
    task->cap_permitted = (uint64_t)json_get_int(report, "permitted");
    task->cap_inheritable = (uint64_t)json_get_int(report, "inheritable");
    task->cap_ambient = (uint64_t)json_get_int(report, "ambient");
    task->no_new_privileges = json_get_bool(report, "noNewPrivileges");
    task->seccomp_mode = json_get_int(report, "seccomp") > 0 ? 2 : 0;
    witness->seen.task = task;
    if (observed_read(&witness->seen, "mountinfo", &mountinfo) == 0)
        nsi_mounts_parse(mountinfo, &witness->mounts);
}

static int observe_from_host(struct witness *witness, pid_t pid, struct error *err)
{
    struct observed *seen = &witness->seen;
    struct nsi_query query = NSI_QUERY_INIT;

    query.pids = &pid;
    query.pid_count = 1;
    query.fields = NSI_READ_STAT | NSI_READ_STATUS | NSI_READ_CGROUPS;
    query.kinds = NSI_ALL_KINDS;
    if (nsi_snapshot_take(&query, &witness->snapshot) < 0 ||
        !(seen->task = nsi_snapshot_task(witness->snapshot, 0)) || seen->task->denied ||
        (seen->task_fd = nsi_task_open(witness->snapshot, seen->task)) < 0 ||
        (seen->root_fd = openat(seen->task_fd, "root", O_PATH | O_CLOEXEC)) < 0 ||
        nsi_mounts_read(seen->task_fd, &witness->mounts) < 0)
        return error_set(err, EPROTO, "cannot examine the container's process from the host");
    seen->in_cgroups = seen->task;
    return 0;
}

/* Limits bind only the processes in a cgroup, so ask where init is, and not where it should be. */
static char *cgroup_dir(const void *context, const char *controller)
{
    const struct container *container = context;
    const struct cgroup_layout *layout = container->layout;
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    struct error ignored;

    if (container->guest_kernel && container->cgroup)
        return cgroup_file_path(layout, controller, container->cgroup, "");
    if (container->pid <= 0 || process_cgroups_read(container->pid, &cgroups, &ignored) < 0)
        return NULL;
    const char *path = process_cgroups_path(&cgroups, layout->mode == CGROUP_V2 ? "" : controller);
    AUTO_FREE char *cgroup = path ? process_cgroups_mounted_path(layout, controller, path) : NULL;
    return cgroup ? cgroup_file_path(layout, controller, cgroup, "") : NULL;
}

/* The host PID of the process that an exec left, or 0. A faulty runtime leaves it on the host. */
static pid_t find_survivor(const struct container *container, pid_t inner)
{
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    const char *ours = container->workspace->cgroup;
    struct error ignored;
    pid_t outer;

    if (nsi_pid_to_outer(NULL, container->pid, inner, &outer) == 0)
        return outer;
    return ours && inner > 0 && process_cgroups_read(inner, &cgroups, &ignored) == 0 &&
                   process_cgroups_any_in(&cgroups, ours)
               ? inner
               : 0;
}

/*
 * A container inherits from this process each namespace that the runtime fails to make. Under an
 * engine it is init's parent, the shim or conmon, whose namespaces need not be ours.
 */
static pid_t runtimes_caller(const struct container *container)
{
    pid_t parent = target_can(container->target, CAN_BUNDLE)
                       ? 0
                       : (pid_t)counter_of_process(container->pid, "status", "PPid:");

    return parent > 0 ? parent : getpid();
}

static int observe(const struct witnessed *witnessed, int fd, struct witness *witness,
                   struct error *err)
{
    const struct container *container = witnessed->container;
    bool is_init = witness == &witnessed->init;
    struct observed *seen = &witness->seen;

    namespaces_read_hosts(runtimes_caller(container), witness->host_namespaces);
    *seen = (struct observed){.task_fd = -1,
                              .root_fd = -1,
                              .init = is_init ? NULL : witnessed->init.seen.task,
                              .host_namespaces = witness->host_namespaces,
                              .cgroup_dir = cgroup_dir,
                              .context = container};
    if (read_report(container, fd, &seen->report, err) < 0)
        return error_code(err);
    if (container->guest_kernel)
        observe_by_report(witness);
    else if (observe_from_host(
                 witness,
                 is_init ? container->pid
                         : find_survivor(container, (pid_t)json_get_int(seen->report, "pid")),
                 err) < 0)
        return error_code(err);
    seen->mounts = witness->mounts;
    return 0;
}

int witnessed_start(struct witnessed *witnessed, struct error *err)
{
    struct container *container = witnessed->container;
    struct terminal *terminal = &witnessed->terminal;
    struct error ignored;

    if (container_launch(container, err) < 0)
        return error_code(err);
    /* A runtime that made a terminal has sent it by now. */
    bool has_terminal =
        witnessed->console_socket &&
        terminal_receive(terminal, nsi_clock_now_ns() + RELAY_GRACE_NS, &ignored) == 0;
    return observe(witnessed, has_terminal ? terminal->master : container->output_fd,
                   &witnessed->init, err);
}

int witnessed_exec(struct witnessed *witnessed, bool plain, struct witness *witness,
                   struct error *err)
{
    struct operation operation = {.op = OP_EXEC,
                                  .container = witnessed->container,
                                  .argv = (const char *const[]){WITNESS_PATH, "exec", NULL},
                                  .is_plain_exec = plain};

    if (operation_run(&operation, NULL, err) < 0)
        return error_code(err);
    return observe(witnessed, witnessed->container->output_fd, witness, err);
}

void witness_clear(struct witness *witness)
{
    if (witness->seen.context) {
        fd_close(&witness->seen.task_fd);
        fd_close(&witness->seen.root_fd);
    }
    json_object_put(witness->seen.report);
    nsi_snapshot_free(witness->snapshot);
    nsi_mounts_free(witness->mounts);
    free(witness->groups);
    *witness = (struct witness){0};
}

void witnessed_clear(struct witnessed *witnessed)
{
    witness_clear(&witnessed->init);
    container_free(witnessed->container);
    if (witnessed->console_socket) {
        fd_close(&witnessed->terminal.listener);
        fd_close(&witnessed->terminal.master);
        unlink(witnessed->console_socket);
    }
    free(witnessed->console_socket);
    *witnessed = (struct witnessed){0};
}
