#include <signal.h>
#include <string.h>

#include "common/file.h"
#include "driver/oci.h"
#include "host/net/netns.h"
#include "util/message.h"
#include "util/program.h"
#include "util/text.h"

#define BUILTIN "builtin"

void oci_discover(struct strings *found)
{
    static const char *const known[] = {"runc", "crun", "youki", "runsc", "quark"};

    strings_add(found, BUILTIN);
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        AUTO_FREE char *path = NULL;
        struct error ignored;

        if (program_find(known[i], &path, &ignored) == 0)
            strings_add(found, known[i]);
    }
}

static bool is_product(const struct oci_target *oci, const char *name)
{
    return strcmp(oci->product, name) == 0;
}

/* The last one given, as "--name=value" or "--name value". NULL without the flag. */
static const char *flag_value(const struct oci_target *oci, const char *name)
{
    const char *value = NULL;

    for (char *const *word = oci->flags->items; word && *word; word++) {
        const char *flag = *word + strspn(*word, "-");

        if (!text_starts_with(flag, name) || !strchr("=", flag[strlen(name)]))
            continue;
        value = flag[strlen(name)] ? flag + strlen(name) + 1 : word[1];
        value = value ? value : "";
    }
    return value;
}

static bool has_flag(const struct oci_target *oci, const char *name)
{
    return flag_value(oci, name) != NULL;
}

static bool has_network(const struct oci_target *oci, const char *mode)
{
    const char *given = flag_value(oci, "network");

    return given && strcmp(given, mode) == 0;
}

static int find_runtime(const char *name, char **path, struct error *err)
{
    return strcmp(name, BUILTIN) == 0 ? helper_find("rtmini", path, err)
                                      : program_find(name, path, err);
}

/* Without a state root, even this call makes crun create its default one. */
static int read_banner(const char *path, const char *state_root, uint64_t timeout_ns, char **line,
                       struct error *err)
{
    AUTO_FREE char *output = NULL;
    const struct program call = {
        .argv = (const char *const[]){path, "--root", state_root, "--version", NULL},
        .timeout_ns = timeout_ns};

    if (program_run(&call, &output, err) < 0)
        return error_wrap(err, "--version failed");
    output[strcspn(output, "\r\n")] = '\0';
    *line = xstrndup(output, 200);
    return 0;
}

/* "runc version 1.1.5", "youki version: 0.7.0", "quark 0.2.0" */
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
    /* No specification demands --version. One that hangs or cannot be run is another matter. */
    int r = read_banner(oci->path, oci->state_root, target->settings.timeout_ns, &banner, err);
    if (r < 0 && r != -EIO)
        return r;
    if (r < 0) {
        message("%s: %s", target->spec.label, err->message);
        banner = xstrdup(basename(oci->path));
    }
    oci->product = xstrndup(banner, strcspn(banner, " "));
    json_set_text(target->info, "version", r < 0 ? "unknown" : version_in(banner));
    json_set_text(target->info, "product", oci->product);
    json_set_text(target->info, "path", oci->path);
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

static bool has_verb(const struct target *target, const char *verb)
{
    const struct oci_target *oci = target->data;
    const struct program call = {
        .argv = (const char *const[]){oci->path, "--root", oci->state_root, "help", verb, NULL},
        .timeout_ns = target->settings.timeout_ns};
    struct error ignored;

    return program_run(&call, NULL, &ignored) == 0;
}

static void apply_youki_quirks(struct target *target)
{
    struct oci_target *oci = target->data;

    /* It blocks the signal only after the start, and waits for ever if the payload was quicker. */
    oci->run_blocked_signals = UINT64_C(1) << (SIGCHLD - 1);
    json_set_text(target->info, "differs",
                  "its run starts with SIGCHLD blocked, or it could miss the exit");
    if (!target->workspace->cgroup)
        rule_out(target, ~0U,
                 "without root, youki needs a cgroup that the user owns (RTPROBE_CGROUP_PARENT)");
}

static void apply_quirks(struct target *target)
{
    const struct oci_target *oci = target->data;

    target->guest_kernel = is_product(oci, "runsc") || is_product(oci, "quark");
    if (is_product(oci, "youki"))
        apply_youki_quirks(target);
    if (!is_product(oci, "runsc"))
        return;
    if (!has_flag(oci, "network"))
        json_set_text(target->info, "differs",
                      "runs with --network=none unless it joins a network");
    if (has_network(oci, "none"))
        target->abilities &= ~CAN_JOIN_NETNS;
    if (!has_verb(target, "update"))
        rule_out(target, OP_BIT(OP_UPDATE), "this runsc has no update command");
    if (target->workspace->rootless)
        rule_out(target, ~0U, "runsc cannot create a container without root");
}

int oci_open(struct target *target, struct error *err)
{
    struct oci_target *oci = target->data = xcalloc(1, sizeof(*oci));

    oci->flags = &target->spec.flags;
    if (has_flag(oci, "root") || has_flag(oci, "systemd-cgroup"))
        return error_set(err, EINVAL,
                         "--root and --systemd-cgroup cannot be given: the run has a "
                         "state root and cgroups of its own");
    /* One for the whole run, as on a real host, so that a runtime's caches in it take effect. */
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
    free(oci->product);
    free(oci->state_root);
    free(oci);
}

int oci_prepare_network(struct container *container, struct workspace *workspace, struct error *err)
{
    const struct oci_target *oci = oci_runtime_of(container);
    AUTO_NETNS struct netns netns = {0};

    if (!container->spec.netns_path || !is_product(oci, "runsc"))
        return 0;
    /* Its own stack takes the addresses off the links, after which the kernel cannot use them. */
    bool on_hosts = container->spec.netns_routes || has_network(oci, "host");
    container->stack = on_hosts ? STACK_HOST : STACK_OWN;
    if (on_hosts)
        return 0;

    /* It refuses a namespace that has these settings as the machine's; now all have them. */
    if (workspace_own_mounts(workspace, err) < 0 ||
        netns_open(&netns, container->spec.netns_path, err) < 0)
        return error_code(err);
    return netns_hide_settings(&netns, "core", err);
}

static bool asks_for(const struct container *container, const char *capability)
{
    for (const char *const *name = container->spec.capabilities; name && *name; name++)
        if (strcmp(*name, capability) == 0)
            return true;
    return false;
}

void oci_command(const struct container *container, struct strings *argv)
{
    const struct oci_target *oci = oci_runtime_of(container);

    strings_add_all(argv, (const char *const[]){oci->path, "--root", oci->state_root, NULL});
    /* Like the others' empty network namespace, this is a loopback and nothing else. */
    if (is_product(oci, "runsc") && !has_flag(oci, "network") && !container->spec.netns_path)
        strings_add(argv, "--network=none");
    if (is_product(oci, "runsc") && asks_for(container, "CAP_NET_RAW"))
        strings_add(argv, "--net-raw"); /* or it drops the capability */
    strings_add_all(argv, strings_argv(oci->flags));
    if (container->stack == STACK_HOST)
        strings_add(argv, "--network=host");
}
