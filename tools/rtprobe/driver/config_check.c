#include "driver/config_check.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "driver/bundle.h"
#include "driver/user_bundle.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"
#include "util/text.h"

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The settings that no edit may touch. */
static const struct {
    const char *path, *why;
} reserved[] = {
    {"root.path", "rtprobe makes the root filesystem; use --image or --bundle"},
    {"linux.cgroupsPath", "rtprobe finds what it must clean up by that cgroup"},
    {"annotations." RUNSC_CGROUP_ANNOTATION, "runsc would leave the cgroup that rtprobe cleans up"},
    {"linux.resources.cpu.cpus", "use --cpus, which also pins the runtime"},
    {"linux.intelRdt", "rtprobe could not remove the resctrl group that it makes"},
    {"linux.netDevices", "it would take a network device from the host"},
    {"process.terminal", "rtprobe reads the container's output from a pipe"},
    {"process.consoleSize", "the container has no terminal"},
};

static int check_reserved(const struct container_spec *spec, json_object *edit, struct error *err)
{
    const char *own = config_edit_path(edit);
    AUTO_STRINGS struct strings paths = {0};

    if (text_is_among(own, TEXTS("process", "linux", "root")))
        return error_set(err, EINVAL, "%s cannot be replaced as a whole; set its members", own);
    config_edit_list_paths(edit, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];

        for (size_t j = 0; j < ARRAY_SIZE(reserved); j++)
            if (config_path_within(path, reserved[j].path))
                return error_set(err, EINVAL, "%s cannot be changed: %s", reserved[j].path,
                                 reserved[j].why);
        if (config_path_within(path, "linux.resources.unified.cgroup"))
            return error_set(err, EINVAL, "%s cannot be changed: the clean-up relies on it", path);
        if (config_path_within(path, "process.args") && !spec_runs_own_program(spec))
            return error_set(err, EINVAL,
                             "process.args cannot be changed while the container runs rtprobe's "
                             "own program; add --bundle or --image-command");
    }
    return 0;
}

static bool has_new_namespace(json_object *config, const char *type)
{
    json_object *namespace = bundle_find_namespace(config, type);

    return namespace && !json_get_text(namespace, "path");
}

/* Returns the kind of namespace that confines a sysctl, or NULL if it applies to the whole host. */
static const char *namespace_of_sysctl(const char *name)
{
    static const struct {
        const char *pattern, *type;
    } rows[] = {{"net.*", "network"},   {"kernel.msg*", "ipc"}, {"kernel.sem", "ipc"},
                {"kernel.shm*", "ipc"}, {"fs.mqueue.*", "ipc"}, {"kernel.domainname", "uts"},
                {"user.*", "user"}};

    for (size_t i = 0; i < ARRAY_SIZE(rows) && !strstr(name, ".."); i++)
        if (fnmatch(rows[i].pattern, name, 0) == 0)
            return rows[i].type;
    return NULL;
}

static bool lists(json_object *texts, const char *text)
{
    json_array_foreach (texts, item)
        if (strcmp(json_object_get_string(item) ?: "", text) == 0)
            return true;
    return false;
}

static bool shares_mounts(json_object *config)
{
    json_object *mounts = json_get(config, "mounts", json_type_array);

    json_array_foreach (mounts, mount) {
        json_object *options = json_get(mount, "options", json_type_array);

        if (lists(options, "shared") || lists(options, "rshared"))
            return true;
    }
    return strstr(json_text_or_empty(config_at(config, "linux"), "rootfsPropagation"), "shared");
}

int config_check_isolation(json_object *config, struct error *err)
{
    json_object *sysctls = config_at(config, "linux.sysctl");

    if (!has_new_namespace(config, "mount"))
        return error_set(err, EOPNOTSUPP,
                         "linux.namespaces must keep a new mount namespace, for the root "
                         "filesystem");
    if ((config_at(config, "hostname") || config_at(config, "domainname")) &&
        !has_new_namespace(config, "uts"))
        return error_set(err, EOPNOTSUPP,
                         "without a new uts namespace, hostname and domainname would rename the "
                         "host; set them to null");
    json_member_foreach (sysctls, sysctl) {
        const char *type = namespace_of_sysctl(sysctl.key);

        /* The network suite gives each container a namespace that it has made, by path. */
        if (!type || !bundle_find_namespace(config, type))
            return error_set(err, EOPNOTSUPP,
                             "linux.sysctl.%.100s would change the host, since none of the "
                             "container's namespaces confines it",
                             sysctl.key);
    }
    return 0;
}

/* Go matches JSON keys in any case, so runc and runsc would obey a key that we do not replace. */
static int check_case(json_object *object, const char *key, struct error *err)
{
    json_member_foreach (object, member)
        if (strcasecmp(member.key, key) == 0 && strcmp(member.key, key) != 0)
            return error_set(err, EINVAL, "\"%s\" must be spelled \"%s\"", member.key, key);
    return 0;
}

int config_check_cgroup(json_object *config, struct error *err)
{
    /* crun appends these to the path of the container's cgroup. */
    static const char *const suffixes[] = {"run.oci.systemd.subgroup", "run.oci.delegate-cgroup"};
    json_object *annotations = json_get(config, "annotations", json_type_object);
    json_object *files = config_at(config, "linux.resources.unified");

    if (check_case(config, "linux", err) < 0 ||
        check_case(config_at(config, "linux"), "cgroupsPath", err) < 0)
        return error_code(err);
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (strstr(json_text_or_empty(annotations, suffixes[i]), ".."))
            return error_set(err, EINVAL, "the annotation %s leads out of the container's cgroup",
                             suffixes[i]);
    json_member_foreach (files, file)
        if (strchr(file.key, '/') ||
            text_is_among(file.key, TEXTS("cgroup.procs", "cgroup.threads")))
            return error_set(err, EINVAL,
                             "\"%.100s\" in linux.resources.unified could affect processes "
                             "outside the container",
                             file.key);
    return 0;
}

/* Whether a mount at `path` would hide the programs in ROOTFS_BIN. */
static bool hides_programs(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *top = NULL;
    size_t depth = 0;

    for (char *rest = copy, *part; (part = strtok_r(rest, "/", &rest));) {
        if (strcmp(part, "..") == 0)
            depth -= depth > 0;
        else if (strcmp(part, ".") != 0 && depth++ == 0)
            top = part;
    }
    return depth == 0 || strcmp(top, &ROOTFS_BIN[1]) == 0;
}

static int check_mounts(json_object *config, struct error *err)
{
    json_object *mounts = json_get(config, "mounts", json_type_array);
    json_object *masks = config_at(config, "linux.maskedPaths");
    AUTO_STRINGS struct strings covered = {0};

    json_array_foreach (mounts, mount) {
        if (!json_get_text(mount, "destination"))
            return error_set(err, EINVAL, "mounts[%zu] needs a destination", mount_index);
        strings_add(&covered, json_get_text(mount, "destination"));
    }
    if (!strings_contain(&covered, "/proc") || !strings_contain(&covered, "/dev"))
        return error_set(err, EINVAL,
                         "mounts must keep /proc and /dev, which runtimes need; mounts+=[...] "
                         "adds to the standard ones");
    json_array_foreach (masks, mask)
        strings_add(&covered, json_object_get_string(mask) ?: "");
    for (size_t i = 0; i < covered.count; i++)
        if (hides_programs(covered.items[i]))
            return error_set(err, EINVAL,
                             "a mount or mask at %.200s would hide rtprobe's programs in %s",
                             covered.items[i], ROOTFS_BIN);
    return 0;
}

static bool seccomp_allows(json_object *profile, const char *call)
{
    json_object *rules = json_get(profile, "syscalls", json_type_array);
    const char *action = json_text_or_empty(profile, "defaultAction");

    json_array_foreach (rules, rule) {
        if (!lists(json_get(rule, "names", json_type_array), call))
            continue;
        /* Whether a rule on arguments matches shows only when the call is made. */
        if (json_length(json_get(rule, "args", json_type_array)))
            return true;
        action = json_text_or_empty(rule, "action");
    }
    return text_is_among(action, TEXTS("SCMP_ACT_ALLOW", "SCMP_ACT_LOG", "SCMP_ACT_NOTIFY"));
}

static int check_payload_runs(json_object *config, struct error *err)
{
    static const char *const calls[] = {"execve",    "write", "sched_getaffinity",
                                        "faccessat", "ppoll", "exit_group"};
    json_object *profile = config_at(config, "linux.seccomp");

    for (size_t i = 0; profile && i < ARRAY_SIZE(calls); i++)
        if (!seccomp_allows(profile, calls[i]))
            return error_set(err, EINVAL, "linux.seccomp must allow %s, which the payload calls",
                             calls[i]);
    return 0;
}

static int check_required(json_object *config, struct error *err)
{
    static const char *const paths[] = {"ociVersion", "process.args", "process.cwd",
                                        "process.user"};
    json_object *namespaces = config_at(config, "linux.namespaces");

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        if (!config_at(config, paths[i]))
            return error_set(err, EINVAL, "%s cannot be removed: runtimes require it", paths[i]);
    json_array_foreach (namespaces, namespace)
        if (!json_get_text(namespace, "type"))
            return error_set(err, EINVAL, "linux.namespaces[%zu] needs a type", namespace_index);
    return 0;
}

/* The sysctls of a namespace that is joined by its path outlive the container. */
static int check_joined_sysctls(json_object *config, struct error *err)
{
    json_object *sysctls = config_at(config, "linux.sysctl");

    json_member_foreach (sysctls, sysctl)
        if (!has_new_namespace(config, namespace_of_sysctl(sysctl.key)))
            return error_set(err, EINVAL,
                             "linux.sysctl.%.100s would change a namespace that rtprobe did not "
                             "make",
                             sysctl.key);
    return 0;
}

int config_check_edits(const struct container_spec *spec, struct error *err)
{
    const struct workspace workspace = {.rootfs = "rootfs", .rootless = geteuid() != 0};
    const struct container_spec standard = {.argv = TEXTS(ROOTFS_PAYLOAD)};
    json_object *edits = spec->edits;
    AUTO_JSON json_object *config = NULL;
    AUTO_FREE char *root = NULL;

    if (!json_length(edits))
        return 0;
    json_array_foreach (edits, edit)
        if (check_reserved(spec, edit, err) < 0)
            return error_code(err);
    if (!spec->bundle)
        config = bundle_config(&standard, &workspace, &standard.limits);
    else if (user_bundle_read(spec->bundle, &config, &root, err) < 0)
        return error_code(err);

    /* What a user's bundle already does is the user's choice, so judge only what is edited. */
    bool shared_before = shares_mounts(config);
    bool edits_mounts =
        config_edits_touch(edits, "mounts") || config_edits_touch(edits, "linux.maskedPaths");
    if (config_edits_apply(edits, config, err) < 0 || check_required(config, err) < 0 ||
        config_check_isolation(config, err) < 0 || config_check_cgroup(config, err) < 0 ||
        (edits_mounts && check_mounts(config, err) < 0) ||
        (config_edits_touch(edits, "linux.seccomp") && check_payload_runs(config, err) < 0) ||
        (config_edits_touch(edits, "linux.sysctl") && check_joined_sysctls(config, err) < 0))
        return error_code(err);
    if (!shared_before && shares_mounts(config))
        return error_set(err, EINVAL,
                         "with shared propagation, the container's mounts could outlive it");
    return 0;
}
