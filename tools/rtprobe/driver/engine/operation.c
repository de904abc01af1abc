/* One operation on an engine's container: timed in a thread of its own, and then verified. */
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cgroup_process.h"
#include "common/file.h"
#include "common/process.h"
#include "driver/engine/engine.h"
#include "driver/engine/image_pack.h"
#include "util/message.h"
#include "util/stop.h"

/*
 * A daemon carries on with a call that we cancel. Wait this long for the call to finish, so that it
 * does not race with our clean-up.
 */
#define CANCEL_GRACE_MS 2000
/* The same, for a runtime that would leave its hypervisor running. Kata gives up by then. */
#define CREATE_GRACE_MS 120000
/* Output may still be on its way when an engine reports the exit. */
#define LAST_OUTPUT_MS 1000

struct job {
    struct call call;
    enum op op;
    _Atomic enum op step; /* of OP_RUN, the one in progress */
    pthread_t thread;
    int done_fd;
    bool must_confirm;

    uint64_t begin_ns, elapsed_ns;
    struct container_status status;
    int result;
    struct error err;
};

static int timed_step(struct job *job, enum op op)
{
    engine_step *step = job->call.engine->api->steps[op];
    struct engine_container *container = job->call.container;

    job->step = op;
    if (op == OP_CREATE)
        container->exists = true;
    if (op == OP_BUILD)
        container->image_exists = true;
    if (op == OP_EXEC)
        container->has_had_exec = true;

    uint64_t begin_ns = nsi_clock_now_ns();
    int r = step(&job->call, &job->err);
    job->elapsed_ns += nsi_clock_now_ns() - begin_ns;
    if (!job->begin_ns)
        job->begin_ns = begin_ns;

    if (r == 0 && op == OP_IMAGE_REMOVE)
        container->image_exists = false;
    return r;
}

static int inspect(struct job *job)
{
    struct engine *engine = job->call.engine;
    struct container_status *status = &job->status;
    uint64_t before_ns = meter_daemon_cpu_ns(&engine->meter);

    int r = engine->api->inspect(&job->call, status, &job->err);
    uint64_t after_ns = meter_daemon_cpu_ns(&engine->meter);
    engine->meter.excluded_ns += after_ns > before_ns ? after_ns - before_ns : 0;
    if (r == -ENOENT)
        status->state = CONTAINER_GONE;
    else if (r < 0)
        return r;
    else if (*status->runtime && strcmp(status->runtime, engine->runtime) != 0)
        return error_set(&job->err, EPROTO, "%s used the runtime \"%s\" in place of \"%s\"%s",
                         engine->version, status->runtime, engine->runtime,
                         engine->api->wrong_runtime_advice ? engine->api->wrong_runtime_advice
                                                           : "");
    return 0;
}

/* An engine may report that a container runs, and then kill it, though it had exited already. */
static int check_was_killed(struct job *job)
{
    const struct container *container = job->call.container->base;
    int code = job->status.exit_code;

    if (!spec_runs_own_program(&container->spec) || container->pid || container->guest_kernel ||
        !job->status.has_exit_code || code == 128 + SIGKILL)
        return 0;
    return error_set(&job->err, ESRCH, "the image's program exited with %d before the kill", code);
}

static int verify(struct job *job, enum op op)
{
    static const char *const names[] = {
        "in an unknown state", "created", "running", "paused", "stopped", "gone"};
    enum container_state expected = op_table[op].state_after;

    if (op == OP_EXEC && job->call.exit_code != 0)
        return error_set(&job->err, EIO, "%s exited with %d", job->call.argv[0],
                         job->call.exit_code);
    if (expected == CONTAINER_UNKNOWN)
        return 0;
    if (inspect(job) < 0)
        return error_code(&job->err);

    enum container_state state = job->status.state;
    bool already_exited =
        op == OP_START && (state == CONTAINER_STOPPED || state == CONTAINER_UNKNOWN);
    if (state == CONTAINER_UNKNOWN && !already_exited)
        return error_set(&job->err, EPROTO,
                         "the engine reported success, but does not know the container's state; "
                         "its runtime has lost the container, or is too slow to answer");
    if (state != expected && !already_exited)
        return error_set(&job->err, EPROTO, "the engine reported success, but the container is %s",
                         names[state]);
    if (state == CONTAINER_GONE)
        job->call.container->exists = false;
    return op == OP_KILL ? check_was_killed(job) : 0;
}

static int run_in_steps(struct job *job)
{
    bool needs_pod =
        job->call.engine->api->steps[OP_SANDBOX_CREATE] && !job->call.container->pod_id;

    if ((needs_pod && timed_step(job, OP_SANDBOX_CREATE) < 0) || timed_step(job, OP_CREATE) < 0 ||
        timed_step(job, OP_START) < 0 || timed_step(job, OP_WAIT) < 0 ||
        (job->must_confirm && verify(job, OP_WAIT) < 0) || timed_step(job, OP_DELETE) < 0 ||
        (needs_pod && timed_step(job, OP_SANDBOX_DELETE) < 0))
        return error_code(&job->err);
    return 0;
}

static void *work(void *argument)
{
    struct job *job = argument;

    job->result = call_connect(&job->call, &job->err);
    if (job->result == 0)
        job->result = job->op == OP_RUN ? run_in_steps(job) : timed_step(job, job->op);
    if (job->result == 0)
        job->result = verify(job, job->op);
    if (job->result == 0 && (job->op == OP_WAIT || job->op == OP_RUN))
        poll(&(struct pollfd){job->call.container->relay.ended_fd, POLLIN}, 1, LAST_OUTPUT_MS);
    eventfd_write(job->done_fd, 1);
    return NULL;
}

static void job_free(struct operation *operation)
{
    struct job *job = operation->data;

    call_end(&job->call);
    fd_close(&job->call.deadline.cancel_fd);
    fd_close(&job->done_fd);
    free(job);
    operation->data = NULL;
    operation->fd = -1;
}

static int pack_build_context(struct engine *engine, struct error *err)
{
    const struct workspace *workspace = engine->workspace;
    AUTO_FREE char *path = xasprintf("%s/%s.context.tar", workspace->work_dir, engine->owner);

    if (image_pack_context(workspace->rootfs, engine->owner, path, err) < 0)
        return error_code(err);
    engine->build_context = xstrdup(path);
    return 0;
}

int engine_begin(struct operation *operation, struct error *err)
{
    struct engine_container *container = operation->container->data;
    struct engine *engine = container->engine;

    if (operation->op == OP_BUILD && !engine->build_context && pack_build_context(engine, err) < 0)
        return error_code(err);

    struct job *job = operation->data = xcalloc(1, sizeof(*job));
    job->call = call_new(engine, 0, false);
    job->call.container = container;
    job->call.argv = operation->argv;
    job->call.limits = operation->limits;
    job->call.deadline = (struct deadline){NO_DEADLINE, eventfd(0, EFD_CLOEXEC)};
    job->op = operation->op;
    job->must_confirm = !engine->confirmed;
    job->done_fd = operation->fd = eventfd(0, EFD_CLOEXEC);
    operation->begin_ns = nsi_clock_now_ns(); /* replaced later by the thread's own reading */

    int r = job->done_fd < 0 || job->call.deadline.cancel_fd < 0
                ? error_errno(err, "cannot make an eventfd")
                : thread_start(&job->thread, work, job, err);
    if (r == 0)
        return OPERATION_PENDING;
    job_free(operation);
    return r;
}

/*
 * An engine in a virtual machine reports a PID that is some other process here. So accept the PID
 * only if one of its cgroups has the container's ID in its path. With a guest kernel the process
 * serves a whole pod, and its cgroup has the pod's ID.
 */
static void track_process(struct engine_container *container, pid_t pid)
{
    struct container *base = container->base;
    AUTO_PROCESS_CGROUPS struct process_cgroups cgroups = {0};
    AUTO_CLOSE int pidfd = process_open(pid);
    struct error ignored;
    const char *id = NULL;

    if (pidfd < 0 || process_cgroups_read(pid, &cgroups, &ignored) < 0)
        return;
    for (size_t i = 0; i < cgroups.count; i++) {
        const char *path = cgroups.lines[i].path;

        if (strstr(path, container->id))
            id = container->id;
        else if (!id && base->guest_kernel && container->pod_id && strstr(path, container->pod_id))
            id = container->pod_id;
    }
    if (!id)
        return;
    base->pid = pid;
    base->pidfd = fd_take(&pidfd);
    base->cgroup = process_cgroups_find_own(&cgroups, base->layout, id);
    base->bill.outside = base->cgroup ? xstrdup(base->cgroup) : NULL;
}

/* Engines report death by signal N as 128 + N. */
static int wait_status_of(int exit_code)
{
    return exit_code > 128 && exit_code <= 128 + SIGRTMAX ? W_EXITCODE(0, exit_code - 128)
                                                          : W_EXITCODE(exit_code & 0xff, 0);
}

static void take_exit_code(const struct job *job)
{
    const struct engine *engine = job->call.engine;
    int code = job->call.exit_code;

    job->call.container->base->exit_status = wait_status_of(code);
    if (code && engine->shim && code == engine->known->shim_lost_exit_code)
        message("%s: the exit code %d may not be the program's; %s also gives it if the program "
                "exits before the shim waits for it",
                engine->spec->label, code, engine->shim);
}

static void take_results(const struct job *job, struct operation *operation)
{
    struct engine_container *container = job->call.container;
    struct engine *engine = container->engine;

    engine->hung = false;
    container->base->engine_id = container->id;
    operation->begin_ns = job->begin_ns;
    operation->end_ns = job->begin_ns + job->elapsed_ns;
    if (job->op == OP_WAIT || job->op == OP_RUN)
        take_exit_code(job);
    if (job->status.pid > 0 && !container->base->pid && container->id && engine->pid &&
        job->op != OP_RUN)
        track_process(container, job->status.pid);
    if (job->op == OP_START && container->base->pid)
        meter_confirm(&engine->meter, container->base->pid);
    container->base->seen_stopped |= job->status.state == CONTAINER_STOPPED;
    container->was_deleted |= op_table[job->op].state_after == CONTAINER_GONE;
    if (*job->status.runtime && !engine->confirmed) {
        json_set_text(engine->info, "confirmed_runtime", job->status.runtime);
        engine->confirmed = true;
    }
}

int engine_advance(struct operation *operation, uint64_t now_ns, struct error *err)
{
    struct job *job = operation->data;
    const struct engine *engine = job->call.engine;

    (void)now_ns;
    pthread_join(job->thread, NULL);
    int r = job->result;
    if (r == 0)
        take_results(job, operation);
    else if (engine_check_alive(engine, err) == 0)
        *err = job->err;
    job_free(operation);
    return r < 0 ? error_code(err) : 0;
}

static void await_cancelled(const struct job *job)
{
    const struct engine *engine = job->call.engine;
    struct pollfd done = {job->done_fd, POLLIN};
    /* Docker makes the sandbox in its start call. */
    bool may_create = job->op == OP_SANDBOX_CREATE || job->op == OP_CREATE || job->op == OP_START ||
                      (job->op == OP_RUN && job->step != OP_WAIT);

    if (job->op == OP_WAIT || job->op == OP_EXEC || engine->hung ||
        poll(&done, 1, CANCEL_GRACE_MS) > 0 || !may_create || !engine->known->create_must_finish)
        return;
    message("%s: waiting up to %d s for %s to end, since cancelling it would leave a VM running",
            engine->spec->label, CREATE_GRACE_MS / 1000, op_name(job->op));
    poll(&done, 1, CREATE_GRACE_MS);
}

void engine_cancel(struct operation *operation)
{
    struct job *job = operation->data;

    if (!job)
        return;
    await_cancelled(job);
    eventfd_write(job->call.deadline.cancel_fd, 1);
    pthread_join(job->thread, NULL);
    job_free(operation);
}
