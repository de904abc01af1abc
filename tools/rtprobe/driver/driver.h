/* The interface that each driver implements. Suites use driver/container.h instead. */
#pragma once

#include <nsinspect.h>

#include "driver/known_runtimes.h"
#include "driver/op_table.h"
#include "host/cgroup_bill.h"
#include "host/workspace.h"
#include "plan/target_spec.h"

/* Isolation features that a container can be asked to run without. */
enum feature {
    FEATURE_SECCOMP = 1 << 0,
    FEATURE_NS_PID = 1 << 1,
    FEATURE_NS_NET = 1 << 2,
    FEATURE_NS_IPC = 1 << 3,
    FEATURE_NS_UTS = 1 << 4,
    FEATURE_NS_CGROUP = 1 << 5,
};

enum ability {
    CAN_LIMIT = 1 << 0,
    CAN_JOIN_NETNS = 1 << 1,
    CAN_MOUNT = 1 << 2,
    CAN_TERMINAL = 1 << 3,
    CAN_BUNDLE = 1 << 4,        /* obeys the spec's `bundle`, `without` and `user_namespace` */
    CAN_BE_PLUGGED_IN = 1 << 5, /* we can add a link to the container's empty network namespace */
    CAN_CHANGE_ROOT = 1 << 6,   /* the process gets a root filesystem of its own */
    CAN_PASS_FDS = 1 << 7,      /* the process gets our descriptors; nothing relays its output */
    CAN_TRACK_RUNTIME = 1 << 8, /* the runtime and its helpers are our children, in our cgroups */
    CAN_LIST_FILES = 1 << 9,    /* we know the files of the runtime and of the root filesystem */
};

struct mount_spec {
    const char *source; /* a host path to bind, or NULL for a tmpfs */
    const char *destination;
    bool read_only;
    uint64_t size_bytes; /* of a tmpfs; 0 for the kernel's default */
};

/*
 * What to run, and how. Only `argv` is required. The caller must keep everything that this points
 * to valid until the container is freed.
 */
struct container_spec {
    const char *const *argv; /* argv[0] is a full path inside the root filesystem */
    const char *const *env;  /* added to PATH and HOME */
    /*
     * The working directory. The `host` driver maps only this and argv[0] to host paths, so any
     * other path in the arguments must be relative.
     */
    const char *cwd;
    /* `limits.cpus` also pins the runtime. If it is NULL, the target's CPUs are used. */
    struct limits limits;
    const struct mount_spec *mounts;
    size_t mount_count;
    const char *netns_path; /* a network namespace to join; NULL for an empty one */
    /*
     * The namespace at `netns_path` also routes traffic, so a runtime must not take over its
     * interfaces.
     */
    bool netns_routes;
    const char *const *capabilities; /* in addition to the standard ones: "CAP_NET_ADMIN" */
    bool inherit_stdio;              /* use our own stdio in place of the pipes and the log */
    const char *console_socket;      /* asks for a terminal, whose master is sent to this socket */
    unsigned without;                /* the features to turn off, as bits of enum feature */
    bool user_namespace;
    /*
     * Edits to config.json (plan/config_edit.h), or NULL. The fields above win over them. In a
     * container's own copy of the spec, the edits of the image and of the whole run come first.
     */
    json_object *edits;
    /* Run the image's own command in place of `argv`, with its user and environment. */
    bool image_command;
    /*
     * The directory of the user's own OCI bundle, or NULL. If set, its config.json is used, and of
     * the fields above only `limits` and `edits` change that file.
     */
    const char *bundle;
};

/*
 * Whether the program is the user's. All its output then goes to the container's log, and
 * `output_fd` carries only the output of an exec.
 */
static inline bool spec_runs_own_program(const struct container_spec *spec)
{
    return spec->bundle || spec->image_command;
}

/* The user's settings that drivers act on. The strings are borrowed. */
struct driver_settings {
    uint64_t timeout_ns; /* the time limit of each operation */
    /* CPU list to pin runtimes, containers and private daemons to, or NULL. */
    const char *cpus;
    const char *image_name;   /* an image for an engine to look up; NULL to use our own files */
    const char *cri_endpoint; /* NULL for the default */
    const char *cri_network;  /* "pod" or "node"; NULL to choose by the daemon's CNI */
    bool private_daemon;
    json_object *edits;       /* from --patch and --set */
    json_object *image_edits; /* what a spec's `image_command` changes */
};

struct target {
    struct target_spec spec;
    const struct driver *driver;
    struct driver_settings settings;
    struct workspace *workspace;
    size_t index;
    bool named; /* the user named this target; false for a default target */

    /* Set by the driver's `open`. */
    const struct known_runtime *known; /* a row of zeros for any other runtime */
    unsigned ops;                      /* the OP_BITs of the operations that it supports */
    /* The bits of `ops` that are no-ops here, and so are not measured. */
    unsigned idle_ops;
    unsigned abilities; /* enum ability */
    /* Why each operation is unsupported; NULL for a generic message. */
    const char *cannot[OP_COUNT];
    /* What the reader of each operation's figures must know; usually NULL. */
    const char *caveats[OP_COUNT];
    const char *missing_image; /* what the first container would pull; NULL for nothing */
    bool guest_kernel;         /* the workload runs on a kernel of the runtime's own */
    bool uses_systemd;         /* its containers are scopes in the run's slices */
    json_object *info; /* the target's entry in the result: its version and any unusual set-up */
    void *data;
};

/* Which network stack a container uses, if its runtime has one of its own. */
enum network_stack {
    STACK_NO_CHOICE,
    STACK_OWN,
    STACK_HOST,
};

struct container {
    const struct target *target; /* for target_can() and the like */
    const struct driver *driver;
    struct workspace *workspace; /* counts this container as live until container_free() */
    const struct cgroup_layout *layout;
    uint64_t timeout_ns; /* the time limit of each operation */
    bool guest_kernel;   /* copied from the target */
    bool uses_systemd;   /* likewise */

    struct container_spec spec;
    char id[48];
    const char *engine_id; /* the engine's ID for it, once it is created; NULL without an engine */
    char *dir;             /* for the driver's files; removed on release */
    int log_fd;            /* a file for the runtime's and the container's stderr */
    int input_fd;          /* writes to its stdin; -1 if there is none */
    int output_fd;         /* reads its stdout, and does not block */
    /* The host PID, or 0 if not yet known. With a guest kernel, it is the sandbox's PID. */
    pid_t pid;
    int pidfd;
    bool seen_stopped; /* an engine has said that it stopped, perhaps before we had its PID */
    int exit_status;   /* as from waitpid(), after OP_WAIT or OP_RUN; -1 if unknown */
    /* The cgroup that holds the container alone, read back from `pid`. NULL if it has none. */
    char *cgroup;
    struct cgroup_bill bill;
    /* Under an engine: the cgroup above `cgroup`, or NULL, and its OOM kills before this container.
     */
    const char *engine_cgroup;
    uint64_t earlier_oom_kills;
    enum network_stack stack;
    bool has_new_netns;    /* a bare runtime makes a network namespace for this container alone */
    bool may_run_unpinned; /* nothing could hold the last program started to `spec.limits.cpus` */
    void *data;
};

struct operation {
    enum op op;
    struct container *container;
    const char *const *argv;     /* the command for OP_EXEC, whose stdout goes to the container's */
    const struct limits *limits; /* the new limits for OP_UPDATE */
    uint64_t timeout_ns;         /* 0 to use the container's timeout */
    /* For OP_EXEC on a bare runtime: call `exec ID COMMAND`, and pass no process.json. */
    bool is_plain_exec;

    int fd; /* readable when operation_advance() is due; may change with each call */
    uint64_t begin_ns, end_ns, deadline_ns;
    struct nsi_child child; /* the process that runs the operation; `pid` is 0 if there is none */
    void *data;
};

#define OPERATION_PENDING 1

struct usage_parts;

struct driver {
    const char *name;                    /* the ENGINE of a target, or "oci" or "host" */
    const struct engine_api *engine_api; /* NULL for oci and host */
    const char *summary;

    /* Adds to `found` the targets that would work here, as the user would type them. */
    void (*discover)(struct strings *found);

    /* Optional. Returns the version of a discovered target, which the caller frees, or NULL. */
    char *(*version)(const char *runtime);

    /* `close` is also called after a failed `open`, and `release` after a failed `prepare`. */
    int (*open)(struct target *target, struct error *err);
    void (*close)(struct target *target);

    /* Does everything that can be done before the clock starts. */
    int (*prepare)(struct target *target, struct container *container, struct error *err);
    /* Removes the container in whatever state it is, also after a stop request. */
    int (*release)(struct container *container, struct error *err);

    /*
     * `begin` sets `begin_ns` and `fd`; `advance` is told when `fd` became readable. Each returns
     * OPERATION_PENDING, or sets `end_ns` and returns 0 once it has verified the effect. After a
     * failure or `cancel`, nothing in the operation needs freeing.
     */
    int (*begin)(struct operation *operation, struct error *err);
    int (*advance)(struct operation *operation, uint64_t now_ns, struct error *err);
    void (*cancel)(struct operation *operation);

    /* For a driver whose runtime is not counted by the container's `bill`. See driver/usage.h. */
    int (*read_usage)(const struct container *container, struct usage_parts *parts,
                      struct error *err);
};

extern const struct driver *const drivers[]; /* ends with NULL */

/* The driver for a parsed target, or an error that lists the engines. */
int driver_for(const struct target_spec *spec, const struct driver **driver, struct error *err);
