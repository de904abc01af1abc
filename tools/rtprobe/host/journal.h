/*
 * Records each thing that a run creates on the host, before it is created. The run holds a lock on
 * the file, so an unlocked journal was left by a killed run, and the same user may undo it.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "util/json.h"

struct journal {
    int fd;
    char *path;
};

/*
 * How to undo one kind of entry. `undo` must cope with a resource that was never created, is
 * incomplete or is already gone. It may run in another process, in other namespaces or after a
 * reboot.
 */
struct journal_kind {
    const char *name;
    int (*undo)(json_object *entry, struct error *err);
};

extern const struct journal_kind *const journal_kinds[]; /* ends with NULL */

/* Where journals and root filesystems go: $RTPROBE_WORK_DIR, or /var/tmp. */
const char *journal_dir(void);

#define JOURNAL_NAME_SIZE 24

/* "rtprobe-" and twelve random hex digits. */
int journal_choose_name(char name[JOURNAL_NAME_SIZE], struct error *err);
int journal_open(struct journal *journal, const char *run_name, struct error *err);

/* Takes ownership of `entry`, a JSON object. */
int journal_add(struct journal *journal, const struct journal_kind *kind, json_object *entry,
                struct error *err);

/*
 * The kinds of entry that every run uses: a directory tree, a cgroup subtree with its processes,
 * and a single process.
 */
int journal_add_tree(struct journal *journal, const char *path, struct error *err);
/* Like journal_add_tree(), for a runtime's directory of one container. It also undoes mounts. */
int journal_add_container_tree(struct journal *journal, const char *path, struct error *err);
int journal_add_cgroup(struct journal *journal, const char *cgroup, struct error *err);
int journal_add_process(struct journal *journal, pid_t pid, struct error *err);

/* Undoes the entries, last first, and deletes the journal if all went well. */
int journal_close(struct journal *journal, struct error *err);

/*
 * Undoes the journals of killed runs, and counts them in `*recovered`. Counts the runs that are
 * still in progress in `*alive`.
 */
int journal_recover(size_t *recovered, size_t *alive, struct error *err);
