#include "conform/reproduce.h"

#include <string.h>

#include "common/file.h"
#include "driver/container.h"
#include "driver/known_runtimes.h"
#include "plan/config_edit.h"
#include "util/text.h"

/* An edit's paths must be absolute, so this stands for the script's directory until the end. */
#define BUNDLE "/BUNDLE"

static const char base_config[] =
    "{'ociVersion': '1.0.2', 'root': {'path': 'rootfs'},"
    " 'process': {'cwd': '/', 'env': ['PATH=/bin'], 'user': {'uid': 0, 'gid': 0}},"
    " 'mounts': [{'destination': '/proc', 'type': 'proc', 'source': 'proc'},"
    "            {'destination': '/dev', 'type': 'tmpfs', 'source': 'tmpfs'}],"
    " 'linux': {'namespaces': [{'type': 'mount'}, {'type': 'pid'}, {'type': 'ipc'},"
    "                          {'type': 'uts'}]}}";

/* Whether the container's first process prints the value. If not, it only waits. */
static bool init_shows(const struct reproduction *of)
{
    return of->stage == STAGE_INIT && of->setting->show;
}

static json_object *small_config(const struct reproduction *of)
{
    const char *const show[] = {"sh", "/show", NULL}, *const wait[] = {"sleep", "60", NULL};
    json_object *config = json_tokener_parse(base_config);
    AUTO_JSON json_object *edits = json_object_new_array();
    struct example_host host = *of->host;
    struct error ignored;

    host.dir = (char[]){BUNDLE};
    config_edits_add(edits, "process.args", false, json_texts(init_shows(of) ? show : wait));
    config_edits_add(edits, "linux.cgroupsPath", false,
                     json_text(of->target->uses_systemd ? "system.slice:oci:$id" : "/$id"));
    example_add_edits(&host, of->setting, edits);
    example_complete_namespaces(edits, (const char *const[]){"mount", "pid", "ipc", "uts", NULL});
    config_edits_apply(edits, config, &ignored);
    if (json_object_get_boolean(config_at(config, "process.terminal")))
        json_push(config_at(config, "mounts"),
                  json_tokener_parse("{'destination': '/dev/pts', 'type': 'devpts', 'source': "
                                     "'devpts', 'options': ['newinstance', 'ptmxmode=0666']}"));
    return config;
}

/* Writes a file with one line for each member. The shell fills in $PWD and $id. */
static void write_json_file(const char *name, json_object *object, FILE *out)
{
    const char *separator = "{";

    fprintf(out, "cat >%s <<END\n", name);
    json_member_foreach (object, member) {
        const char *text = json_compact(member.val);

        fprintf(out, "%s\"%s\": ", separator, member.key);
        for (const char *at; (at = strstr(text, BUNDLE)); text = at + strlen(BUNDLE))
            fprintf(out, "%.*s$PWD", (int)(at - text), text);
        fputs(text, out);
        separator = ",\n ";
    }
    fputs("}\nEND\n", out);
}

static void write_rootfs(const struct reproduction *of, json_object *config, FILE *out)
{
    const struct oci_setting *setting = of->setting;

    fputs(
        "mkdir -p volume rootfs/bin rootfs/dev rootfs/etc rootfs/proc rootfs/tmp\n"
        "cp \"$(command -v busybox)\" rootfs/bin && chroot rootfs /bin/busybox --install -s /bin\n",
        out);
    if (setting->prepare)
        fprintf(out, "%s\n", setting->prepare);
    if (setting->show)
        fprintf(out, "cat >rootfs/show <<'END'\necho got: $( (%s) 2>&1)%s\nEND\n", setting->show,
                config_at(config, "process.terminal") ? " >/out" : "");
}

/* Reads the file from the cgroup that the process $pid is in. */
static void write_cgroup_reading(const struct reproduction *of, FILE *out)
{
    const struct cgroup_file *file = &of->setting->file;

    if (of->host->workspace->layout.mode == CGROUP_V2)
        fprintf(out, "dir=" CGROUP_ROOT "$(sed -n 's/^0:://p' /proc/$pid/cgroup)\n");
    else
        fprintf(out,
                "dir=" CGROUP_ROOT "/%s$(sed -En 's/^[0-9]+:([a-z_]+,)*%s(,[a-z_]+)*://p' "
                "/proc/$pid/cgroup)\n",
                file->controller, file->controller);
    fprintf(out, "echo got: $(cat \"$dir/%s\") >out\n",
            of->host->workspace->layout.mode == CGROUP_V2 ? file->v2 : file->v1);
}

/* The runtime with its global flags, quoted for the shell. The caller frees it. */
static char *runtime_command(const struct target *target)
{
    const char *path = json_get_text(target->info, "path");
    const char *program = path && target_can(target, CAN_BUNDLE) ? path : target->spec.runtime;
    const char *no_network = known_runtime_named(program)->no_network_flag;
    AUTO_STRINGS struct strings words = {0}, quoted = {0};

    strings_add(&words, program);
    if (no_network && !flags_mention(&target->spec.flags, no_network))
        strings_add(&words, no_network);
    strings_add_all(&words, strings_argv(&target->spec.flags));
    for (size_t i = 0; i < words.count; i++) {
        AUTO_FREE char *word = text_shell_quote(words.items[i]);
        strings_add(&quoted, word);
    }
    return strings_join(&quoted, " ");
}

static void write_exec(const struct reproduction *of, json_object *config, FILE *out)
{
    AUTO_JSON json_object *process = NULL;

    if (of->stage == STAGE_PLAIN_EXEC) {
        fputs("runtime exec $id sh /show >>out\n", out);
        return;
    }
    json_object_deep_copy(config_at(config, "process"), &process, NULL);
    json_set(process, "args", json_texts((const char *const[]){"sh", "/show", NULL}));
    write_json_file("process.json", process, out);
    fputs("runtime exec --process process.json $id >>out\n", out);
}

static void write_runtime_steps(const struct reproduction *of, json_object *config, FILE *out)
{
    AUTO_FREE char *command = runtime_command(of->target);
    bool has_terminal = config_at(config, "process.terminal");

    fputs("[ \"$(id -u)\" = 0 ] || { echo 'This needs root.' >&2; exit 2; }\n"
          "[ \"${1-}\" = private ] || exec unshare --mount --uts --ipc sh \"$0\" private\n",
          out);
    if (of->host->workspace->layout.mode == CGROUP_HYBRID)
        fputs("mount -t tmpfs none " CGROUP_ROOT "/unified # crun refuses hybrid cgroups\n", out);
    /* crun gives its standard streams to the container's user, so they must be our own files. */
    fprintf(out,
            "id=reproduce-$$ bundle=$(mktemp -d)\n"
            "mount -t tmpfs -o mode=755 none \"$bundle\"; cd \"$bundle\"; touch empty\n"
            "runtime() { %s --root \"$bundle/state\" \"$@\" <empty 2>>log; }\n"
            "trap 'set +e; runtime delete --force $id; cat log >&2; cd /; umount -l \"$bundle\"; "
            "rmdir \"$bundle\"; exit $status' EXIT\n",
            command);
    write_rootfs(of, config, out);
    write_json_file("config.json", config, out);
    if (has_terminal)
        fputs("ln -s rootfs/out out\n"
              "python3 -c 'import os, socket, time; s = socket.socket(socket.AF_UNIX); "
              "s.bind(\"console\"); s.listen(); os.fork() or time.sleep(5)' >>log 2>&1\n",
              out);
    fprintf(out, "runtime create --pid-file \"$PWD/pid\"%s $id >>out\nruntime start $id >>log\n",
            has_terminal ? " --console-socket \"$PWD/console\"" : "");
    if (of->stage == STAGE_UPDATED) {
        write_json_file("update.json", of->update, out);
        fputs("runtime update --resources update.json $id >>log\n", out);
    }
    if (!of->setting->show) {
        fputs("pid=$(cat pid)\n", out);
        write_cgroup_reading(of, out);
    } else if (!init_shows(of)) {
        write_exec(of, config, out);
    }
}

static void write_engine_update(const char *client, json_object *update, FILE *out)
{
    static const char *const flags[][2] = {{"memory.limit", "memory"},
                                           {"memory.swap", "memory-swap"},
                                           {"cpu.quota", "cpu-quota"},
                                           {"cpu.period", "cpu-period"},
                                           {"pids.limit", "pids-limit"}};

    fprintf(out, "%s update", client);
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        if (config_at(update, flags[i][0]))
            fprintf(out, " --%s %s", flags[i][1], json_compact(config_at(update, flags[i][0])));
    fputs(" $id >&2\n", out);
}

static void write_engine_steps(const struct reproduction *of, json_object *config, FILE *out)
{
    const char *client = of->target->spec.engine;
    AUTO_FREE char *runtime = text_shell_quote(of->target->spec.runtime);

    fprintf(out,
            "id=reproduce-$$ bundle=$(mktemp -d); cd \"$bundle\"\n"
            "trap 'set +e; %s rm --force $id >&2; %s rmi localhost/$id >&2; rm -r \"$bundle\"; "
            "exit $status' EXIT\n",
            client, client);
    write_rootfs(of, config, out);
    fprintf(out,
            "tar -C rootfs -c . | %s import - localhost/$id >&2\n"
            "%s run --name $id --runtime %s --network none --stop-timeout 0 %s \\\n"
            "    %s\n",
            client, client, runtime, of->setting->engine_flags,
            init_shows(of) ? "localhost/$id /bin/sh /show >out"
                           : "--detach localhost/$id /bin/sleep 60 >&2");
    if (of->stage == STAGE_UPDATED)
        write_engine_update(client, of->update, out);
    if (!of->setting->show) {
        fprintf(out, "pid=$(%s inspect --format '{{.State.Pid}}' $id)\n", client);
        write_cgroup_reading(of, out);
    } else if (!init_shows(of)) {
        fprintf(out, "%s exec $id /bin/sh /show >out\n", client);
    }
}

static void write_judgement(const struct reproduction *of, FILE *out)
{
    const struct oci_setting *setting = of->setting;
    bool is_updated = of->stage == STAGE_UPDATED && setting->shows_updated;
    AUTO_FREE char *pattern =
        example_expand(of->host, is_updated ? setting->shows_updated : setting->shows);
    AUTO_FREE char *quoted = text_shell_quote(pattern);

    fprintf(
        out,
        "wanted=%s\n"
        "timeout 20 sh -c 'until grep -q ^got: out; do sleep 0.05; done'\n"
        "printf 'wanted: %%s\\n' \"$wanted\" && grep ^got: out\n"
        "sed -n 's/^got: *//p' out | grep -Eqx \"$wanted\" && echo honoured && status=0 && exit\n"
        "echo reproduced && status=1\n",
        quoted);
}

void reproduce_add(json_object *check, const struct reproduction *of)
{
    const char *engine = of->target->spec.engine;
    bool has_client = engine && of->setting->engine_flags &&
                      text_is_among(engine, (const char *const[]){"docker", "podman", NULL});
    AUTO_DRAFT struct draft draft = {0};

    if (!has_client && of->setting->needs & NEEDS_ENGINE)
        return;
    json_object *config = json_set(check, "config", small_config(of));
    FILE *out = draft_open(&draft);
    fprintf(out, "#!/bin/sh\n# Tries %s. Run it as root; it needs a static busybox.\n",
            of->setting->name);
    if (engine && !has_client)
        fputs("# It calls the runtime itself. If it finds no difference, the engine is at fault.\n",
              out);
    /* Unless a signal is trapped, dash skips the EXIT trap, which deletes the container. */
    fputs("set -eu; umask 022; trap exit HUP INT TERM\n"
          "status=2 # until there is a result\n",
          out);
    (has_client ? write_engine_steps : write_runtime_steps)(of, config, out);
    write_judgement(of, out);
    fflush(out);
    json_set_text(check, "reproduce", draft.bytes);
}
