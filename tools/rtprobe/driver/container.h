/* Containers and their operations, the same for every driver. */
#pragma once

#include "driver/driver.h"

static inline bool target_can(const struct target *target, enum ability ability)
{
    return target->abilities & ability;
}

static inline bool target_offers(const struct target *target, enum op op)
{
    return target->ops & OP_BIT(op);
}

/* NULL if the target can; otherwise the reason, for a skip. */
const char *target_cannot(const struct target *target, enum op op);
const char *target_cannot_run(const struct target *target, const struct container_spec *spec);

/* Prepares a container; nothing runs yet. */
int container_new(struct target *target, const struct container_spec *spec,
                  struct container **container, struct error *err);

/* Removes it in whatever state it is. A failure is reported, and left to the journal. */
void container_free(struct container *container);

static inline void container_release(struct container **container)
{
    container_free(*container);
}
#define AUTO_CONTAINER __attribute__((cleanup(container_release)))

/* Its stdout: the byte count, 0 at the end, -EAGAIN if there is none yet. */
ssize_t container_read(struct container *container, void *buffer, size_t size);

/* The last line of its log, or "". The caller frees it. */
char *container_last_words(const struct container *container);

/*
 * For many at once: begin each, poll each `fd` until its `deadline_ns`, and advance those that are
 * readable with the time at which the poll returned. Both return OPERATION_PENDING, 0 or an error
 * that names the operation. operation_abandon() ends a pending one for the poll's negative errno.
 */
int operation_begin(struct operation *operation, struct error *err);
int operation_advance(struct operation *operation, uint64_t now_ns, struct error *err);
int operation_abandon(struct operation *operation, int cause, struct error *err);

/*
 * Begins one and waits for its end. If `output_ns` is not NULL, it gets the time at which output
 * first arrived, or 0 if none did meanwhile.
 */
int operation_run(struct operation *operation, uint64_t *output_ns, struct error *err);

/* The same, for an operation without arguments whose time is not wanted. */
int container_do(struct container *container, enum op op, struct error *err);

/* From new to running, and from running or stopped to gone, in the steps that the driver needs. */
int container_launch(struct container *container, struct error *err);
int container_destroy(struct container *container, struct error *err);

static inline uint64_t operation_elapsed_ns(const struct operation *operation)
{
    return operation->end_ns - operation->begin_ns;
}
