/* The functions that compare each kind of setting, and what they share. */
#pragma once

#include "check/granted/grant.h"

/*
 * Records a verdict, unless the grant has a worse one. Returns whether the caller should describe
 * the values, which an audit of many healthy containers has no use for.
 */
bool grant_decide(const struct comparing *with, enum grant_verdict verdict);
/* Like grant_decide(), and takes `got`. */
void grant_conclude(const struct comparing *with, enum grant_verdict verdict, json_object *got);
/* For a list: decides, and adds one item's values under `key` of `asked` and `got`. Takes both. */
void grant_add_item(const struct comparing *with, enum grant_verdict verdict, const char *key,
                    json_object *asked, json_object *got);
/* If `code` is a negative errno, records GRANT_UNKNOWN and returns true. */
bool grant_failed(const struct comparing *with, int code);

static inline enum grant_verdict verdict_of(bool same, bool weaker)
{
    return same ? GRANT_HONOURED : weaker ? GRANT_WEAKER : GRANT_DIFFERENT;
}

/* Whether a JSON array has this string. */
bool texts_contain(json_object *texts, const char *text);

/* process.c */
setting_comparer compare_reported, compare_arguments, compare_environment, compare_id,
    compare_groups, compare_umask, compare_rlimits, compare_no_new_privileges, compare_oom_score,
    compare_apparmor, compare_selinux, compare_affinity, compare_sysctls;
/* capabilities.c */
setting_comparer compare_capabilities;
/* mounts.c */
setting_comparer compare_read_only_root, compare_root_propagation, compare_mounts,
    compare_mount_option, compare_recursive_options, compare_mount_size, compare_mount_mappings,
    compare_mount_label, compare_masked_paths, compare_read_only_paths, compare_device_nodes;
/* isolation.c */
setting_comparer compare_namespace, compare_joined_namespaces, compare_mappings,
    compare_time_offsets, compare_seccomp, compare_filter_with_inits;
/* cgroups.c */
setting_comparer compare_cgroup_path, compare_ceiling, compare_swap, compare_number, compare_shares,
    compare_cpuset, compare_throttles, compare_huge_pages, compare_unified, compare_device_rules;
