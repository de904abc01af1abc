/* Finds and identifies a bare runtime, and applies its row in the table of known runtimes. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/file.h"
#include "driver/bundle.h"
#include "driver/container.h"
#include "driver/oci.h"
#include "host/net/netns.h"
#include "host/slices.h"
#include "util/message.h"
#include "util/program.h"
#include "util/text.h"

#define BUILTIN "builtin"

void oci_discover(struct strings *found)
{
    strings_add(found, BUILTIN);
    for (const struct known_runtime *known = known_runtimes; known->name; known++)
        if (known->is_default && program_exists(known->name))
            strings_add(found, known->name);
}

static int find_runtime(const char *name, char **path, struct error *err)
{
    return strcmp(name, BUILTIN) == 0 ? helper_find("rtmini", path, err)
                                      : program_find(name, path, err);
}

/* Reads the first line of --version. Without --root, crun would create its default state root. */
static int read_banner(const char *path, const char *state_root, uint64_t timeout_ns, char **line,
                       struct error *err)
{
    AUTO_FREE char *output = NULL;
    const struct program call = {
        .argv = (const char *const[]){path, "--root", state_root, "--version", NULL},
        .timeout_ns = timeout_ns,
        .stoppable = true};

    if (program_run(&call, &output, err) < 0)
        return error_wrap(err, "--version failed");
    output[strcspn(output, "\r\n")] = '\0';
    *line = xstrndup(output, 200);
    return 0;
}

/* Finds the version in "runc version 1.1.5", "youki version: 0.7.0" or "quark 0.2.0". */
static const char *version_in(const char *banner)
{
    const char *word = strstr(banner, "version");
    const char *version = word ? word + strlen("version") : banner + strcspn(banner, " ");

    version += strspn(version, ": ");
    return *version ? version : "unknown";
}

char *oci_version(const char *runtime)
{
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *banner = NULL;
    struct error ignored;

    if (find_runtime(runtime, &path, &ignored) < 0 ||
        read_banner(path, "/", 0, &banner, &ignored) < 0)
        return NULL;
    return xstrdup(version_in(banner));
}

static int identify(struct target *target, struct error *err)
{
    struct oci_target *oci = target->data;
    AUTO_FREE char *banner = NULL;

    if (find_runtime(target->spec.runtime, &oci->path, err) < 0)
        return error_code(err);
    /* --version is optional, so only warn if it fails. A hang or a failed exec is an error. */
    int r = read_banner(oci->path, oci->state_root, target->settings.timeout_ns, &banner, err);
    if (r < 0 && r != -EIO)
        return r;
    if (r < 0) {
        message("%s: %s", target->spec.label, err->message);
        banner = xstrdup(basename(oci->path));
    }
    AUTO_FREE char *product = xstrndup(banner, strcspn(banner, " "));
    oci->known = known_runtime_of_product(product, oci->path);
    json_set_text(target->info, "version", r < 0 ? "unknown" : version_in(banner));
    json_set_text(target->info, "product", product);
    json_set_text(target->info, "path", oci->path);
    json_set_int(target->info, "bundle_revision", BUNDLE_REVISION);
    if (strcmp(target->spec.runtime, BUILTIN) == 0)
        json_set_text(target->info, "linking", RTMINI_LINKING);
    return 0;
}

static void declare_abilities(struct target *target)
{
    const struct workspace *workspace = target->workspace;
    unsigned with_cgroup = OP_BIT(OP_PAUSE) | OP_BIT(OP_RESUME) | OP_BIT(OP_UPDATE);

    target->ops = OP_BIT(OP_CREATE) | OP_BIT(OP_START) | OP_BIT(OP_EXEC) | OP_BIT(OP_KILL) |
                  OP_BIT(OP_WAIT) | OP_BIT(OP_DELETE) | OP_BIT(OP_FORCE_DELETE) | OP_BIT(OP_RUN) |
                  (workspace->cgroup ? with_cgroup : 0);
    target->abilities = LOCAL_ABILITIES | CAN_CHANGE_ROOT | CAN_TERMINAL | CAN_BUNDLE |
                        (workspace->cgroup ? CAN_LIMIT : 0) |
                        (workspace->rootless ? 0 : CAN_JOIN_NETNS);
    target->cannot[OP_PAUSE] = target->cannot[OP_RESUME] = target->cannot[OP_UPDATE] =
        workspace->no_cgroup_why;
}

static void rule_out(struct target *target, unsigned ops, const char *reason)
{
    target->ops &= ~ops;
    for (size_t op = 0; op < OP_COUNT; op++)
        if (ops & OP_BIT(op))
            target->cannot[op] = reason;
}

static bool has_subcommand(const struct target *target, const char *subcommand)
{
    const struct oci_target *oci = target->data;
    const struct program call = {.argv = (const char *const[]){oci->path, "--root", oci->state_root,
                                                               "help", subcommand, NULL},
                                 .timeout_ns = target->settings.timeout_ns,
                                 .stoppable = true};
    struct error ignored;

    return program_run(&call, NULL, &ignored) == 0;
}

/* mount_setattr(), from Linux 5.12, is the newest system call that the built-in runtime uses. */
static bool kernel_has_mount_setattr(void)
{
    return syscall(SYS_mount_setattr, -1, "", 0, NULL, 0) == 0 || errno != ENOSYS;
}

static void apply_quirks(struct target *target)
{
    const struct oci_target *oci = target->data;
    const struct known_runtime *known = oci->known;
    const struct workspace *workspace = target->workspace;

    target->guest_kernel = known->own_kernel;
    target->known = known;
    json_set_bool(target->info, "own_kernel", known->own_kernel);
    if (known->run_needs_sigchld_blocked)
        target_add_difference(target->info,
                              "its run starts with SIGCHLD blocked, or it could miss the exit");
    if (known->systemd_cpus_fail && flags_select_systemd(oci->flags))
        target_add_difference(target->info,
                              "CPUs are set on its container's slice, and not in config.json");
    if (known->no_network_flag && !flags_mention(oci->flags, known->no_network_flag)) {
        AUTO_FREE char *text =
            xasprintf("runs with %s unless it joins a network", known->no_network_flag);

        target_add_difference(target->info, text);
    }
    if (flags_select(oci->flags, known->no_network_flag))
        target->abilities &= ~CAN_JOIN_NETNS;
    if (known->no_update_why && !has_subcommand(target, "update"))
        rule_out(target, OP_BIT(OP_UPDATE), known->no_update_why);
    for (enum op op = 0; op < OP_COUNT; op++)
        if (known->broken_why[op])
            rule_out(target, OP_BIT(op), known->broken_why[op]);
    if (known->needs_cgroup_why && !workspace->cgroup)
        rule_out(target, ~0U, known->needs_cgroup_why);
    if (strcmp(target->spec.runtime, BUILTIN) == 0 && !kernel_has_mount_setattr())
        rule_out(target, ~0U, "the built-in runtime needs Linux 5.12");
    if (known->needs_root_why && workspace->rootless)
        rule_out(target, ~0U, known->needs_root_why);
}

int oci_open(struct target *target, struct error *err)
{
    struct oci_target *oci = target->data = xcalloc(1, sizeof(*oci));

    oci->flags = &target->spec.flags;
    if (flags_mention(oci->flags, "--root"))
        return error_set(err, EINVAL,
                         "--root cannot be given: the run has a state root of its own");
    target->uses_systemd = flags_select_systemd(oci->flags);
    if (target->uses_systemd && slices_enter(target->workspace, err) < 0)
        return error_wrap(err, "systemd's cgroup driver");
    json_set_text(target->info, "cgroup_driver", target->uses_systemd ? "systemd" : NULL);
    /* One state root for the whole run, as on a real host, so that the runtime's caches work. */
    oci->state_root = xasprintf("%s/%zu", target->workspace->state_dir, target->index);
    if (directory_make(oci->state_root, 0700, err) < 0 || identify(target, err) < 0)
        return error_code(err);
    declare_abilities(target);
    apply_quirks(target);
    return 0;
}

void oci_close(struct target *target)
{
    struct oci_target *oci = target->data;

    free(oci->path);
    free(oci->state_root);
    free(oci);
}

int oci_prepare_network(struct container *container, struct workspace *workspace, struct error *err)
{
    const struct oci_target *oci = oci_runtime_of(container);
    const struct known_runtime *known = oci->known;
    AUTO_NETNS struct netns netns = {0};

    if (!container->spec.netns_path || !known->host_network_flag)
        return 0;
    /*
     * The runtime's own network stack takes the addresses off the links, which stops the kernel
     * from routing. So use the kernel's stack if the namespace must route traffic.
     */
    bool use_host =
        container->spec.netns_routes || flags_select(oci->flags, known->host_network_flag);
    container->stack = use_host ? STACK_HOST : STACK_OWN;
    if (use_host || !known->hidden_sysctls)
        return 0;

    if (workspace_own_mounts(workspace, err) < 0 ||
        netns_open(&netns, container->spec.netns_path, err) < 0)
        return error_code(err);
    return netns_hide_settings(&netns, known->hidden_sysctls, err);
}

void oci_command(const struct container *container, struct strings *argv)
{
    const struct container_spec *spec = &container->spec;
    const struct oci_target *oci = oci_runtime_of(container);
    const struct known_runtime *known = oci->known;

    strings_add_all(argv, (const char *const[]){oci->path, "--root", oci->state_root, NULL});
    /*
     * Turn the runtime's network off, to match the empty network namespace that other runtimes get.
     */
    if (known->no_network_flag && !spec->netns_path &&
        !flags_mention(oci->flags, known->no_network_flag))
        strings_add(argv, known->no_network_flag);
    if (known->net_raw_flag && spec->capabilities &&
        text_is_among("CAP_NET_RAW", spec->capabilities))
        strings_add(argv, known->net_raw_flag);
    strings_add_all(argv, strings_argv(oci->flags));
    if (container->stack == STACK_HOST)
        strings_add(argv, known->host_network_flag);
}
