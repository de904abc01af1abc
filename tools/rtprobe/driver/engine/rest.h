/* The calls of the Docker Engine API that Podman serves too. */
#pragma once

#include "driver/engine/engine.h"

/* `format` gives the URL path after the API version prefix. `body` and `reply` may be NULL. */
__attribute__((format(printf, 6, 7))) int rest_call(struct call *call, const char *method,
                                                    json_object *body, json_object **reply,
                                                    struct error *err, const char *format, ...);

/* Chooses the path prefix, such as "/v1.41", for a daemon that offers this range of versions. */
int rest_negotiate(const char *newest, const char *oldest, char prefix[16], struct error *err);

/*
 * Loads, pulls and builds return HTTP 200 even if they fail, so look for an error in their progress
 * lines.
 */
int rest_check_progress(const char *lines, struct error *err);

engine_step rest_connect, rest_handshake, rest_sweep;
engine_step rest_start, rest_exec, rest_pause, rest_resume, rest_delete, rest_force_delete;
engine_step rest_build, rest_remove_image;
int rest_get_image(struct call *call, const char *archive, struct error *err);

/* Sets the engine's `runtime_path`, `flags` and `cgroup_parent` from /info. */
int rest_resolve_runtime(struct call *call, bool *registered, struct error *err);
/* Lists the registered runtimes, or only the default one. */
int rest_list_runtimes(struct call *call, bool only_default, struct strings *names,
                       struct error *err);

/* Posts the container's `request` to `path`, and stores the ID from the reply. */
int rest_create(struct call *call, const char *path, struct error *err);

/* Fills in `status` from the reply to an inspect call. `runtime` may be NULL. */
void rest_read_status(json_object *inspected, const char *runtime, struct container_status *status);
