/* Finding containers in the files that runtimes and engines keep. No daemon is asked. */
#pragma once

#include <nsinspect.h>

#include "util/json.h"

struct found_container {
    char *id;
    const char *runtime; /* "runc", "crun", "youki", "runsc", "shim"; NULL with no state file */
    char *state_dir;     /* NULL with no state file */
    char *bundle;        /* may be NULL */
    bool running;
    bool creating; /* youki and runsc say so; runc and crun have no state file yet */
    bool listed;   /* false: found outside the roots that the user gave, and only context */
    struct nsi_container record; /* its pointers are owned */

    /* After discovery_name(); each may be NULL. */
    const char *engine; /* "docker", "podman", "containerd", "cri-o" */
    char *name;
    char *image;

    bool named, config_read;
    json_object *config;
    json_object *excerpt; /* its annotations and mounts, if the state file repeats them */
};

struct discovery {
    struct found_container **items;
    size_t count;
    struct strings unreadable; /* a sentence for each place that may hide containers */
    struct strings dirs;       /* those that were searched */
    struct strings unfinished; /* containers' directories that have no live state, or none yet */
    bool creation_under_way;   /* one of those is new, and its runtime has yet to finish */
    bool guessed;              /* discovery_guess() has run */
    bool named;                /* discovery_name_all() has run */
    bool limited;              /* to roots that the user gave */
    struct nsi_mounts *mounts; /* ours */
    struct nsi_snapshot *self; /* our cgroups, which name every hierarchy */
    json_object *stores;       /* engines' lists of names, by path */
};

/* Reads the state roots: `roots` if it has any, and the usual ones. Fails for a bad root. */
int discovery_read(struct discovery *discovery, const struct strings *roots, struct error *err);
void discovery_clear(struct discovery *discovery);
#define AUTO_DISCOVERY __attribute__((cleanup(discovery_clear)))

/* Adds the containers that have no state file, but a cgroup named as engines name theirs. */
int discovery_guess(struct discovery *discovery, struct error *err);
/* The same from a snapshot with NSI_READ_CGROUPS. */
void discovery_guess_from(struct discovery *discovery, struct nsi_snapshot *snapshot);

/* The id in a path such as /docker/ID, or NULL; `*length` is that of the container's part. The
 * caller frees it. */
char *cgroup_container_id(const char *path, size_t from, size_t *length);

/*
 * By id, unique prefix, name or host PID. -ENOENT or -ENOTUNIQ name the candidates; -EACCES if it
 * may be in a place that cannot be read.
 */
int discovery_find(struct discovery *discovery, const char *word, struct found_container **found,
                   struct error *err);

/* The running container whose init a task is, or whose cgroup it is in; or NULL. */
struct found_container *discovery_container_of(const struct discovery *discovery,
                                               const struct nsi_task *task);

/* Fills `engine`, `name` and `image`. */
void discovery_name(struct discovery *discovery, struct found_container *container);
/* The same for all that run and are listed, but sooner. */
void discovery_name_all(struct discovery *discovery);

/* The OCI config.json that it was made from, or NULL. Borrowed. */
json_object *found_config(struct found_container *container);

/* Its name, or else its id, cut short if it is an engine's. New, and not yet safe to print. */
char *found_label(const struct found_container *container);

/* The directory of one of its cgroups, by controller ("memory") or else on v2; or NULL. The caller
 * frees it. */
char *found_cgroup_dir(const struct discovery *discovery, const struct found_container *container,
                       const char *controller);

/* For the files of discovery. */
struct found_container *found_new(const char *id);
struct found_container *discovery_add(struct discovery *discovery, const char *id);
void found_add_cgroup(struct found_container *container, const char *controllers, const char *path);
/* Records `cgroup`, a path below each hierarchy's mount, or else the `directories` (runc's map). */
void found_record_cgroups(const struct discovery *discovery, struct found_container *container,
                          const char *cgroup, json_object *dirs);
/* Both are new, and both are NULL for what is no container's state. */
struct state {
    struct found_container *container;
    char *problem; /* why it cannot be read */
};
struct state state_read(const struct discovery *discovery, const char *dir, const char *name);
/* As json_read_file(), for a regular file of a sane size: a user may have put anything there. */
int state_read_json(const char *path, json_object **value, struct error *err);
/* A containerd task that no OCI runtime has recorded: one in a virtual machine. */
void state_read_shim(struct discovery *discovery, const char *bundle);

/* A snapshot of one process, or NULL if there is none. */
struct nsi_snapshot *snapshot_of_process(pid_t pid, unsigned fields, unsigned kinds);
/* How many threads a scan may use. */
size_t scan_thread_count(void);
#define CONTAINERS_PER_THREAD 2
/* nsi_for_each() on that many, for steps that each take about as long as reading a state file. */
void for_each_container(size_t count, int (*step)(size_t index, void *context), void *context);

static inline void snapshot_release(struct nsi_snapshot **snapshot)
{
    nsi_snapshot_free(*snapshot);
}
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_release)))
