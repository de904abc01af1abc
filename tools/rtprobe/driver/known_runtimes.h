/* What rtprobe knows about particular runtimes. Other code tests these fields, never a name. */
#pragma once

#include <stdbool.h>

#include "common/alloc.h"
#include "driver/op_table.h"

/* containerd's generic shim runs any program that has the OCI command line. */
#define GENERIC_SHIM "io.containerd.runc.v2"
#define GENERIC_SHIM_OPTIONS_TYPE "containerd.runc.v1.Options"
#define GENERIC_SHIM_DEFAULT_RUNTIME "runc"
/* The options of every other shim, which name its configuration file. */
#define SHIM_OPTIONS_TYPE "runtimeoptions.v1.Options"

/* With the value "sandbox", marks the first container of a pod. */
#define SANDBOX_ANNOTATION "io.kubernetes.cri.container-type"

/* Engines pass this to any runtime, to select systemd's cgroup driver. */
#define SYSTEMD_FLAG "--systemd-cgroup"

/* The layout of a runtime's state files, which check/state.c parses. */
enum state_format {
    STATE_FORMAT_NONE,
    STATE_FORMAT_RUNC,
    STATE_FORMAT_CRUN,
    STATE_FORMAT_YOUKI,
    STATE_FORMAT_RUNSC,
    STATE_FORMAT_QUARK,
};

/* A field that is zero means that the runtime needs no special treatment. */
struct known_runtime {
    const char *name;
    const char *alias; /* another word for it, in an engine or its --version */
    /* The first word of its --version, if that names another runtime in the table. */
    const char *product;
    bool own_kernel; /* the workload runs on a guest kernel or a user-space kernel */
    bool is_default; /* measured when the user names no target, if `name` is on PATH */
    enum state_format state_format;
    const char *state_root; /* its default one, in /run; NULL if that is `name` */

    const char *shim;           /* its own containerd shim */
    const char *needs_shim_why; /* the error when a target would put it under GENERIC_SHIM */
    const char *no_conmon_why;  /* the error when CRI-O would call it directly, through conmon */
    /* The table of its shim's configuration file that holds the runtime's flags. */
    const char *shim_flags_table;
    const char *shim_crio_setting; /* a line that the shim's configuration needs under CRI-O */
    const char *shim_crio_flag;    /* a flag that the runtime needs there */
    const char *shim_first_crio;   /* the first version of CRI-O that can start the shim */
    bool shim_needs_sandbox;       /* its shim hangs in create without SANDBOX_ANNOTATION */
    bool input_end_cuts_output; /* its shim stops reading stdout and stderr once stdin is closed */
    int shim_lost_exit_code;    /* what its shim reports for a program whose exit it has missed */

    size_t id_length; /* it takes only container IDs of this length */

    /* What it keeps outside its state root, each with an entry named by the container's ID. */
    const char *const *container_dirs; /* ends with NULL */
    const char *overhead_cgroup;       /* for its shim and hypervisor */
    const char *cgroup_prefix;         /* precedes the ID in the name of the sandbox's own cgroup */
    bool create_must_finish;           /* a cancelled create leaves the hypervisor running */

    /* Global flags of a runtime that has its own network stack. */
    const char *no_network_flag;   /* gives the container only a loopback interface */
    const char *host_network_flag; /* uses the kernel's stack in the joined namespace */
    const char *net_raw_flag;      /* without it, the runtime drops CAP_NET_RAW */
    const char *hidden_sysctls;    /* a directory of /proc/sys/net that its stack must not see */

    /* The reasons to give when operations are skipped. */
    const char *broken_why[OP_COUNT]; /* for its subcommands that are missing or do not work */
    const char *no_latency_why;       /* for the network suite's sockperf */
    const char *no_conform_why;
    const char *needs_root_why;
    const char *needs_cgroup_why;
    /* Why to skip `update`, which some versions lack and so must be probed for. */
    const char *no_update_why;

    /* Under systemd's cgroup driver. */
    const char *systemd_flag; /* selects that driver, as SYSTEMD_FLAG does for every runtime */
    const char *bpf_pin_dir;  /* where it pins a scope's device filter until `delete` */
    bool systemd_cpus_fail;   /* it cannot create a container whose config.json names CPUs */

    bool run_needs_sigchld_blocked;
    /* While the program keeps every vCPU busy, a kill may hang, or outlast Docker's 10 s. */
    bool kill_fails_if_busy;
    bool delete_keeps_state; /* so a delete is verified only by the end of the process */
};

/* Ends with a row whose name is NULL. Default targets are measured in this order. */
extern const struct known_runtime known_runtimes[];

/*
 * The row whose name or alias is part of `name`, which may be a program, a path, a shim or a name
 * registered with an engine. An unknown runtime gets a row of zeros, never NULL.
 */
const struct known_runtime *known_runtime_named(const char *name);

/*
 * Like known_runtime_named(), for a runtime that we call directly. `product` is the first word of
 * its --version.
 */
const struct known_runtime *known_runtime_of_product(const char *product, const char *path);

/* Our `id` for a container, padded to the length that the runtime needs. The caller frees it. */
char *known_runtime_id(const struct known_runtime *known, const char *id);

/* Whether this is any version of GENERIC_SHIM, given as a shim's name or as its program. */
bool shim_is_generic(const char *shim);

/*
 * `flag` is "--NAME" or "--NAME=VALUE"; both functions return false if it is NULL. flags_mention()
 * looks for NAME with any value, and flags_select() tests whether its last value is VALUE.
 */
bool flags_mention(const struct strings *flags, const char *flag);
bool flags_select(const struct strings *flags, const char *flag);

/* Whether the flags select any known runtime's `no_network_flag`. */
bool flags_disable_network(const struct strings *flags);

/* Whether the flags select systemd's cgroup driver, in any known runtime's words. */
bool flags_select_systemd(const struct strings *flags);
