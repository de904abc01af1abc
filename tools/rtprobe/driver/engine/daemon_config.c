/* The configuration files and command lines of private daemons. */
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/file.h"
#include "driver/container.h"
#include "driver/engine/engine.h"
#include "driver/engine/toml.h"
#include "util/program.h"
#include "util/text.h"

#define INNER_SOCKET "/run/containerd/containerd.sock" /* in the daemon's own /run */
#define CRI_PLUGIN "io.containerd.grpc.v1.cri"
#define SHIM_CONFIG "%s/shim.toml" /* in the daemon's directory */
#define PACKAGED_CONMON "/usr/libexec/crio/conmon"

/* The daemon inherits only PATH, since other variables may point at the user's own daemon. */
static int begin_process(struct daemon_process *process, const char *program, const char *package,
                         const char *socket, struct error *err)
{
    const char *search = getenv("PATH");
    AUTO_FREE char *path = NULL;

    if (program_require(program, package, &path, err) < 0)
        return error_code(err);
    strings_add(&process->argv, path);
    strings_addf(&process->env, "PATH=%s:/usr/local/sbin:/usr/sbin:/sbin",
                 search ? search : "/usr/bin");
    strings_add(&process->env, "HOME=/run");
    process->socket = xstrdup(socket);
    return 0;
}

static void add_cri_settings(struct strings *lines, const struct engine *engine,
                             const char *runtime_path)
{
    AUTO_FREE char *image = engine_image_name(engine);

    strings_add(lines, "[plugins.\"" CRI_PLUGIN "\"]");
    toml_add(lines, "sandbox_image", image);
    strings_add(lines, "restrict_oom_score_adj = true"); /* we may lack CAP_SYS_RESOURCE */
    toml_add(lines, "cni.conf_dir", "/run/cni/net.d");
    toml_add(lines, "containerd.default_runtime_name", engine->runtime);
    strings_addf(lines, "[plugins.\"" CRI_PLUGIN "\".containerd.runtimes.%s]", engine->runtime);
    toml_add(lines, "runtime_type", runtime_path ? GENERIC_SHIM : engine->shim);
    if (runtime_path) {
        toml_add(lines, "options.BinaryName", runtime_path);
    } else if (engine->flags.count) {
        AUTO_FREE char *path = xasprintf(SHIM_CONFIG, engine->daemon.dir);

        toml_add(lines, "options.TypeUrl", SHIM_OPTIONS_TYPE);
        toml_add(lines, "options.ConfigPath", path);
    }
}

static int configure_containerd(const struct engine *engine, const char *runtime_path,
                                struct daemon_process *process, struct error *err)
{
    enum daemon_kind kind = engine->api->daemon_kind;
    const char *socket = kind == DAEMON_DOCKER ? INNER_SOCKET : endpoint_path(engine->endpoint);
    AUTO_FREE char *path = xasprintf("%s/containerd.toml", engine->daemon.dir);
    AUTO_FREE char *root = xasprintf("%s/containerd", engine->daemon.dir);
    AUTO_STRINGS struct strings lines = {0};

    strings_add(&lines, "version = 2");
    toml_add(&lines, "root", root);
    toml_add(&lines, "grpc.address", socket);
    /* By default, containerd gives up on a busy shim's state after 2 s. */
    toml_add(&lines, "timeouts.\"io.containerd.timeout.task.state\"", "60s");
    /* The opt plugin writes to /opt, and the aufs plugin loads a kernel module. */
    strings_addf(&lines,
                 "disabled_plugins = [\"io.containerd.internal.v1.opt\", "
                 "\"io.containerd.snapshotter.v1.aufs\"%s]",
                 kind == DAEMON_CRI ? "" : ", \"" CRI_PLUGIN "\"");
    if (kind == DAEMON_CRI)
        add_cri_settings(&lines, engine, runtime_path);

    if (begin_process(process, "containerd", "containerd", socket, err) < 0)
        return error_code(err);
    strings_addf(&process->argv, "--config=%s", path);
    return toml_write(path, &lines, err);
}

static int configure_docker(const struct engine *engine, const char *runtime_path,
                            struct daemon_process *process, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/daemon.json", engine->daemon.dir);
    AUTO_JSON json_object *config = json_object_new_object();

    json_object *runtime =
        json_ensure_object(json_ensure_object(config, "runtimes"), engine->runtime);

    json_set_text(runtime, runtime_path ? "path" : "runtimeType",
                  runtime_path ? runtime_path : engine->shim);
    if (engine->flags.count && runtime_path) {
        json_set(runtime, "runtimeArgs", json_texts(strings_argv(&engine->flags)));
    } else if (engine->flags.count) {
        AUTO_FREE char *shim_config = xasprintf(SHIM_CONFIG, engine->daemon.dir);

        json_set_text(json_ensure_object(runtime, "options"), "TypeUrl", SHIM_OPTIONS_TYPE);
        json_set_text(json_ensure_object(runtime, "options"), "ConfigPath", shim_config);
    }

    if (begin_process(process, "dockerd", "docker.io", endpoint_path(engine->endpoint), err) < 0)
        return error_code(err);
    strings_addf(&process->argv, "--config-file=%s", path);
    strings_addf(&process->argv, "--data-root=%s/docker", engine->daemon.dir);
    strings_addf(&process->argv, "--host=%s", engine->endpoint);
    strings_addf(&process->argv, "--cgroup-parent=%s", engine->daemon.cgroups.container);
    strings_add(&process->argv, "--containerd=" INNER_SOCKET);
    strings_add_all(&process->argv,
                    (const char *const[]){"--exec-opt=native.cgroupdriver=cgroupfs", "--group=0",
                                          "--bridge=none", "--iptables=false", "--ip6tables=false",
                                          "--ip-forward=false", NULL});
    return file_write(path, json_compact(config), err);
}

static long long hard_limit(int resource)
{
    struct rlimit limit;

    getrlimit(resource, &limit);
    return limit.rlim_max == RLIM_INFINITY ? -1 : (long long)limit.rlim_max;
}

int daemon_add_podman_service(struct daemon_process *process, const struct strings *flags,
                              struct error *err)
{
    for (size_t i = 0; i < flags->count; i++) {
        if (!text_starts_with(flags->items[i], "--"))
            return error_set(err, EINVAL, "Podman passes flags on only as --NAME or --NAME=VALUE");
        strings_addf(&process->argv, "--runtime-flag=%s", flags->items[i] + 2);
    }
    strings_add_all(&process->argv, (const char *const[]){"system", "service", "--time=0", NULL});
    strings_addf(&process->argv, "unix://%s", process->socket);
    return 0;
}

static int configure_podman(const struct engine *engine, const char *runtime_path,
                            struct daemon_process *process, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/containers.conf", engine->daemon.dir);
    AUTO_JSON json_object *paths = json_texts((const char *const[]){runtime_path, NULL});
    AUTO_STRINGS struct strings lines = {0};
    long long files = hard_limit(RLIMIT_NOFILE), processes = hard_limit(RLIMIT_NPROC);

    /* Podman's defaults may exceed our hard limits, and raising those needs CAP_SYS_RESOURCE. */
    strings_addf(&lines, "containers.default_ulimits = [\"nofile=%lld:%lld\", \"nproc=%lld:%lld\"]",
                 files, files, processes, processes);
    toml_add(&lines, "network.network_config_dir", "/run/networks");
    toml_add(&lines, "engine.cgroup_manager", "cgroupfs");
    toml_add(&lines, "engine.events_logger", "file");
    toml_add(&lines, "engine.image_copy_tmp_dir", engine->daemon.dir);
    toml_add(&lines, "engine.runtime", engine->runtime);
    strings_addf(&lines, "engine.runtimes.%s = %s", engine->runtime, json_compact(paths));

    if (begin_process(process, "podman", "podman", endpoint_path(engine->endpoint), err) < 0)
        return error_code(err);
    strings_addf(&process->env, "CONTAINERS_CONF=%s", path);
    strings_addf(&process->env, "TMPDIR=%s", engine->daemon.dir);
    strings_addf(&process->argv, "--root=%s/storage", engine->daemon.dir);
    strings_add(&process->argv, "--runroot=/run/containers/storage");
    if (daemon_add_podman_service(process, &engine->flags, err) < 0)
        return error_code(err);
    return toml_write(path, &lines, err);
}

static void add_crio_handler(struct strings *lines, const struct engine *engine,
                             const char *program, const char *conmon)
{
    AUTO_FREE char *shim_config = xasprintf(SHIM_CONFIG, engine->daemon.dir);

    strings_addf(lines, "[crio.runtime.runtimes.%s]", engine->runtime);
    if (engine->shim && engine->flags.count)
        toml_add(lines, "runtime_config_path", shim_config);
    toml_add(lines, "runtime_path", program);
    toml_add(lines, "runtime_type", engine->shim ? "vm" : "oci");
    toml_add(lines, "runtime_root", "/run/runtime");
    toml_add(lines, "monitor_path", conmon);
    toml_add(lines, "monitor_cgroup", "pod"); /* the only choice without systemd */
}

/* CRI-O has no setting for a runtime's flags, so its users put them into a script, as we do. */
static int write_wrapper(const struct engine *engine, const char *program, const char *path,
                         struct error *err)
{
    AUTO_STRINGS struct strings words = {0};

    for (size_t i = 0; i <= engine->flags.count; i++) {
        AUTO_FREE char *word = text_shell_quote(i ? engine->flags.items[i - 1] : program);

        strings_add(&words, word);
    }
    AUTO_FREE char *command = strings_join(&words, " ");
    AUTO_FREE char *script = xasprintf("#!/bin/sh\nexec %s \"$@\"\n", command);
    target_add_difference(engine->info,
                          "each call of its runtime also starts a shell, which adds the flags");
    if (file_write(path, script, err) < 0)
        return error_code(err);
    return chmod(path, 0755) < 0 ? error_errno(err, "cannot make %s executable", path) : 0;
}

static int configure_crio(const struct engine *engine, const char *program,
                          struct daemon_process *process, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/crio.toml", engine->daemon.dir);
    AUTO_FREE char *root = xasprintf("%s/storage", engine->daemon.dir);
    AUTO_FREE char *policy = xasprintf("%s/policy.json", engine->daemon.dir);
    AUTO_FREE char *image = engine_image_name(engine);
    AUTO_FREE char *wrapper = xasprintf("%s/run-%s", engine->daemon.dir, basename(program));
    AUTO_FREE char *conmon = NULL;
    AUTO_STRINGS struct strings lines = {0};
    bool needs_wrapper = engine->flags.count && !engine->shim;

    if (program_find(PACKAGED_CONMON, &conmon, err) < 0 &&
        program_require("conmon", "conmon", &conmon, err) < 0)
        return error_code(err);

    if (needs_wrapper && write_wrapper(engine, program, wrapper, err) < 0)
        return error_code(err);

    /* CRI-O would otherwise make directories in /var/log, /etc and /opt, and set IRQ affinities. */
    toml_add(&lines, "crio.root", root);
    toml_add(&lines, "crio.runroot", "/run/containers/storage");
    toml_add(&lines, "crio.imagestore", "");
    toml_add(&lines, "crio.storage_driver", "overlay");
    toml_add(&lines, "crio.log_dir", "/run/crio/pods");
    toml_add(&lines, "crio.api.listen", endpoint_path(engine->endpoint));
    toml_add(&lines, "crio.network.network_dir", "/run/cni/net.d");
    strings_add(&lines, "crio.network.plugin_dirs = [\"/run/cni/bin\"]");
    strings_add(&lines, "crio.nri.enable_nri = false");
    toml_add(&lines, "crio.image.pause_image", image);
    toml_add(&lines, "crio.image.pause_command", ""); /* the image's own */
    toml_add(&lines, "crio.image.signature_policy", policy);
    toml_add(&lines, "crio.image.signature_policy_dir", "/run/crio/policies");
    toml_add(&lines, "crio.image.namespaced_auth_dir", "/run/crio/auth");
    strings_add(&lines, "[crio.runtime]");
    strings_add(&lines, "hooks_dir = []");
    toml_add(&lines, "irqbalance_config_restore_file", "disable");
    toml_add(&lines, "cgroup_manager", "cgroupfs");
    toml_add(&lines, "default_runtime", engine->runtime);
    /* A runtime with its own kernel makes its sandbox for the pod's first container. */
    if (known_runtime_named(engine->spec->runtime)->own_kernel)
        strings_add(&lines, "drop_infra_ctr = false");
    add_crio_handler(&lines, engine, needs_wrapper ? wrapper : program, conmon);

    if (begin_process(process, "crio", "cri-o", endpoint_path(engine->endpoint), err) < 0 ||
        file_write(policy, "{\"default\": [{\"type\": \"insecureAcceptAnything\"}]}", err) < 0)
        return error_code(err);
    strings_addf(&process->argv, "--config=%s", path);
    strings_add(&process->argv, "--config-dir=");
    return toml_write(path, &lines, err);
}

static int configure_shim(const struct engine *engine, struct error *err)
{
    AUTO_FREE char *path = xasprintf(SHIM_CONFIG, engine->daemon.dir);
    AUTO_STRINGS struct strings lines = {0};

    if (!engine->shim || !engine->flags.count)
        return 0;
    const struct known_runtime *known = known_runtime_named(engine->shim);
    if (engine->api->daemon_kind == DAEMON_CRIO && known->shim_crio_setting)
        strings_add(&lines, known->shim_crio_setting);
    return toml_write_shim_config(path, &lines, known->shim_flags_table, &engine->flags, err);
}

int daemon_configure(const struct engine *engine, const char *program,
                     struct daemon_process processes[SUBREAPER_MAX_PROCESSES], struct error *err)
{
    enum daemon_kind kind = engine->api->daemon_kind;
    const char *runtime_path = engine->shim ? NULL : program;

    if (configure_shim(engine, err) < 0)
        return error_code(err);
    if (kind == DAEMON_CRIO)
        return configure_crio(engine, program, &processes[0], err);
    if (kind == DAEMON_PODMAN)
        return configure_podman(engine, runtime_path, &processes[0], err);
    if (kind == DAEMON_DOCKER && configure_docker(engine, runtime_path, &processes[1], err) < 0)
        return error_code(err);
    return configure_containerd(engine, runtime_path, &processes[0], err);
}
