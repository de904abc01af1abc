/* The parts of rtmini, in the order in which they run. docs/builtin.md describes the steps. */
#pragma once

#include <sys/types.h>

#include "common/alloc.h"
#include "common/cgroup.h"
#include "common/file.h"
#include "common/seccomp_filter.h"
#include "config.h"

/* main.c: the command line. */
struct request {
    const char *root, *id;
    const char *bundle, *pid_file, *console_socket, *process, *resources;
    const char *signal;
    bool force;
};

/* state.c: the container's state, which is kept between calls in ROOT/ID. */
enum status {
    STATUS_CREATING,
    STATUS_CREATED,
    STATUS_RUNNING,
    STATUS_PAUSED,
    STATUS_STOPPED
};

struct container {
    const char *id;
    char *dir;
    char *bundle;
    char *cgroup; /* NULL if it has none */
    struct cgroup_layout layout;
    unsigned namespaces; /* CLONE_NEW* flags of the namespaces that differ from our caller's */
    pid_t pid;           /* of init; 0 until it is set up */
    int pidfd;           /* -1 if init is gone */
};

#define START_FIFO "start.fifo" /* exists until the container is started */

void container_clear(struct container *container);
#define CONTAINER(name)                                                                            \
    __attribute__((cleanup(container_clear))) struct container name = {.pidfd = -1}

int state_make(struct container *container, const struct request *request, struct error *err);
int state_save(const struct container *container, struct error *err);
int state_load(struct container *container, const struct request *request, struct error *err);
char *state_path(const struct container *container, const char *name);
enum status state_status(const struct container *container);
const char *status_name(enum status status);
bool init_has_exited(const struct container *container, int timeout_ms);

/*
 * filter_cache.c: calls filter_read_flags() and filter_compile(), and caches the compiled filter.
 */
int filter_obtain(const char *root, json_object *profile, struct filter *filter, struct error *err);

/* cgroups.c, devices.c. For a container without a cgroup, each does nothing or fails. */
int cgroups_choose(struct container *container, json_object *settings, struct error *err);
int cgroups_limit(const struct container *container, json_object *resources, struct error *err);
int devices_restrict(const struct container *container, json_object *entries, struct error *err);
/*
 * Like fork(), with new namespaces. On v2 the child starts in the cgroup; on v1 it must call
 * cgroups_join().
 */
pid_t cgroups_fork(const struct container *container, unsigned namespaces, int *pidfd,
                   struct error *err);
int cgroups_join(const struct container *container, struct error *err);
int cgroups_freeze(const struct container *container, bool frozen, struct error *err);
bool cgroups_frozen(const struct container *container);
int cgroups_destroy(const struct container *container, struct error *err);

/* launch.c, process.c: the steps from fork to the user's program, shared by init and exec. */
struct launch {
    json_object *process;
    struct filter filter;
    int console_fd; /* the socket to send the terminal to, or -1 */
    int channel_fd; /* parent-child socket: a zero byte means continue, text is an error */
    char *program;  /* set by process_prepare() */
};

void launch_clear(struct launch *launch);
#define LAUNCH(name)                                                                               \
    __attribute__((cleanup(launch_clear))) struct launch name = {.console_fd = -1, .channel_fd = -1}

/* Connects to the console socket and makes the channel. */
int launch_open(struct launch *launch, const char *console_socket, int *parent_fd,
                struct error *err);
int channel_send(int fd, struct error *err);
/* Returns -EPIPE if the other end has closed the channel. */
int channel_receive(int fd, struct error *err);
_Noreturn void child_fail(const struct launch *launch, const struct error *err);

/*
 * Calls setsid() and sets up the terminal, if there is one. Init passes its `root_fd` and always
 * gets a new session. Other processes pass -1, and get a new session only if they have a terminal.
 */
int launch_start_session(struct launch *launch, int root_fd, struct error *err);

int process_prepare(struct launch *launch, struct error *err);
int process_execute(const struct launch *launch, struct error *err);
/* Forwards signals to the child until it exits. Returns its exit code, or 128 + the signal. */
int process_wait(pid_t pid);

/* init.c: the container's first process. */
_Noreturn void init_main(const struct container *container, json_object *config,
                         unsigned new_namespaces, struct launch *launch, int start_fd);

/* rootfs.c, mounts.c: the container's filesystem. Paths are resolved inside `root_fd`. */
int rootfs_open(const char *path, int *root_fd, struct error *err);
int rootfs_furnish(const struct container *container, json_object *config, int root_fd,
                   struct error *err);
int rootfs_enter(int root_fd, struct error *err);

/*
 * On success, the path_ functions return a descriptor and mount_restrict() returns 0. On failure,
 * all three return -1 and set errno. Flags are MS_*.
 */
int path_open(int root_fd, const char *path);
int path_make(int root_fd, const char *path, bool is_dir);
int mount_restrict(int mount_fd, unsigned long flags);
int mount_new(int root_fd, const char *path, const char *type, const char *source,
              unsigned long flags, const char *data, struct error *err);
/* `source` is relative to `source_fd`, and may be "". */
int mount_bind(int root_fd, const char *path, int source_fd, const char *source,
               unsigned long flags, struct error *err);
int mount_configured(const struct container *container, int root_fd, json_object *entry,
                     struct error *err);

/* create.c, exec.c, control.c: the commands. Each returns an exit code or a negative errno. */
int command_create(const struct request *request, struct error *err);
int command_run(const struct request *request, struct error *err);
int command_exec(const struct request *request, struct error *err);
int command_start(const struct request *request, struct error *err);
int command_state(const struct request *request, struct error *err);
int command_pause(const struct request *request, struct error *err);
int command_resume(const struct request *request, struct error *err);
int command_update(const struct request *request, struct error *err);
int command_kill(const struct request *request, struct error *err);
int command_delete(const struct request *request, struct error *err);

int container_start(const struct container *container, struct error *err);
int container_destroy(const struct container *container, struct error *err);
