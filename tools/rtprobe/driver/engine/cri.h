/* Declarations that the files of the CRI driver share. */
#pragma once

#include "cri.pb-c.h"
#include "driver/engine/engine.h"

#define CRI(method) "/runtime.v1.RuntimeService/" method
#define CRI_IMAGES(method) "/runtime.v1.ImageService/" method

/* cri_host.c: the daemon, its handlers and its images. */
engine_step cri_connect, cri_handshake, cri_resolve_runtime, cri_remove_image;
int cri_list_handlers(struct call *call, struct strings *names, struct error *err);
int cri_get_image(struct call *call, const char *archive, struct error *err);
/* The JSON under `key` in a verbose reply, or NULL. The caller frees it. */
json_object *cri_info(Cri__Pair *const *info, size_t count, const char *key);

/* Calls a method of the image service. With `must_exist`, a reply with no image is -ENOENT. */
int cri_call_on_image(struct call *call, const char *method, const char *name, bool must_exist,
                      struct error *err);

/* crio_host.c */
bool cri_is_crio(const struct engine *engine);
/* Sets `runtime_path` or `shim`, and `cgroup_parent`, from the configuration in its status. */
void crio_read_handler(struct engine *engine, json_object *config);
/* Fails for a runtime or shim that this CRI-O is known not to work with. */
int crio_check_handler(const struct engine *engine, struct error *err);
/* How to register that runtime or shim with CRI-O. The caller frees it. */
char *crio_handler_advice(const char *name);
/* The handler in the verbose status of a pod, or "". */
const char *crio_pod_handler(json_object *info);
/* Copies the archive into CRI-O's storage, as the engine's `image`. */
int crio_import(struct call *call, const char *archive, struct error *err);

/* cri_sandbox.c: sets the engine's `pod_network`. */
int cri_choose_network(struct engine *engine, const Cri__Status *status, struct error *err);
/* Sets `missing_image` and `sandbox_image` if the daemon lacks its sandbox image. */
int cri_check_sandbox_image(struct call *call, const Cri__Status *status, struct error *err);
engine_step cri_pull_sandbox_image;

/* cri_input.c: a relay thread that feeds stdin to `argument`, a started engine_container. */
void *cri_feed_input(void *argument);
