/* Containers and their operations, the same for every driver. */
#pragma once

#include <sched.h>

#include "driver/driver.h"

/* The key in a target's `info` for the CPUs that its containers get if none are asked for. */
#define TARGET_CONTAINER_CPUS "container_cpus"

static inline bool target_can(const struct target *target, enum ability ability)
{
    return target->abilities & ability;
}

static inline bool target_offers(const struct target *target, enum op op)
{
    return target->ops & OP_BIT(op);
}

/*
 * Each returns NULL if the target supports the operation or can run the spec. Otherwise it returns
 * the reason to give for the skip.
 */
const char *target_cannot(const struct target *target, enum op op);
const char *target_cannot_run(const struct target *target, const struct container_spec *spec);

/* Prepares a container; nothing runs yet. */
int container_new(struct target *target, const struct container_spec *spec,
                  struct container **container, struct error *err);

/* Removes the container in any state. A failure is printed, and the journal cleans up later. */
void container_free(struct container *container);

static inline void container_release(struct container **container)
{
    container_free(*container);
}
#define AUTO_CONTAINER __attribute__((cleanup(container_release)))

/*
 * Records TARGET_CONTAINER_CPUS, once for each target. `cpus` is the affinity that the container
 * reported, or NULL to read that of its process.
 */
void container_note_cpus(const struct container *container, const cpu_set_t *cpus);

/* Whether the container's main process is known to have exited. */
bool container_has_exited(const struct container *container);

/* Returns the last line of the container's log, or "". The caller frees it. */
char *container_last_words(const struct container *container);

/*
 * To run many operations at once: begin each, poll each `fd` until its `deadline_ns`, and advance
 * those that are readable, passing the time at which the poll returned. Both return
 * OPERATION_PENDING, 0 or an error that names the operation. If the poll fails, pass its negative
 * errno to operation_abandon(), which cancels the operation and sets the error.
 */
int operation_begin(struct operation *operation, struct error *err);
int operation_advance(struct operation *operation, uint64_t now_ns, struct error *err);
int operation_abandon(struct operation *operation, int cause, struct error *err);

/*
 * Runs one operation to its end. If `output_ns` is not NULL, it gets the time at which output first
 * arrived, or 0 if there was none.
 */
int operation_run(struct operation *operation, uint64_t *output_ns, struct error *err);

/* Like operation_run(), for an operation that takes no arguments and need not be timed. */
int container_do(struct container *container, enum op op, struct error *err);

/*
 * container_launch() creates and starts a container. container_destroy() kills and deletes it.
 * Under CRI, each also handles the container's pod.
 */
int container_launch(struct container *container, struct error *err);
int container_destroy(struct container *container, struct error *err);

static inline uint64_t operation_elapsed_ns(const struct operation *operation)
{
    return operation->end_ns - operation->begin_ns;
}

/* For drivers: adds to `differs` in a target's `info`, which lists how its work had to differ. */
void target_add_difference(json_object *info, const char *text);

/* For drivers: records in the result, and says once, that the runtime undoes our pinning. */
void target_note_affinity_reset(const struct target *target);
