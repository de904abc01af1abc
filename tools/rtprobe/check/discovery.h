/* Finds containers from the files that runtimes and engines keep, without asking any daemon. */
#pragma once

#include <nsinspect.h>
#include <sys/stat.h>

#include "check/state_json.h"

#define ID_LENGTH 64 /* of the hexadecimal ids that engines give */
#define NSPAWN "systemd-nspawn"
#define KATA_SANDBOXES "vc/sbs" /* in /run */

struct found_container {
    char *id;
    const char *runtime; /* such as "runc", "shim" or NSPAWN; NULL with no state file */
    char *state_dir;     /* NULL unless an OCI runtime has a state file */
    char *bundle;        /* may be NULL */
    bool running;
    /* Being created; youki and runsc only, as runc and crun have no state file yet. */
    bool creating;
    bool is_machine;               /* run by systemd-nspawn or the like, so it has no config.json */
    enum nsi_engine cgroup_engine; /* what its cgroup's name tells, if it has no state file */
    /* False if outside the --root directories; it is then known but not checked or shown. */
    bool listed;
    struct nsi_container record; /* its pointers are freed with this struct */

    /* Set by discovery_name(); each may be NULL. */
    const char *engine; /* as from nsi_engine_name() */
    char *name;
    char *image;
    json_object *ports; /* Docker's NetworkSettings.Ports */

    char *pod_id, *pod_name; /* set by discovery_find_pods() for a member of a Podman pod */

    bool named, config_read;
    json_object *config;
    json_object *excerpt; /* the config's annotations and mounts, if the state file has them */
    /* NULL but for runc. Its "seccomp" is the profile that runc applied, in config.json's form. */
    json_object *runc_config;
};

struct discovery {
    struct found_container **items;
    size_t count;
    struct strings unreadable; /* an error message for each place that may hide containers */
    struct strings dirs;       /* the directories that were searched */
    struct stat *dir_files;    /* what stat() said of each of `dirs` */
    struct strings roots;      /* those of `dirs` that hold a runtime's state */
    struct strings unfinished; /* container directories whose state is missing or stopped */
    bool creation_under_way;   /* a runtime is still creating a container in `unfinished` */
    bool guessed;              /* discovery_guess() has run */
    bool named;                /* discovery_name_all() has run */
    bool pods_found;           /* discovery_find_pods() has run */
    bool limited;              /* the user gave --root */
    struct nsi_mounts *mounts; /* rtprobe's own mount table */
    /* rtprobe's own process, whose cgroups tell which hierarchies exist */
    struct nsi_snapshot *self;
    struct nsi_resolver *resolver; /* set by discovery_guess() */
    json_object *stores;           /* a cache of Podman's and CRI-O's containers.json, by path */
};

/* Reads the state directories in `roots`, and then the default ones. Fails if a root is invalid. */
int discovery_read(struct discovery *discovery, const struct strings *roots, struct error *err);
void discovery_clear(struct discovery *discovery);
#define AUTO_DISCOVERY __attribute__((cleanup(discovery_clear)))

/*
 * Adds the containers that have no state file but have a cgroup named like an engine's container.
 */
int discovery_guess(struct discovery *discovery, struct error *err);
/* Like discovery_guess(), but uses an existing snapshot, taken with NSI_READ_CGROUPS. */
void discovery_guess_from(struct discovery *discovery, struct nsi_snapshot *snapshot);

/*
 * Finds a container by id, unique id prefix, name or host PID. The messages for -ENOENT and
 * -ENOTUNIQ list the candidates. -EACCES means that the container may be in a directory that cannot
 * be read.
 */
int discovery_find(struct discovery *discovery, const char *word, struct found_container **found,
                   struct error *err);

struct found_list {
    struct found_container **items; /* the caller frees the array; the discovery owns the items */
    size_t count;
};
/* Like discovery_find(), but also accepts a Podman pod. Appends the containers to `found`. */
int discovery_select(struct discovery *discovery, const char *word, struct found_list *found,
                     struct error *err);

/* The running container that has the task as its init or in its cgroup, or NULL. */
struct found_container *discovery_container_of(const struct discovery *discovery,
                                               const struct nsi_task *task);

/* Fills `engine`, `name` and `image`. */
void discovery_name(struct discovery *discovery, struct found_container *container);
/* Calls discovery_name() for every running container that is `listed`, using several threads. */
void discovery_name_all(struct discovery *discovery);

/* Whether the container was running when it was found, and its init has exited since. */
bool found_has_ended(const struct found_container *container);

/* The container's OCI config.json, or NULL. The container owns it, but see state_json.h. */
json_object *found_config(struct found_container *container);
/* Frees the config if found_config() can read it again. */
void found_drop_config(struct found_container *container);

/*
 * The container's name, or else its id. A 64-digit id is cut to 12 digits. The caller frees the
 * text, and must escape it before printing.
 */
char *found_label(const struct found_container *container);

/*
 * The container's cgroup directory in the v1 hierarchy of `controller` ("memory"), or in v2 if
 * there is no such hierarchy. NULL if it has none. The caller frees it.
 */
char *found_cgroup_dir(const struct discovery *discovery, const struct found_container *container,
                       const char *controller);

/* The following are shared by the files that implement discovery. */
struct found_container *found_new(const char *id);
struct found_container *discovery_add(struct discovery *discovery, const char *id);
/* Lists a directory. Adds no names if it is missing, unreadable or was already searched. */
void discovery_list_dir(struct discovery *discovery, const char *dir, struct strings *names);
/* Looks in each state directory again, for a container that has appeared since it was listed. */
void discovery_read_late(struct discovery *discovery, const char *id);
/* Reads a directory of systemd-machined. */
void discovery_read_machines(struct discovery *discovery, const char *dir);
/* Reads the directory of Kata's sandboxes. */
void discovery_read_kata(struct discovery *discovery, const char *dir);
/* Fills `pod_id` and `pod_name` of every container. */
void discovery_find_pods(struct discovery *discovery);
/* The running container whose init has that PID, or NULL. */
struct found_container *discovery_with_init(const struct discovery *discovery, pid_t pid);
/*
 * Returns STORE if the bundle is STORE/ID/userdata, as in Podman and CRI-O, and otherwise NULL. The
 * caller frees it.
 */
char *found_store(const struct found_container *container);
/*
 * Sets the init process and `running`. `file` is the state file. If the runtime recorded no start
 * time, `start_ticks` is 0, and the cgroups must have been recorded first.
 */
void found_set_init(struct found_container *container, int64_t pid, int64_t start_ticks,
                    const struct stat *file);
void found_add_cgroup(struct found_container *container, const char *controllers, const char *path);
/*
 * Records the container's cgroup in each hierarchy. The runtime gives one of two forms. `cgroup` is
 * one path, relative to the mount of every hierarchy. `dirs` is runc's map from controller to
 * directory.
 */
void found_record_cgroups(const struct discovery *discovery, struct found_container *container,
                          const char *cgroup, json_object *dirs);
/*
 * The result of state_read(). The caller owns both members, which are NULL if there is no state
 * file.
 */
struct state {
    struct found_container *container;
    char *problem; /* why the state file cannot be read or understood */
};
struct state state_read(const struct discovery *discovery, const char *dir, const char *name);
/* Adds a containerd task that has no OCI runtime's state file, and that is not yet known. */
void state_read_shim(struct discovery *discovery, const char *bundle);

/* A snapshot of one process, or NULL if there is none. */
struct nsi_snapshot *snapshot_of_process(pid_t pid, unsigned fields, unsigned kinds);
/* The seconds since the task started. Its NSI_READ_STAT fields must be loaded. */
double task_age_s(const struct nsi_task *task);
/* Whether the task is at or below the cgroup `path` in any hierarchy. */
bool task_is_in_cgroup(const struct nsi_task *task, const char *path);
/* How many threads a scan may use. */
size_t scan_thread_count(void);
#define CONTAINERS_PER_THREAD 2
/* Runs `step` in parallel. Tuned for steps that take about as long as reading a state file. */
void for_each_container(size_t count, int (*step)(size_t index, void *context), void *context);

static inline void snapshot_release(struct nsi_snapshot **snapshot)
{
    nsi_snapshot_free(*snapshot);
}
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_release)))
