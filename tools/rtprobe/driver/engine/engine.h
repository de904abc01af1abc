/*
 * What the Docker, Podman, containerd and CRI drivers share. Each fills in a `struct engine_api`
 * with blocking calls. Every operation runs in its own thread, which times those calls and then
 * checks their effect by asking the engine for the container's state.
 */
#pragma once

#include "driver/driver.h"
#include "driver/engine/config_map.h"
#include "driver/engine/grpc.h"
#include "driver/engine/http.h"
#include "driver/engine/meter.h"
#include "driver/engine/relay.h"
#include "driver/engine/runtime_name.h"
#include "driver/engine/subreaper.h"
#include "util/quantity.h"

#define ENGINE_HANDSHAKE_NS (15 * NS_PER_S)

/* One connection to the daemon, by HTTP or gRPC. */
struct client {
    struct http *http;
    struct grpc *grpc;
};

enum daemon_kind {
    DAEMON_DOCKER,
    DAEMON_PODMAN,
    DAEMON_CONTAINERD,
    DAEMON_CRI, /* containerd, serving CRI */
    DAEMON_CRIO,
};

/* A daemon that we started for --private-daemon. */
struct daemon {
    struct subreaper subreaper;
    char *dir;
    struct container_cgroups cgroups; /* its containers go under `cgroups.container` */
};

struct engine {
    const struct engine_api *api;

    /* Copied from the target. All are zero during discovery and clean-up. */
    const struct target_spec *spec;
    struct driver_settings settings;
    struct workspace *workspace;
    json_object *info;

    char *endpoint;
    /* The value of IMAGE_LABEL on our objects, and our containerd namespace. */
    char *owner;
    char *version;            /* "Docker 20.10.24" */
    char prefix[16];          /* the start of every HTTP path, such as "/v1.41" */
    pid_t pid;                /* of the daemon; 0 if unknown */
    struct daemon daemon;     /* with --private-daemon */
    struct subreaper service; /* a Podman service that we started on the user's storage */
    char *containerd_socket;  /* Docker: where its containerd listens, if it tells us */
    struct meter meter;

    char *runtime;                     /* the engine's name for the runtime */
    char *runtime_path;                /* the runtime's executable; NULL if unknown */
    char *shim;                        /* the containerd shim that runs it; NULL if unknown */
    const struct known_runtime *known; /* set once the runtime is resolved */
    const char *cgroup_parent;         /* NULL for the engine's choice */
    bool uses_slice;                   /* that parent is a slice of ours */
    bool pod_network;                  /* CRI: pods get a network of their own */
    struct strings flags;              /* the flags that the engine passes to the runtime */
    bool journaled;
    bool labelling_failed; /* for SELinux; reported once */
    bool confirmed;        /* the engine has reported which runtime a container got */
    bool hung;             /* a removal timed out, so leave the rest to the journal's clean-up */

    /* Describes an image that the daemon lacks, and must pull before any container can run. */
    char *missing_image;
    char *sandbox_image; /* CRI: the name of `missing_image`, if the daemon reports it */

    char *image;         /* NULL until the first container */
    char *snapshot;      /* containerd: the image's top layer */
    char *programs_dir;  /* our programs, to bind-mount into a named image; otherwise NULL */
    char *build_context; /* the tar file for OP_BUILD */

    struct client *idle; /* open connections that no call is using */
    size_t idle_count;
};

/* The engine driver's data for one container. */
struct engine_container {
    struct container *base;
    struct engine *engine;
    struct relay relay;
    struct container_spec spec; /* a copy of the caller's spec, pointing at `mounts` below */
    struct mount_spec *mounts;  /* the mount of our programs, if any, then the caller's mounts */
    json_object *process;       /* the `process` of config.json, with the edits made */
    json_object *request;       /* the body of the create request, built by `prepare` */
    char *name;                 /* our ID for it: `base->id` */
    char *id;                   /* the engine's ID for it, once known */
    char *pod_id;
    int stream_fds[3]; /* what the relay reads and writes */
    bool exists, was_deleted, image_exists;
    bool has_had_exec;
    _Atomic unsigned exec_count;
};

/* The connection, deadline and arguments for one or more API calls. */
struct call {
    struct engine *engine;
    struct engine_container *container;
    struct client client;
    struct deadline deadline;
    const char *const *argv;
    const struct limits *limits;
    int exit_code; /* of a wait or an exec; 128 + N for death by signal N */
};

struct container_status {
    enum container_state state;
    pid_t pid;
    bool has_exit_code; /* it has stopped, and the engine says how */
    int exit_code;
    char runtime[256];
};

typedef int engine_step(struct call *call, struct error *err);

struct engine_api {
    const char *name;
    const char *variable;               /* the environment variable that gives the endpoint */
    const char *const *default_sockets; /* under /run or $XDG_RUNTIME_DIR; ends with NULL */
    const char *how_to_start;
    enum daemon_kind daemon_kind;
    unsigned abilities;

    engine_step *connect;   /* opens `client` in advance, so that connecting is never timed */
    engine_step *handshake; /* negotiates the API version, and sets `version` */
    int (*list_runtimes)(struct call *call, struct strings *names, struct error *err);
    engine_step *resolve_runtime; /* sets `runtime`, `runtime_path` and `cgroup_parent` */

    /*
     * Loads `image` from a `docker save` archive. If `archive` is NULL, finds or pulls the image by
     * name.
     */
    int (*get_image)(struct call *call, const char *archive, struct error *err);

    /* The settings of config.json that its API can express; NULL if it takes config.json. */
    const struct config_row *config_rows;
    int (*prepare)(struct engine_container *container, struct error *err);
    engine_step *steps[OP_COUNT]; /* NULL if unsupported; OP_RUN is built from the others */
    const char *cannot_pause;
    const char *builder;      /* what serves OP_BUILD */
    const char *build_caveat; /* NULL if the engine's own client uses the same builder */
    const char *wrong_runtime_advice;
    int (*inspect)(struct call *call, struct container_status *status, struct error *err);
    engine_step *remove; /* removes the container in any state; -ENOENT counts as success */
    /* Optional. Ends what execs have left in the containers whose names start with the prefix. */
    void (*end_exec_monitors)(const char *name_prefix);
    engine_step *sweep; /* removes every object that has our label */
};

extern const struct engine_api docker_api, podman_api, containerd_api, cri_api, crio_api;

/* engine.c: finding and connecting to the daemon. */
void engine_discover(const struct engine_api *api, struct strings *found);
char *engine_version(const struct engine_api *api);
int engine_open(struct target *target, struct error *err);
void engine_close(struct target *target);
void engine_clear(struct engine *engine);
#define AUTO_ENGINE __attribute__((cleanup(engine_clear)))
/* Where the API's daemon is expected. `cri_endpoint` may be NULL. The caller frees the result. */
char *engine_find_endpoint(const struct engine_api *api, const char *cri_endpoint);
/* Connects to `endpoint`, and does the handshake. */
int engine_connect(struct call *call, struct error *err);
/*
 * Like engine_connect(), but retries: a daemon may create its socket before it listens, and listen
 * before it serves.
 */
int engine_connect_when_ready(struct call *call, struct error *err);
/*
 * Loads the image, unless that has been done. If the daemon is not ours, it first records the
 * engine in the run's journal (host/journal.h), so that a killed run can be cleaned up.
 */
int engine_make_ready(struct engine *engine, struct error *err);
/* The name of the image that we make. The caller frees it. */
char *engine_image_name(const struct engine *engine);
/* Fails if a daemon that we started has died. */
int engine_check_alive(const struct engine *engine, struct error *err);
/* Fails with a message that lists the engine's runtimes and says `how` to add the missing one. */
int engine_lacks_runtime(struct call *call, const char *how, struct error *err);

/*
 * A call borrows an idle connection if there is one, and call_end() returns it. call_new() and
 * call_end() may be used only in the main thread; call_connect() in any thread.
 */
struct call call_new(struct engine *engine, uint64_t timeout_ns, bool heeds_stop);
int call_connect(struct call *call, struct error *err);
void call_end(struct call *call);
#define AUTO_CALL __attribute__((cleanup(call_end)))
/*
 * The `emit` callback of a stream_decoder; `context` is a struct call. Appends an exec's output to
 * the container's output.
 */
void call_emit(void *context, bool is_stdout, const char *bytes, size_t length);

/* cgroups.c. The first sets `cgroup_parent`, if we can make one for that cgroup driver. */
void engine_choose_cgroup_parent(struct engine *engine, bool systemd);
void engine_start_meter(struct engine *engine);
int engine_read_usage(const struct container *base, struct usage_parts *parts, struct error *err);

/* cleanup.c: adds the entry that removes our objects from the daemon when the run ends. */
int engine_add_to_journal(struct engine *engine, struct error *err);

/* daemon.c: sets `daemon`, `endpoint` and `runtime`, and returns once the socket exists. */
int daemon_start(struct engine *engine, struct error *err);
/* Kills the daemon and its containers. Also call it after a failed start. */
void daemon_stop(struct daemon *daemon);

/* daemon.c: once `shim` is known, sets `flags` to the target's flags, plus any that its runtime
 * needs. */
int engine_choose_flags(struct engine *engine, struct error *err);

/*
 * daemon_config.c: writes the configuration files, and fills in the processes in starting order.
 * `program` is the path of the shim if `shim` is set, and otherwise of the runtime.
 */
int daemon_configure(const struct engine *engine, const char *program,
                     struct daemon_process processes[SUBREAPER_MAX_PROCESSES], struct error *err);
/* Appends the runtime's flags and `system service` on `process->socket` to a podman command. */
int daemon_add_podman_service(struct daemon_process *process, const struct strings *flags,
                              struct error *err);

/* podman_service.c. Starting a service sets `service` and `endpoint`. */
bool podman_needs_service(void);
int podman_start_service(struct engine *engine, struct error *err);
/* The environment variables that select Podman's storage. The caller frees the array. */
json_object *podman_storage_environment(void);
/*
 * Starts a service with the variables from podman_storage_environment(), to clean up after the run
 * that recorded them.
 */
int podman_restart_service(struct engine *engine, json_object *storage, struct error *err);

/* podman_exec.c: for the containers whose names start with `name_prefix`, which must be ours. */
void podman_end_exec_monitors(const char *name_prefix);

/* engine_container.c */
int engine_prepare(struct target *target, struct container *base, struct error *err);
int engine_release(struct container *base, struct error *err);
/* Makes a FIFO in the container's directory, and opens it as `stream_fds[stream]`. */
int fifo_open(struct engine_container *container, int stream, struct error *err);
char *fifo_path(const struct engine_container *container, int stream);

/* operation.c */
int engine_begin(struct operation *operation, struct error *err);
int engine_advance(struct operation *operation, uint64_t now_ns, struct error *err);
void engine_cancel(struct operation *operation);

/* Defines NAME_driver from NAME_api. */
#define ENGINE_DRIVER(engine_name, text)                                                           \
    static void discover_##engine_name(struct strings *found)                                      \
    {                                                                                              \
        engine_discover(&engine_name##_api, found);                                                \
    }                                                                                              \
    static char *version_##engine_name(const char *runtime)                                        \
    {                                                                                              \
        (void)runtime;                                                                             \
        return engine_version(&engine_name##_api);                                                 \
    }                                                                                              \
    const struct driver engine_name##_driver = {                                                   \
        .name = #engine_name,                                                                      \
        .engine_api = &engine_name##_api,                                                          \
        .summary = (text),                                                                         \
        .discover = discover_##engine_name,                                                        \
        .version = version_##engine_name,                                                          \
        .open = engine_open,                                                                       \
        .close = engine_close,                                                                     \
        .prepare = engine_prepare,                                                                 \
        .release = engine_release,                                                                 \
        .begin = engine_begin,                                                                     \
        .advance = engine_advance,                                                                 \
        .cancel = engine_cancel,                                                                   \
        .read_usage = engine_read_usage,                                                           \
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
