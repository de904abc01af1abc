#include "driver/engine/rest.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "driver/engine/image_pack.h"
#include "util/libcurl.h"
#include "util/message.h"
#include "util/text.h"

/* The minor versions of API 1 that we know. */
#define OLDEST_MINOR 40
#define NEWEST_MINOR 47

static int send_request(struct call *call, struct http_request request, char **body,
                        struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s%s", call->engine->prefix, request.path);

    request.path = path;
    return http_call(call->client.http, &request, &call->deadline, body, err);
}

int rest_call(struct call *call, const char *method, json_object *body, json_object **reply,
              struct error *err, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);

    const struct http_request request = {method, path, body ? json_compact(body) : NULL};
    if (send_request(call, request, &text, err) < 0)
        return error_code(err);
    if (reply && json_parse(text, strlen(text), reply, err) < 0)
        return error_wrap(err, "the daemon's reply to %s %s", method, path);
    return 0;
}

int rest_connect(struct call *call, struct error *err)
{
    if (libcurl_load(err) < 0 || http_open(call->engine->endpoint, &call->client.http, err) < 0)
        return error_code(err);
    return http_call(call->client.http, &(struct http_request){"GET", "/_ping"}, &call->deadline,
                     NULL, err);
}

static long minor_version(const char *version)
{
    return version && text_starts_with(version, "1.") ? strtol(version + 2, NULL, 10) : 0;
}

int rest_negotiate(const char *newest, const char *oldest, char prefix[16], struct error *err)
{
    long minor = minor_version(newest);

    if (minor < OLDEST_MINOR || minor > 999)
        return error_set(err, EPROTO,
                         "it speaks version %s of the Engine API; we need 1.%d or later",
                         newest ? newest : "(none)", OLDEST_MINOR);
    /* If the daemon supports only versions newer than we know, use its oldest. */
    long floor = minor_version(oldest) > NEWEST_MINOR ? minor_version(oldest) : NEWEST_MINOR;
    snprintf(prefix, 16, "/v1.%ld", minor < floor ? minor : floor);
    return 0;
}

static bool has_component(json_object *version, const char *name)
{
    json_object *components = json_get(version, "Components", json_type_array);

    json_array_foreach (components, component)
        if (strcmp(json_text_or_empty(component, "Name"), name) == 0)
            return true;
    return false;
}

int rest_handshake(struct call *call, struct error *err)
{
    struct engine *engine = call->engine;
    AUTO_JSON json_object *reply = NULL;

    if (rest_call(call, "GET", NULL, &reply, err, "/version") < 0)
        return error_code(err);
    bool is_podman = has_component(reply, "Podman Engine");
    if (is_podman != (engine->api == &podman_api))
        return error_set(err, EPROTO, "this is %s; write the target as %s:RUNTIME",
                         is_podman ? "Podman" : "not Podman", is_podman ? "podman" : "docker");

    const char *version = json_get_text(reply, "Version");
    free(engine->version);
    engine->version = xasprintf("%s %s", is_podman ? "Podman" : "Docker", version ? version : "?");
    return rest_negotiate(json_get_text(reply, "ApiVersion"), json_get_text(reply, "MinAPIVersion"),
                          engine->prefix, err);
}

int rest_list_runtimes(struct call *call, bool only_default, struct strings *names,
                       struct error *err)
{
    AUTO_JSON json_object *info = NULL;

    if (rest_call(call, "GET", NULL, &info, err, "/info") < 0)
        return error_code(err);
    json_object *runtimes = json_get(info, "Runtimes", json_type_object);
    const char *usual = json_get_text(info, "DefaultRuntime");
    if (only_default && usual)
        strings_add(names, usual);
    if (only_default || !runtimes)
        return 0;
    json_object_object_foreach(runtimes, name, runtime)
    {
        (void)runtime;
        /* Docker also lists its default runtime under the names of containerd's shims. */
        if (!shim_is_generic(name) && !text_starts_with(name, "io.containerd.runtime."))
            strings_add(names, name);
    }
    return 0;
}

int rest_resolve_runtime(struct call *call, bool *registered, struct error *err)
{
    struct engine *engine = call->engine;
    json_object *record = engine->info;
    AUTO_JSON json_object *info = NULL;

    if (rest_call(call, "GET", NULL, &info, err, "/info") < 0)
        return error_code(err);
    json_object *runtime =
        json_get(json_get(info, "Runtimes", json_type_object), engine->runtime, json_type_object);
    const char *path = json_get_text(runtime, "path");
    const char *containerd =
        json_get_text(json_get(info, "Containerd", json_type_object), "Address");
    const char *cgroup_driver = json_get_text(info, "CgroupDriver");

    *registered = runtime;
    if (!engine->shim && *json_text_or_empty(runtime, "runtimeType"))
        engine->shim = xstrdup(json_get_text(runtime, "runtimeType"));
    if (engine->runtime[0] == '/')
        path = engine->runtime;
    engine->runtime_path = path && *path ? xstrdup(path) : NULL;
    if (cgroup_driver && strcmp(cgroup_driver, "none") != 0)
        engine_choose_cgroup_parent(engine, strcmp(cgroup_driver, "systemd") == 0);
    engine->containerd_socket = containerd ? xstrdup(containerd) : NULL;
    json_set_text(record, "api_version", engine->prefix + strlen("/v"));
    json_set_text(record, "storage_driver", json_get_text(info, "Driver"));
    json_set_text(record, "cgroup_driver", cgroup_driver);
    json_set_text(record, "network", "none");

    json_object *flags = json_get(runtime, "runtimeArgs", json_type_array);
    if (flags)
        strings_clear(&engine->flags);
    json_array_foreach (flags, item) {
        const char *flag = json_object_get_string(item);
        strings_add(&engine->flags, flag ? flag : "");
    }
    return 0;
}

int rest_check_progress(const char *lines, struct error *err)
{
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        AUTO_JSON json_object *line = NULL;

        length = strcspn(lines, "\n");
        if (json_parse(lines, length, &line, err) < 0)
            continue;
        const char *failure =
            json_get_text(json_get(line, "errorDetail", json_type_object), "message");
        if (failure || (failure = json_get_text(line, "error")))
            return error_set(err, EREMOTEIO, "%s", failure);
    }
    return 0;
}

static int post_with_progress(struct call *call, const char *path, const char *tar_path,
                              struct error *err)
{
    AUTO_FREE char *lines = NULL;

    if (send_request(call, (struct http_request){"POST", path, .tar_path = tar_path}, &lines, err) <
        0)
        return error_code(err);
    return rest_check_progress(lines, err);
}

int rest_get_image(struct call *call, const char *archive, struct error *err)
{
    const char *image = call->engine->image;

    if (archive)
        return post_with_progress(call, "/images/load?quiet=1", archive, err);

    AUTO_FREE char *name = http_escape(image);
    int r = rest_call(call, "GET", NULL, NULL, err, "/images/%s/json", name);
    if (r != -ENOENT)
        return r;

    /* Without a tag, Docker would pull every tag of the image. */
    const char *last = strrchr(image, '/') ? strrchr(image, '/') : image;
    AUTO_FREE char *path =
        xasprintf("/images/create?fromImage=%s%s", name, strchr(last, ':') ? "" : "&tag=latest");
    message("%s: pulling %s, which will stay", call->engine->spec->label, image);
    return post_with_progress(call, path, NULL, err);
}

int rest_create(struct call *call, const char *path, struct error *err)
{
    AUTO_JSON json_object *reply = NULL;

    if (rest_call(call, "POST", call->container->request, &reply, err, "%s", path) < 0)
        return error_code(err);
    const char *id = json_get_text(reply, "Id");
    if (!id || !*id)
        return error_set(err, EPROTO, "the daemon gave no ID for the container");
    call->container->id = xstrdup(id);
    return 0;
}

static void *feed_input(void *argument)
{
    struct engine_container *container = argument;

    if (relay_copy_input(&container->relay, container->stream_fds[1]))
        shutdown(container->stream_fds[1], SHUT_WR);
    return NULL;
}

/* Attaches first, as `docker start --attach` does, so that no output is missed. */
int rest_start(struct call *call, struct error *err)
{
    static const char *const headers[] = {"Connection: Upgrade", "Upgrade: tcp", NULL};
    struct engine_container *container = call->container;
    AUTO_FREE char *path =
        xasprintf("/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1", container->name);
    const struct http_request attach = {"POST", path, .headers = headers,
                                        .upgraded_fd = &container->stream_fds[1]};

    if (send_request(call, attach, NULL, err) < 0 ||
        relay_follow(&container->relay, container->stream_fds[1], STREAM_DOCKER, err) < 0 ||
        rest_call(call, "POST", NULL, NULL, err, "/containers/%s/start", container->name) < 0)
        return error_code(err);
    /* The input comes last: Kata's shim deadlocks if the input ends before the start. */
    return relay_start(&container->relay, feed_input, container, err);
}

static void decode(void *decoder, const char *bytes, size_t length)
{
    stream_decode(decoder, bytes, length);
}

static int read_exec_result(struct call *call, const char *id, struct error *err)
{
    /* The stream may end a moment before the daemon has the exit code. */
    for (;;) {
        AUTO_JSON json_object *reply = NULL;

        if (rest_call(call, "GET", NULL, &reply, err, "/exec/%s/json", id) < 0)
            return error_code(err);
        json_object *code = json_get(reply, "ExitCode", json_type_int);
        if (code && !json_get_bool(reply, "Running")) {
            call->exit_code = json_object_get_int(code);
            return 0;
        }
        if (endpoint_sleep(&call->deadline, -1, 1, err) < 0)
            return error_code(err);
    }
}

int rest_exec(struct call *call, struct error *err)
{
    AUTO_JSON json_object *request = json_object_new_object();
    AUTO_JSON json_object *reply = NULL;
    struct stream_decoder decoder = {STREAM_DOCKER, call_emit, call};

    json_set(request, "Cmd", json_texts(call->argv));
    json_set_bool(request, "AttachStdout", true);
    json_set_bool(request, "AttachStderr", true);
    if (rest_call(call, "POST", request, &reply, err, "/containers/%s/exec",
                  call->container->name) < 0)
        return error_code(err);
    const char *id = json_get_text(reply, "Id");
    if (!id)
        return error_set(err, EPROTO, "the daemon gave no ID for the exec");

    AUTO_FREE char *path = xasprintf("/exec/%s/start", id);
    const struct http_request start = {"POST", path, "{\"Detach\":false,\"Tty\":false}",
                                       .sink = decode, .context = &decoder};
    return send_request(call, start, NULL, err) < 0 ? error_code(err)
                                                    : read_exec_result(call, id, err);
}

int rest_pause(struct call *call, struct error *err)
{
    return rest_call(call, "POST", NULL, NULL, err, "/containers/%s/pause", call->container->name);
}

int rest_resume(struct call *call, struct error *err)
{
    return rest_call(call, "POST", NULL, NULL, err, "/containers/%s/unpause",
                     call->container->name);
}

/* The `v` parameter also removes the unnamed volumes that an image may declare. */
int rest_delete(struct call *call, struct error *err)
{
    return rest_call(call, "DELETE", NULL, NULL, err, "/containers/%s?v=1", call->container->name);
}

int rest_force_delete(struct call *call, struct error *err)
{
    return rest_call(call, "DELETE", NULL, NULL, err, "/containers/%s?v=1&force=1",
                     call->container->name);
}

int rest_build(struct call *call, struct error *err)
{
    AUTO_FREE char *path =
        xasprintf("/build?t=localhost/%s:built&nocache=1&rm=1&forcerm=1", call->container->name);

    return post_with_progress(call, path, call->engine->build_context, err);
}

int rest_remove_image(struct call *call, struct error *err)
{
    return rest_call(call, "DELETE", NULL, NULL, err, "/images/localhost/%s:built",
                     call->container->name);
}

void rest_read_status(json_object *inspected, const char *runtime, struct container_status *status)
{
    static const struct {
        const char *name;
        enum container_state state;
    } states[] = {
        {"created", CONTAINER_CREATED}, {"configured", CONTAINER_CREATED},
        {"running", CONTAINER_RUNNING}, {"paused", CONTAINER_PAUSED},
        {"exited", CONTAINER_STOPPED},  {"stopped", CONTAINER_STOPPED},
    };
    json_object *state = json_get(inspected, "State", json_type_object);
    const char *name = json_get_text(state, "Status");

    snprintf(status->runtime, sizeof(status->runtime), "%s", runtime ?: "");
    status->state = CONTAINER_UNKNOWN;
    for (size_t i = 0; name && i < ARRAY_SIZE(states); i++)
        if (strcmp(name, states[i].name) == 0)
            status->state = states[i].state;
    status->pid = json_object_get_int(json_get(state, "Pid", json_type_int));
    status->exit_code = (int)json_get_int(state, "ExitCode");
    status->has_exit_code = name && strcmp(name, "exited") == 0;
}

/* `kind` is "containers" or "images". */
static int sweep_kind(struct call *call, const char *kind, struct error *err)
{
    const char *owner = call->engine->owner;
    AUTO_FREE char *filter = xasprintf("{\"label\":[\"" IMAGE_LABEL "=%s\"]}", owner);
    AUTO_FREE char *escaped = http_escape(filter);
    AUTO_JSON json_object *list = NULL;

    if (rest_call(call, "GET", NULL, &list, err, "/%s/json?all=1&filters=%s", kind, escaped) < 0)
        return error_code(err);

    /* Two passes, since an image cannot be removed before its children, which may come later. */
    for (size_t i = 0, count = json_length(list); i < 2 * count; i++) {
        json_object *item = json_object_array_get_idx(list, i % count);
        const char *label = json_get_text(json_get(item, "Labels", json_type_object), IMAGE_LABEL);
        const char *id = json_get_text(item, "Id");

        if (!id || !label || strcmp(label, owner) != 0) /* in case the daemon ignored the filter */
            continue;
        int r = rest_call(call, "DELETE", NULL, NULL, err, "/%s/%s?v=1&force=1", kind, id);
        if (unless_missing(r) < 0 && i >= count)
            return r;
    }
    return 0;
}

int rest_sweep(struct call *call, struct error *err)
{
    return sweep_kind(call, "containers", err) < 0 ? error_code(err)
                                                   : sweep_kind(call, "images", err);
}
