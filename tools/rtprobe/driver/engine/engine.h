/*
 * What the drivers of engines share. An engine's API is plain blocking code: each operation runs in
 * a thread of its own, which reads the clock around the calls and then asks the engine what they
 * did.
 */
#pragma once

#include "driver/driver.h"
#include "driver/engine/daemon.h"
#include "driver/engine/grpc.h"
#include "driver/engine/http.h"
#include "driver/engine/relay.h"
#include "driver/engine/runtime_name.h"
#include "util/quantity.h"

#define ENGINE_GREETING_NS (15 * NS_PER_S)

/* One connection. */
struct client {
    struct http *http;
    struct grpc *grpc;
};

struct engine {
    const struct engine_api *api;

    /* From the target. All are zero while discovering or cleaning up. */
    const struct target_spec *spec;
    struct driver_settings settings;
    struct workspace *workspace;
    json_object *info;

    char *endpoint;
    char *owner;              /* the label's value on all that we make; containerd's namespace */
    char *version;            /* "Docker 20.10.24" */
    char prefix[16];          /* of HTTP paths: "/v1.41" */
    pid_t pid;                /* of the daemon; 0 if unknown */
    struct daemon daemon;     /* with --private-daemon */
    struct subreaper service; /* Podman's, where we started it on the user's storage */

    char *runtime;             /* as the engine calls it */
    char *runtime_path;        /* its program; NULL if unknown */
    const char *cgroup_parent; /* NULL for the engine's choice */
    bool pod_network;          /* CRI: pods get a network of their own */
    struct strings flags;      /* that the engine passes to the runtime */
    bool guest_kernel;
    bool journaled, confirmed, hung;

    char *image;    /* NULL until the first container */
    char *snapshot; /* containerd: the image's top layer */
    char *build_context;

    struct client *idle;
    size_t idle_count;
};

/* A container, as its engine has it. */
struct box {
    struct container *container;
    struct engine *engine;
    struct relay relay;
    struct mount_spec *mounts; /* the spec's and ours */
    size_t mount_count;
    json_object *request; /* what `prepare` built for the create */
    char *id;             /* the engine's own, once known */
    char *pod_id;
    int stream_fds[3]; /* what the relay reads and writes */
    bool exists, image_exists;
    _Atomic unsigned exec_count;
};

/* A conversation with the engine. */
struct call {
    struct engine *engine;
    struct box *box;
    struct client client;
    struct deadline deadline;
    const char *const *argv;
    const struct limits *limits;
    int exit_code; /* of a wait or an exec, as a shell gives it */
};

struct box_status {
    enum container_state state;
    pid_t pid;
    char runtime[256];
};

typedef int engine_step(struct call *call, struct error *err);

struct engine_api {
    const char *name;
    const char *variable;             /* names the endpoint */
    const char *const *usual_sockets; /* under /run or $XDG_RUNTIME_DIR; ends with NULL */
    const char *how_to_start;
    enum daemon_kind daemon_kind;
    unsigned abilities;

    engine_step *connect; /* sets `client`, and leaves it ready for a timed call */
    engine_step *greet;   /* agrees on the API's version */
    int (*list_runtimes)(struct call *call, struct strings *names, struct error *err);
    engine_step *adopt; /* settles `runtime`, `runtime_path` and `cgroup_parent` */

    /* Makes `image` ready: from a `docker save` archive or, with NULL, by its name. */
    int (*get_image)(struct call *call, const char *archive, struct error *err);

    int (*prepare)(struct box *box, struct error *err);
    engine_step *steps[OP_COUNT]; /* NULL where it cannot; OP_RUN is made of the others */
    const char *cannot_pause;
    const char *wrong_runtime_advice;
    int (*inspect)(struct call *call, struct box_status *status, struct error *err);
    engine_step *remove; /* the box, in whatever state; -ENOENT is as good as 0 */
    engine_step *sweep;  /* all that has our label */
};

extern const struct engine_api docker_api, podman_api, containerd_api, cri_api;

/* engine.c: the daemon. */
void engine_discover(const struct engine_api *api, struct strings *found);
char *engine_version(const struct engine_api *api);
int engine_open(const struct engine_api *api, struct target *target, struct error *err);
void engine_close(struct target *target);
void engine_clear(struct engine *engine);
#define AUTO_ENGINE __attribute__((cleanup(engine_clear)))
/* Connects to `endpoint` and greets. */
int engine_reach(struct call *call, struct error *err);
/* Keeps trying: a daemon may make its socket before it listens, and listen before it serves. */
int engine_reach_once_started(struct call *call, struct error *err);
/* Does what the first container needs: the journal's entry and the image. */
int engine_make_ready(struct engine *engine, struct error *err);
/* Of the image that we make. The caller frees it. */
char *engine_image_name(const struct engine *engine);
/* Our cgroup, for a daemon that manages cgroups itself; NULL if it could not use it. */
const char *engine_own_cgroup(const struct engine *engine);
/* Fails if a daemon that we started has died. */
int engine_check_alive(const struct engine *engine, struct error *err);
/* Fails with the runtimes that the engine has, and `how` to add ours. */
int engine_lacks_runtime(struct call *call, const char *how, struct error *err);

/* A call borrows an idle connection, if there is one. Only call_connect() suits other threads. */
struct call call_new(struct engine *engine, uint64_t timeout_ns, bool heeds_stop);
int call_connect(struct call *call, struct error *err);
void call_end(struct call *call);
#define AUTO_CALL __attribute__((cleanup(call_end)))
/* For a `struct stream_decoder` whose context is the call: an exec's output joins the box's. */
void call_emit(void *context, bool is_stdout, const char *bytes, size_t length);

/* cleanup.c */
int engine_add_to_journal(struct engine *engine, struct error *err);

/* private.c: sets `daemon`, `endpoint` and `runtime`. */
int engine_start_daemon(struct engine *engine, struct error *err);

/* Sets `flags` to the target's flags and any that its runtime needs. */
int engine_choose_flags(struct engine *engine, struct error *err);

/* podman_service.c: sets `service` and `endpoint`, for `runtime` if there is one. */
bool podman_needs_service(void);
int podman_start_service(struct engine *engine, struct error *err);
/* The variables that say which storage that service uses. The caller frees it. */
json_object *podman_storage_environment(void);
/* For cleaning up after a run that had those variables. */
int podman_restart_service(struct engine *engine, json_object *storage, struct error *err);

/* box.c: containers. */
int engine_prepare(struct target *target, struct container *container, struct error *err);
int engine_release(struct container *container, struct error *err);
/* Makes a FIFO in its directory, and opens it as `stream_fds[stream]`. */
int box_open_fifo(struct box *box, int stream, struct error *err);
char *box_fifo_path(const struct box *box, int stream);

/* operation.c */
int engine_begin(struct operation *operation, struct error *err);
int engine_advance(struct operation *operation, uint64_t now_ns, struct error *err);
void engine_cancel(struct operation *operation);

/* Defines NAME_driver from NAME_api. */
#define ENGINE_DRIVER(engine_name, text)                                                           \
    static void discover(struct strings *found)                                                    \
    {                                                                                              \
        engine_discover(&engine_name##_api, found);                                                \
    }                                                                                              \
    static char *version(const char *runtime)                                                      \
    {                                                                                              \
        (void)runtime;                                                                             \
        return engine_version(&engine_name##_api);                                                 \
    }                                                                                              \
    static int open_target(struct target *target, struct error *err)                               \
    {                                                                                              \
        return engine_open(&engine_name##_api, target, err);                                       \
    }                                                                                              \
    const struct driver engine_name##_driver = {                                                   \
        .name = #engine_name,                                                                      \
        .is_engine = true,                                                                         \
        .summary = (text),                                                                         \
        .discover = discover,                                                                      \
        .version = version,                                                                        \
        .open = open_target,                                                                       \
        .close = engine_close,                                                                     \
        .prepare = engine_prepare,                                                                 \
        .release = engine_release,                                                                 \
        .begin = engine_begin,                                                                     \
        .advance = engine_advance,                                                                 \
        .cancel = engine_cancel,                                                                   \
    }

static inline int call_grpc(struct call *call, const char *method, const void *request,
                            const ProtobufCMessageDescriptor *reply_type, void *reply,
                            struct error *err)
{
    return grpc_call(call->client.grpc, method, request, reply_type, reply, &call->deadline, err);
}

static inline int unless_missing(int r)
{
    return r == -ENOENT ? 0 : r;
}
