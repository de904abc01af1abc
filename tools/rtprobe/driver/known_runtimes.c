#include "driver/known_runtimes.h"

#include <string.h>

const struct known_runtime known_runtimes[] = {
    {.name = "runc", .is_default = true, .state_format = STATE_FORMAT_RUNC},
    {
        .name = "crun",
        .is_default = true,
        .state_format = STATE_FORMAT_CRUN,
        .systemd_flag = "--cgroup-manager=systemd",
        .bpf_pin_dir = "/sys/fs/bpf/crun",
    },
    {
        .name = "youki",
        .is_default = true,
        .state_format = STATE_FORMAT_YOUKI,
        .systemd_flag = "-s",
        /* youki 0.7 sends AllowedCPUs with the wrong D-Bus type, and systemd rejects it. */
        .systemd_cpus_fail = true,
        .needs_cgroup_why =
            "without root, youki needs a cgroup that the user owns (RTPROBE_CGROUP_PARENT)",
        /* youki blocks SIGCHLD only after the start, and hangs if the payload exits earlier. */
        .run_needs_sigchld_blocked = true,
    },
    {
        .name = "runsc",
        .alias = "gvisor",
        .own_kernel = true,
        .is_default = true,
        .state_format = STATE_FORMAT_RUNSC,
        .shim = "io.containerd.runsc.v1",
        .needs_shim_why = "runsc hangs under containerd's runc shim; install gVisor's own, "
                          "containerd-shim-runsc-v1, and name it as io.containerd.runsc.v1",
        .no_conmon_why = "CRI-O misses the exit of a container that runsc runs in a pod; use CRI-O "
                         "1.37 or later, and containerd-shim-runsc-v1 with runtime_type = \"vm\"",
        .shim_first_crio = "1.37",
        .shim_flags_table = "runsc_config",
        /* Otherwise each container of a pod gets a shim of its own, which cannot start it. */
        .shim_crio_setting = "grouping = true",
        /*
         * runsc keeps its overlay's file in the root filesystem. CRI-O unmounts that before it
         * deletes the container, which then fails.
         */
        .shim_crio_flag = "--overlay2=none",
        .shim_needs_sandbox = true,
        .shim_lost_exit_code = 128,
        .no_network_flag = "--network=none",
        .host_network_flag = "--network=host",
        .net_raw_flag = "--net-raw",
        /*
         * runsc refuses a network namespace that has the net.core sysctls, since it takes that for
         * the host's namespace. Newer kernels have them in every namespace.
         */
        .hidden_sysctls = "core",
        .needs_root_why = "runsc cannot create a container without root",
        .no_update_why = "this runsc has no update command",
    },
    {
        .name = "quark",
        .alias = "qvisor",
        .own_kernel = true,
        .is_default = true,
        .state_format = STATE_FORMAT_QUARK,
        .state_root = "qvisor",
        .id_length = 64,
        .delete_keeps_state = true,
        .kill_fails_if_busy = true,
        .container_dirs = (const char *const[]){"/var/lib/quark", NULL},
        .no_latency_why = "sockperf's server fails under Quark, where its recvfrom() gets EINVAL",
        .no_conform_why = "Quark's kernel panics on prctl(PR_GET_SECCOMP), which conform calls "
                          "inside the container",
        .needs_root_why = "Quark cannot create a container without root",
        .broken_why =
            {
                [OP_EXEC] = "Quark's exec fails if the program exits at once",
                [OP_FORCE_DELETE] = "Quark's delete --force often fails while its sandbox exits",
                [OP_RUN] = "Quark's run never starts the program",
                [OP_UPDATE] = "Quark has no update command",
            },
    },
    {
        .name = "kata",
        .own_kernel = true,
        .shim = "io.containerd.kata.v2",
        .needs_shim_why = "Kata has only a shim; install containerd-shim-kata-v2, and name it as "
                          "io.containerd.kata.v2",
        .no_conmon_why = "Kata has only a shim; install containerd-shim-kata-v2",
        .container_dirs = (const char *const[]){"/run/vc/vm", "/run/vc/sbs",
                                                "/run/kata-containers/shared/sandboxes", NULL},
        .overhead_cgroup = "/kata_overhead",
        .cgroup_prefix = "kata_",
        .input_end_cuts_output = true,
        .create_must_finish = true,
        .kill_fails_if_busy = true,
    },
    /* crun uses libkrun when it is called as krun. */
    {.name = "krun", .product = "crun", .own_kernel = true},
    {0},
};

const struct known_runtime *known_runtime_named(const char *name)
{
    const struct known_runtime *row, *found = NULL;
    const char *last = basename(name);

    /* In a name such as "kata-runc", the runtime with its own kernel is the one that matters. */
    for (row = known_runtimes; row->name; row++)
        if ((strstr(last, row->name) || (row->alias && strstr(last, row->alias))) &&
            (!found || (row->own_kernel && !found->own_kernel)))
            found = row;
    return found ? found : row;
}

const struct known_runtime *known_runtime_of_product(const char *product, const char *path)
{
    const struct known_runtime *by_path = known_runtime_named(path);

    if (by_path->product && strcmp(by_path->product, product) == 0)
        return by_path;
    return known_runtime_named(product);
}

char *known_runtime_id(const struct known_runtime *known, const char *id)
{
    int padding = known->id_length > strlen(id) + 1 ? (int)(known->id_length - strlen(id) - 1) : 0;

    return padding ? xasprintf("%s-%0*d", id, padding, 0) : xstrdup(id);
}

bool shim_is_generic(const char *shim)
{
    return strstr(shim, ".runc.") || strstr(shim, "containerd-shim-runc-");
}

/* The last value of the flag's NAME, given as "--NAME=VALUE" or "--NAME VALUE", or NULL. */
static const char *last_value(const struct strings *flags, const char *flag)
{
    const char *name = flag + strspn(flag, "-"), *value = NULL;
    size_t length = strcspn(name, "=");

    for (size_t i = 0; i < flags->count; i++) {
        const char *word = flags->items[i] + strspn(flags->items[i], "-");

        if (strcspn(word, "=") != length || strncmp(word, name, length) != 0)
            continue;
        if (word[length])
            value = word + length + 1;
        else
            value = i + 1 < flags->count ? flags->items[i + 1] : "";
    }
    return value;
}

bool flags_mention(const struct strings *flags, const char *flag)
{
    return flag && last_value(flags, flag);
}

bool flags_select(const struct strings *flags, const char *flag)
{
    const char *equals = flag ? strchr(flag, '=') : NULL;
    const char *value = equals ? last_value(flags, flag) : NULL;

    return value && strcmp(value, equals + 1) == 0;
}

bool flags_disable_network(const struct strings *flags)
{
    for (const struct known_runtime *row = known_runtimes; row->name; row++)
        if (flags_select(flags, row->no_network_flag))
            return true;
    return false;
}

bool flags_select_systemd(const struct strings *flags)
{
    for (const struct known_runtime *row = known_runtimes; row->name; row++)
        if (row->systemd_flag &&
            (strings_contain(flags, row->systemd_flag) || flags_select(flags, row->systemd_flag)))
            return true;
    return flags_mention(flags, SYSTEMD_FLAG) && !flags_select(flags, SYSTEMD_FLAG "=false");
}
