/*
 * Compares what a config.json asks for with what a process got. `audit` and `conform` both use
 * this, and settings.c has the table that drives it.
 */
#pragma once

#include "check/granted/observed.h"
#include "check/rule.h"

/* Up to GRANT_WEAKER, a later value is worse. */
enum grant_verdict {
    GRANT_NOT_ASKED,
    GRANT_HONOURED,
    GRANT_UNKNOWN,
    GRANT_DIFFERENT,
    GRANT_WEAKER, /* less confined than asked */
    GRANT_REFUSED,
};

const char *grant_verdict_name(enum grant_verdict verdict);

/* The result of comparing one setting for one process. */
struct grant {
    enum grant_verdict verdict;
    /* In config.json's terms; NULL is null. For a user's program, valid only if weaker. */
    json_object *asked, *got;
    int error;             /* for GRANT_UNKNOWN, a negative errno */
    bool lacks_controller; /* a limit's cgroup file does not exist */
};

void grant_clear(struct grant *grant);
#define AUTO_GRANT __attribute__((cleanup(grant_clear)))

enum capability_set {
    SET_BOUNDING,
    SET_PERMITTED,
    SET_INHERITABLE,
    SET_AMBIENT,
    SET_COUNT,
};

/* A config.json, with the parts that several settings need already parsed. */
struct asked {
    json_object *config; /* borrowed */
    uint64_t capabilities[SET_COUNT];
    bool is_root, no_new_privileges;
};

struct asked asked_from(json_object *config);
/* The capabilities that the program starts with, by the rules of execve(). */
uint64_t asked_capabilities_held(const struct asked *asked);

/* The arguments of a function that compares one kind of setting. */
struct comparing {
    const struct oci_setting *setting;
    const struct asked *asked;
    json_object *value; /* at the setting's `path`; never NULL */
    const struct observed *seen;
    struct grant *grant;
};

typedef void setting_comparer(const struct comparing *with);

/* The processes that a setting applies to. */
enum setting_scope {
    FOR_INIT, /* or for the container as a whole */
    FOR_INIT_AND_EXEC,
    FOR_EXEC,
};

/* `conform` tries the settings of a batch in one container, so their examples must not clash. */
enum setting_batch {
    BATCH_ROOT,
    BATCH_USER,
    BATCH_USER_NAMESPACE,
    BATCH_LIMITS,
    BATCH_RECENT, /* added to the specification after 1.0.2, so more often refused */
    BATCH_ALONE,
};

/* What `conform` needs to try a setting. If something is missing, it skips the setting. */
enum setting_need {
    NEEDS_ROOT = 1 << 0,
    NEEDS_CGROUP = 1 << 1,
    NEEDS_BARE_RUNTIME = 1 << 2,
    NEEDS_HOST_KERNEL = 1 << 3,
    NEEDS_TWO_CPUS = 1 << 4,
    NEEDS_NUMA = 1 << 5,
    NEEDS_TWO_NODES = 1 << 6,
    NEEDS_DISK = 1 << 7,
    NEEDS_SELINUX = 1 << 8,
    NEEDS_ENGINE = 1 << 9,
};

/* Where the kernel shows a setting of linux.resources. A name is NULL if that version has none. */
struct cgroup_file {
    const char *controller, *v1, *v2;
    const char *v1_label, *v2_label; /* the text that precedes the number, if any */
    const char *runc_key;            /* of the value in runc's state.json */
};

#define MAX_EXAMPLE_EDITS 6

struct oci_setting {
    const char *name; /* `path`, and for one item of a list, also a word for that item */
    setting_comparer *compare;
    enum setting_scope scope;
    const char *path; /* in config.json; NULL if it equals `name` */
    const char *key;  /* tells `compare` which item, set or fact is meant */
    struct cgroup_file file;

    /* For `audit`. `rule` is 0 if the setting does not confine, or any program may change it. */
    enum rule_id rule;
    uint64_t changed_with; /* the capabilities with which a program may change it */

    /* For `conform`. */
    enum setting_batch batch;
    unsigned needs;
    /*
     * Edits, as for --set, that give the setting a value other than its default. If there are none,
     * the driver sets it. conform/example.h lists the placeholders.
     */
    const char *example[MAX_EXAMPLE_EDITS];
    const char *update[2]; /* the edits that `update` then makes */

    /* For the script that reproduces a difference. */
    const char *prepare; /* shell commands to run in the bundle first, or NULL */
    const char *show;    /* busybox commands that print the value inside; NULL to print `file` */
    const char *shows;   /* an extended regular expression for the output, if it is honoured */
    const char *shows_updated;
    const char *engine_flags; /* the example as flags of `docker run` and `podman run`, or NULL */
};

extern const struct oci_setting oci_settings[]; /* ends with a zeroed row */

static inline const char *setting_path(const struct oci_setting *setting)
{
    return setting->path ? setting->path : setting->name;
}

/* The caller clears the result. */
struct grant setting_compare(const struct oci_setting *setting, const struct asked *asked,
                             const struct observed *seen);

/* Whether the type of an SELinux label is one that confines a process. */
bool selinux_label_confines(const char *label);
/* The file below /proc/sys for a key of linux.sysctl. The caller frees it. */
char *sysctl_path(const char *name);
/* The number of cgroup v2 device filters in effect for a cgroup, or a negative errno. */
int cgroup_count_device_filters(const char *dir);
