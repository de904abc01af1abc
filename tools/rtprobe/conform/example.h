/*
 * Turns the examples in the table of settings into edits of config.json for this host. An example
 * may have these placeholders:
 *
 *   @DIR@             a directory with `volume`, `tree` (which has a mount below it) and `ipc`
 *   @CPU@             one of the CPUs that we may use
 *   @MAJOR@, @MINOR@  the numbers of a disk
 */
#pragma once

#include "check/granted/grant.h"
#include "driver/driver.h"

struct example_host {
    char *dir, *cpu, *major, *minor; /* the disk's numbers are NULL if there is none */
    unsigned has;                    /* the bits of enum setting_need that the host satisfies */
    const struct workspace *workspace;
};

/* Makes the files in @DIR@. Call example_host_clear() whether or not it succeeds. */
int example_host_prepare(struct example_host *host, const struct workspace *workspace,
                         struct error *err);
void example_host_clear(struct example_host *host);

/* Why the setting cannot be tried on this host and target, or NULL. The caller frees it. */
char *example_why_skipped(const struct example_host *host, const struct target *target,
                          const struct oci_setting *setting);

/* Fills in the placeholders. The caller frees the result. */
char *example_expand(const struct example_host *host, const char *text);

/* Add the setting's `example` or `update` to a list of edits. */
void example_add_edits(const struct example_host *host, const struct oci_setting *setting,
                       json_object *edits);
void example_add_update(const struct example_host *host, const struct oci_setting *setting,
                        json_object *edits);

/* An object with nothing in it but what the edits set. The caller frees it. */
json_object *example_config(json_object *edits);

/*
 * If the edits add namespaces, appends an edit that sets the whole list: one entry of each of
 * `types`, and those added. An added entry replaces the one of its type.
 */
void example_complete_namespaces(json_object *edits, const char *const *types);
