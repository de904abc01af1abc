/* rtprobe conform: whether runtimes give a container what its config.json asks for. */
#include <string.h>

#include "cmd/command.h"
#include "common/file.h"
#include "conform/conform.h"
#include "conform/known.h"
#include "report/report.h"
#include "result/output_dir.h"
#include "run/plan_check.h"
#include "run/session.h"
#include "util/message.h"
#include "util/text.h"

struct conform_options {
    struct strings runtimes, settings;
    char *known, *junit, *output, *cri_endpoint;
    uint64_t timeout_ns;
    bool list, verbose, json, private_daemon;
};

#define FIELD(name) offsetof(struct conform_options, name)

static const struct option_def options[] = {
    {"runtime", OPTION_TEXTS, FIELD(runtimes), "TARGET",
     "What to check, as [LABEL=][ENGINE:]RUNTIME [FLAGS]. Repeatable. Default: builtin and every "
     "runtime on PATH"},
    {"setting", OPTION_WORDS, FIELD(settings), "PATTERN",
     "Check only these settings, such as process.user or '*.cpu.*'. Repeatable"},
    {"list", OPTION_FLAG, FIELD(list), NULL, "List the settings, and start no container"},
    {"known", OPTION_TEXT, FIELD(known), "FILE",
     "A YAML file of known differences, which do not count for the exit code", .is_path = true},
    {"verbose", OPTION_FLAG, FIELD(verbose), NULL,
     "Print every setting, and a script that reproduces each difference"},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Print only JSON on stdout"},
    {"junit", OPTION_TEXT, FIELD(junit), "FILE", "Also write JUnit XML", .is_path = true},
    {"output", OPTION_TEXT, FIELD(output), "DIR",
     "Save a page, JSON, JUnit XML and the scripts in this directory", .is_path = true},
    {"timeout", OPTION_DURATION, FIELD(timeout_ns), "SECONDS", "Time allowed for one operation",
     "30s", .min = 1e6},
    {"cri-endpoint", OPTION_TEXT, FIELD(cri_endpoint), "SOCKET",
     "Where cri: targets connect. Default: CONTAINER_RUNTIME_ENDPOINT, or the usual sockets"},
    {"private-daemon", OPTION_FLAG, FIELD(private_daemon), NULL,
     "Give each engine target its own temporary daemon"},
    {0},
};

static int check_patterns(const struct strings *patterns, struct error *err)
{
    for (size_t i = 0; i < patterns->count; i++) {
        AUTO_JSON json_object *matches =
            conform_list_settings(&(struct strings){&patterns->items[i], 1});
        AUTO_STRINGS struct strings names = {0};

        if (json_length(matches))
            continue;
        for (const struct oci_setting *setting = oci_settings; setting->name; setting++)
            strings_add(&names, setting->name);
        const char *nearest = text_nearest(patterns->items[i], &names);
        return error_set(err, EINVAL, "--setting: no setting matches \"%.100s\"; %s%s%s",
                         patterns->items[i], nearest ? "did you mean \"" : "--list shows them",
                         nearest ? nearest : "", nearest ? "\"?" : "");
    }
    return 0;
}

static void list_settings(const struct conform_options *given, json_object *answer)
{
    static const struct json_column columns[] = {
        {"setting"}, {"processes"}, {"rule", "rule of audit"}, {0}};
    json_object *rows = json_set(answer, "settings", conform_list_settings(&given->settings));

    if (given->json)
        puts(json_compact(answer));
    else
        command_print_table(&(struct document){&document_terminal, stdout}, rows, columns);
}

static void write_json(json_object *answer, FILE *out)
{
    fprintf(out, "%s\n", json_compact(answer));
}

static void write_page(json_object *answer, FILE *out)
{
    struct document document = {&document_html, out};

    page_begin(out, "rtprobe conform");
    document_heading(&document, 1, "Asked against granted");
    conform_write(answer, true, &document);
    page_end(out);
}

static void write_script(json_object *check, FILE *out)
{
    fputs(json_get_text(check, "reproduce"), out);
}

static int save_file(struct output_dir *dir, const char *name, void (*write)(json_object *, FILE *),
                     json_object *value, struct error *err)
{
    FILE *out;

    if (output_dir_create(dir, name, &out, err) < 0)
        return error_code(err);
    write(value, out);
    return output_dir_close(dir, out, err);
}

/* As "reproduce/crun/process.rlimits.exec-command.sh". The caller frees it. */
static char *script_name(json_object *check)
{
    AUTO_FREE char *label = xstrdup(json_get_text(check, "target"));
    const char *way = json_get_text(check, "exec");

    for (char *at = label; *at; at++)
        if (*at == '/' || (*at == '.' && at == label))
            *at = '_';
    return xasprintf("reproduce/%s/%s.%s%s.sh", label, json_get_text(check, "setting"),
                     way                             ? "exec-"
                     : json_get_text(check, "after") ? "update"
                                                     : "init",
                     way ? way : "");
}

static int save_all(struct output_dir *dir, json_object *answer, struct error *err)
{
    json_object *checks = json_get(answer, "checks", json_type_array);

    if (save_file(dir, "conform.json", write_json, answer, err) < 0 ||
        save_file(dir, "index.html", write_page, answer, err) < 0 ||
        save_file(dir, "junit.xml", conform_write_junit, answer, err) < 0)
        return error_code(err);
    json_array_foreach (checks, check) {
        AUTO_FREE char *name = script_name(check);

        if (json_get_text(check, "reproduce") && save_file(dir, name, write_script, check, err) < 0)
            return error_code(err);
    }
    if (output_dir_commit(dir, false, err) < 0)
        return error_code(err);
    message("saved in %s", dir->path);
    return 0;
}

static int save_junit(json_object *answer, const char *path, struct error *err)
{
    AUTO_DRAFT struct draft draft = {0};

    conform_write_junit(answer, draft_open(&draft));
    return draft_save(&draft, path, err);
}

static int try_targets(const struct plan *plan, const struct conform_request *request,
                       json_object *answer, struct error *err)
{
    AUTO_RESULT struct result *result = result_new();
    struct session session;

    if (conform_shield_host(err) < 0)
        return error_code(err);
    int r = session_open(&session, plan, result, err);
    /* The arrays are shared, so they get what the session adds as it closes. */
    for (const char *const *key = (const char *const[]){"hosts", "targets", "errors", NULL}; *key;
         key++)
        json_set(answer, *key, json_object_get(json_ensure_array(result->document, *key)));
    if (r == 0)
        r = conform_run(&session.workspace, session.targets, session.target_count, request, answer,
                        err);
    session_close(&session);
    return r;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct conform_options *given = invocation->options;
    struct plan *plan = &invocation->plan;
    AUTO_JSON json_object *answer = command_new_answer(invocation->command);
    AUTO_JSON json_object *known = NULL;
    AUTO_OUTPUT_DIR struct output_dir dir = {0};
    struct error err;

    if (check_patterns(&given->settings, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (given->list) {
        list_settings(given, answer);
        return EXIT_CLEAN;
    }
    plan->timeout_ns = given->timeout_ns;
    plan->private_daemon = given->private_daemon;
    plan->cri_endpoint = given->cri_endpoint ? xstrdup(given->cri_endpoint) : NULL;
    strings_add_all(&plan->runtimes, strings_argv(&given->runtimes));
    if (plan_finish(plan, &err) < 0 || known_read(given->known, &known, &err) < 0 ||
        (given->junit && file_check_savable(given->junit, &err) < 0) ||
        (given->output && output_dir_begin(&dir, given->output, &err) < 0))
        return command_fail(EXIT_USAGE, &err);
    if (try_targets(plan, &(struct conform_request){&given->settings, given->verbose}, answer,
                    &err) < 0)
        return command_fail(EXIT_UNKNOWN, &err);

    known_apply(known, answer);
    enum exit_code code = conform_exit_code(answer);
    if ((given->junit && save_junit(answer, given->junit, &err) < 0) ||
        (given->output && save_all(&dir, answer, &err) < 0))
        code = command_fail(code == EXIT_CLEAN ? EXIT_UNKNOWN : code, &err);
    if (given->json)
        write_json(answer, stdout);
    else
        conform_write(answer, given->verbose, &(struct document){&document_terminal, stdout});
    return code;
}

const struct command conform_command = {
    .name = "conform",
    .summary = "Check whether runtimes give a container what its config.json asks for",
    .examples = "rtprobe conform --runtime runc --runtime crun\n"
                "rtprobe conform --runtime crun --setting process.rlimits --verbose\n"
                "rtprobe conform --runtime ./my-runtime --known known.yml --junit conform.xml\n",
    .options = options,
    .options_size = sizeof(struct conform_options),
    .run = run,
};
