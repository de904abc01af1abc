#include "driver/container.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/process.h"
#include "driver/bundle.h"
#include "host/mounts.h"
#include "host/restrictions.h"
#include "plan/config_edit.h"
#include "util/cpus.h"
#include "util/message.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/stop.h"

const char *target_cannot(const struct target *target, enum op op)
{
    if (target_offers(target, op))
        return NULL;
    return target->cannot[op] ? target->cannot[op] : "this target has no such operation";
}

const char *target_cannot_run(const struct target *target, const struct container_spec *spec)
{
    const struct limits *limits = &spec->limits;
    bool limited = limits->cpu_quota_us || limits->memory_bytes || limits->pids;
    unsigned lacks = ~target->abilities;

    if (!target->ops)
        return target_cannot(target, OP_CREATE);
    if (limited && lacks & CAN_LIMIT)
        return target->workspace->cgroup ? "this target cannot set limits"
                                         : target->workspace->no_cgroup_why;
    if (spec->netns_path && lacks & CAN_JOIN_NETNS)
        return "this target cannot join a network namespace";
    if (spec->mount_count && lacks & CAN_MOUNT)
        return "this target cannot add mounts";
    if (spec->console_socket && lacks & CAN_TERMINAL)
        return "this target cannot give a terminal";
    if (spec->image_command && lacks & CAN_CHANGE_ROOT)
        return "this target has no container to run the image in";
    if ((spec->bundle || spec->without || spec->user_namespace) && lacks & CAN_BUNDLE)
        return "this target does not accept an OCI bundle";
    return NULL;
}

void target_add_difference(json_object *info, const char *text)
{
    const char *earlier = json_get_text(info, "differs");
    AUTO_FREE char *all = earlier ? xasprintf("%s; %s", earlier, text) : xstrdup(text);

    json_set_text(info, "differs", all);
}

void target_note_affinity_reset(const struct target *target)
{
    static const char caveat[] =
        "it resets the CPU affinity and no cpuset is available, so --cpus does not pin its set-up "
        "of a container, nor the program of an exec or a run";

    if (json_get_bool(target->info, "affinity_reset"))
        return;
    target_add_difference(target->info, caveat);
    json_set_bool(target->info, "affinity_reset", true);
    message("%s: %s (rtprobe doctor has the remedy)", target->spec.label, caveat);
}

static int prepare(struct target *target, struct container *container, struct error *err)
{
    const char *reason = target_cannot_run(target, &container->spec);

    if (reason)
        return error_set(err, EOPNOTSUPP, "%s", reason);
    if (directory_make(container->dir, 0755, err) < 0)
        return error_code(err);
    container->log_fd = log_open();
    if (container->log_fd < 0)
        return error_errno(err, "cannot open a log");
    return target->driver->prepare(target, container, err);
}

/* Replaces the spec's borrowed edits with a new list of all those that apply. */
static void gather_edits(const struct driver_settings *settings, struct container_spec *spec)
{
    json_object *edits = json_object_new_array();

    config_edits_extend(edits, spec->image_command ? settings->image_edits : NULL);
    config_edits_extend(edits, settings->edits);
    config_edits_extend(edits, spec->edits);
    spec->edits = edits;
    bundle_read_limits(edits, &spec->limits);
    if (spec_runs_own_program(spec))
        spec->argv = NULL;
}

int container_new(struct target *target, const struct container_spec *spec,
                  struct container **container, struct error *err)
{
    struct workspace *workspace = target->workspace;
    struct container *made = xcalloc(1, sizeof(*made));

    *made = (struct container){
        .target = target,
        .driver = target->driver,
        .workspace = workspace,
        .layout = &workspace->layout,
        .timeout_ns = target->settings.timeout_ns,
        .guest_kernel = target->guest_kernel,
        .uses_systemd = target->uses_systemd,
        .spec = *spec,
        .log_fd = -1,
        .input_fd = -1,
        .output_fd = -1,
        .pidfd = -1,
        .exit_status = -1,
    };
    gather_edits(&target->settings, &made->spec);
    if (!spec->limits.cpus)
        made->spec.limits.cpus = target->settings.cpus;
    /* All IDs have the same length, since runsc treats a prefix of an ID as an abbreviation. */
    snprintf(made->id, sizeof(made->id), "%s-%08x", workspace->name, ++workspace->next_serial);
    workspace->live_containers++;
    made->dir = xasprintf("%s/%s", workspace->work_dir, made->id);

    int r = prepare(target, made, err);
    if (r < 0) {
        container_free(made);
        return r;
    }
    *container = made;
    return 0;
}

/*
 * We are a subreaper, so we inherit a runtime's orphaned helpers, including some that we never saw
 * alive. Reap them only when no container is left, since until then a zombie's exit status may
 * still be needed.
 */
static void reap_strays(const struct workspace *workspace)
{
    while (workspace->live_containers == 0 && waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

void container_free(struct container *container)
{
    struct error err;

    if (!container)
        return;
    const struct target *target = container->target;
    if (container->log_fd >= 0 && container->driver->release(container, &err) < 0)
        message("%s: %s", target->spec.label, err.message);

    int r = tree_remove(container->dir, &err);
    if (r < 0 && container->workspace->private_mounts) {
        mounts_detach_below(container->dir);
        r = tree_remove(container->dir, &err);
    }
    if (r < 0)
        message("%s: %s", target->spec.label, err.message);

    container->workspace->live_containers--;
    if (target_can(target, CAN_TRACK_RUNTIME))
        reap_strays(container->workspace);

    fd_close(&container->log_fd);
    fd_close(&container->input_fd);
    fd_close(&container->output_fd);
    fd_close(&container->pidfd);
    json_object_put(container->spec.edits);
    free(container->dir);
    free(container->cgroup);
    cgroup_bill_clear(&container->bill);
    free(container);
}

static void target_note_cpus(const struct target *target, const cpu_set_t *cpus)
{
    if (json_get_text(target->info, TARGET_CONTAINER_CPUS))
        return;

    AUTO_FREE char *list = cpus_format(cpus);
    json_set_text(target->info, TARGET_CONTAINER_CPUS, list);
}

void container_note_cpus(const struct container *container, const cpu_set_t *cpus)
{
    cpu_set_t own;

    if (container->spec.limits.cpus)
        return;
    if (cpus || (container->pid && sched_getaffinity(container->pid, sizeof(own), &own) == 0))
        target_note_cpus(container->target, cpus ? cpus : &own);
}

bool container_has_exited(const struct container *container)
{
    return container->exit_status >= 0 || container->seen_stopped ||
           process_exited(container->pidfd, 0);
}

char *container_last_words(const struct container *container)
{
    return log_cause(container->log_fd);
}

/* Whether the runtime must create a user namespace for this operation. */
static bool makes_user_namespace(const struct operation *operation)
{
    const struct container *container = operation->container;

    return (operation->op == OP_CREATE || operation->op == OP_RUN) &&
           target_can(container->target, CAN_BUNDLE) &&
           (container->workspace->rootless || container->spec.user_namespace);
}

/* Whether `err` says that cpuset is missing. By default systemd does not delegate it to users. */
static bool lacks_cpuset(const struct container *container, const struct error *err)
{
    return container->workspace->rootless && container->spec.limits.cpus &&
           strstr(err->message, "cpuset") &&
           (strstr(err->message, "not available") || strstr(err->message, "no such file"));
}

static int name_failure(const struct operation *operation, int r, struct error *err)
{
    if (r >= 0 || r == -ECANCELED)
        return r;
    if (r == -EIO && makes_user_namespace(operation))
        userns_explain_failure(err);
    if (lacks_cpuset(operation->container, err))
        error_format(err, err->code,
                     "an engine needs the cpuset controller for --cpus; " DELEGATION_REMEDY);
    if (!operation->begin_ns)
        return error_wrap(err, "cannot %s", op_name(operation->op));
    return error_wrap(
        err, "%s failed after %s", op_name(operation->op),
        format_quantity((double)(nsi_clock_now_ns() - operation->begin_ns), "ns").text);
}

int operation_begin(struct operation *operation, struct error *err)
{
    const struct container *container = operation->container;
    const char *reason = target_cannot(container->target, operation->op);

    operation->fd = -1;
    operation->begin_ns = operation->end_ns = 0;
    operation->child = (struct nsi_child){.pidfd = -1};
    if (reason)
        return name_failure(operation, error_set(err, EOPNOTSUPP, "%s", reason), err);

    uint64_t timeout_ns = operation->timeout_ns ? operation->timeout_ns : container->timeout_ns;
    operation->deadline_ns =
        timeout_ns == NO_DEADLINE ? NO_DEADLINE : nsi_clock_now_ns() + timeout_ns;
    return name_failure(operation, container->driver->begin(operation, err), err);
}

int operation_advance(struct operation *operation, uint64_t now_ns, struct error *err)
{
    return name_failure(operation, operation->container->driver->advance(operation, now_ns, err),
                        err);
}

int operation_abandon(struct operation *operation, int cause, struct error *err)
{
    const struct container *container = operation->container;
    bool runtime_left = operation->child.pid && operation->child.pidfd < 0;

    container->driver->cancel(operation);
    if (cause == -ECANCELED)
        return error_set(err, ECANCELED, "interrupted");
    if (cause != -ETIMEDOUT)
        return name_failure(operation, error_set(err, -cause, "%s", strerror(-cause)), err);

    AUTO_FREE char *words = container_last_words(container);
    error_format(err, ETIMEDOUT, "%s (--timeout allows more)%s%s",
                 runtime_left ? "it exited with 0, but the container's process did not end in time"
                 : log_is_flooded(container->log_fd) ? "it flooded stderr and timed out"
                                                     : "it timed out",
                 *words ? ": " : "", words);
    return name_failure(operation, -ETIMEDOUT, err);
}

int operation_run(struct operation *operation, uint64_t *output_ns, struct error *err)
{
    struct pollfd watched[] = {
        {.events = POLLIN},
        {.fd = output_ns ? operation->container->output_fd : -1, .events = POLLIN}};

    if (output_ns)
        *output_ns = 0;
    int r = operation_begin(operation, err);
    while (r == OPERATION_PENDING) {
        watched[0].fd = operation->fd;
        int ready = poll_until(watched, ARRAY_SIZE(watched), operation->deadline_ns);
        uint64_t now_ns = nsi_clock_now_ns();

        if (ready < 0)
            return operation_abandon(operation, ready, err);
        if (output_ns && watched[1].revents) {
            *output_ns = now_ns;
            watched[1].fd = -1;
        }
        if (watched[0].revents)
            r = operation_advance(operation, now_ns, err);
    }
    return r;
}

int container_do(struct container *container, enum op op, struct error *err)
{
    struct operation operation = {.op = op, .container = container};

    return operation_run(&operation, NULL, err);
}

static int do_if_offered(struct container *container, enum op op, struct error *err)
{
    return target_offers(container->target, op) ? container_do(container, op, err) : 0;
}

int container_launch(struct container *container, struct error *err)
{
    if (do_if_offered(container, OP_SANDBOX_CREATE, err) < 0 ||
        container_do(container, OP_CREATE, err) < 0 || container_do(container, OP_START, err) < 0)
        return error_code(err);
    container_note_cpus(container, NULL);
    return 0;
}

int container_destroy(struct container *container, struct error *err)
{
    /* The kill fails if the process has just exited. The delete will show any real problem. */
    int r = container_has_exited(container) ? 0 : container_do(container, OP_KILL, err);
    if (r == -ECANCELED || r == -ETIMEDOUT)
        return r;
    if (container_do(container, OP_DELETE, err) < 0)
        return error_code(err);
    return do_if_offered(container, OP_SANDBOX_DELETE, err);
}
