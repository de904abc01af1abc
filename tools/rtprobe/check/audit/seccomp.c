/*
 * The seccomp.* rules. Reading a thread's filters stops it for a moment. So unless the user asks
 * for that, the allowed calls are read from the runtime's record of the profile.
 */
#include "check/audit/seccomp.h"

#include <seccomp.h>
#include <string.h>

const char *const dangerous_calls[] = {
    "add_key",     "bpf",    "delete_module", "finit_module",      "fsopen",
    "init_module", "ioperm", "iopl",          "kexec_file_load",   "kexec_load",
    "keyctl",      "mount",  "move_mount",    "open_by_handle_at", "perf_event_open",
    "pivot_root",  "setns",  "swapon",        "unshare",           "userfaultfd",
    NULL,
};

/* What a profile says about the dangerous calls, with one bit for each. */
struct profile {
    bool exists, allows_by_default;
    uint32_t allowed, denied;
    struct strings misspelt; /* denied names that are not system calls */
};

static bool oci_action_allows(const char *action)
{
    return !action || strcmp(action, "SCMP_ACT_ALLOW") == 0 || strcmp(action, "SCMP_ACT_LOG") == 0;
}

static void add_call(struct profile *profile, json_object *entry, const char *name, bool allows)
{
    uint32_t bit = 0;

    if (!name)
        return;
    for (size_t i = 0; dangerous_calls[i] && *dangerous_calls[i] <= *name; i++)
        if (*name == *dangerous_calls[i] && strcmp(name, dangerous_calls[i]) == 0)
            bit = 1U << i;
    if (allows)
        profile->allowed |= bit;
    else if (!json_length(json_get(entry, "args", json_type_array)))
        profile->denied |= bit;
    /* Another architecture's call resolves to a negative number, but not to this one. */
    if (!allows && profile->allows_by_default &&
        seccomp_syscall_resolve_name(name) == __NR_SCMP_ERROR &&
        !strings_contain(&profile->misspelt, name))
        strings_add(&profile->misspelt, name);
}

static void read_oci_profile(json_object *seccomp, struct profile *profile)
{
    json_object *entries = json_get(seccomp, "syscalls", json_type_array);

    profile->exists = seccomp;
    profile->allows_by_default = oci_action_allows(json_get_text(seccomp, "defaultAction"));
    json_array_foreach (entries, entry) {
        json_object *names = json_get(entry, "names", json_type_array);
        bool allows = oci_action_allows(json_get_text(entry, "action"));

        json_array_foreach (names, name)
            add_call(profile, entry, json_object_get_string(name), allows);
    }
}

/* youki keeps no copy of the profile. It writes youki_config.json once, during `create`. */
static bool youkis_bundle_has_changed(const struct found_container *container)
{
    struct stat bundle, own;

    if (!container->state_dir || !container->bundle)
        return false;
    AUTO_FREE char *own_path = xasprintf("%s/youki_config.json", container->state_dir);
    AUTO_FREE char *bundle_path = xasprintf("%s/config.json", container->bundle);
    if (stat(own_path, &own) < 0 || stat(bundle_path, &bundle) < 0)
        return false;
    return bundle.st_mtim.tv_sec != own.st_mtim.tv_sec
               ? bundle.st_mtim.tv_sec > own.st_mtim.tv_sec
               : bundle.st_mtim.tv_nsec > own.st_mtim.tv_nsec;
}

static void report_weakness(struct inspected *inspected, const struct profile *profile)
{
    uint32_t allowed = profile->allows_by_default ? ~profile->denied : profile->allowed;
    AUTO_STRINGS struct strings calls = {0};

    for (size_t i = 0; dangerous_calls[i]; i++)
        if (allowed & 1U << i)
            strings_add(&calls, dangerous_calls[i]);
    AUTO_FREE char *list = strings_join(&calls, ", ");

    if (!profile->exists)
        finding_add(inspected, RULE_SECCOMP_WEAK, NULL,
                    "the container has no seccomp profile; it inherited or installed its filter");
    else if (calls.count)
        finding_add(inspected, RULE_SECCOMP_WEAK, NULL, "the seccomp profile allows %s", list);
}

static void report_misspelt(struct inspected *inspected, const struct profile *profile)
{
    for (size_t i = 0; i < profile->misspelt.count; i++)
        finding_add(inspected, RULE_SECCOMP_MISSPELT, profile->misspelt.items[i],
                    "the seccomp profile denies \"%.100s\", which libseccomp does not know as a "
                    "system call",
                    profile->misspelt.items[i]);
}

void audit_seccomp(struct container_audit *audit)
{
    const struct found_container *container = audit->inspected->container;
    struct profile profile = {0};
    bool filtered = false;

    for (size_t i = 0; i < audit->thread_count; i++) {
        filtered |= audit->threads[i]->seccomp_mode == 2;
        if (!audit->threads[i]->seccomp_mode)
            audit_report_task(audit, RULE_SECCOMP_OFF, NULL, audit->threads[i],
                              "has no seccomp filter");
    }
    if (!filtered)
        return;

    /* The bundle may have been edited since. For crun, found_config() gives crun's own copy. */
    json_object *settings = container->runc_config ?: audit_linux_config(audit);
    bool changed = !container->runc_config && youkis_bundle_has_changed(container);
    json_object *stored = changed ? NULL : json_get(settings, "seccomp", json_type_object);

    read_oci_profile(stored, &profile);
    if (audit->inspection->loaded_filters)
        audit_loaded_filters(audit, stored);
    else if (!audit_linux_config(audit))
        audit_note_error(audit, -ENODATA, "its seccomp profile");
    else if (changed)
        finding_add(audit->inspected, RULE_SECCOMP_WEAK, NULL,
                    "config.json has changed since the container was created, so the loaded "
                    "profile is not known; read it with --loaded-filters");
    else
        report_weakness(audit->inspected, &profile);
    report_misspelt(audit->inspected, &profile);
    strings_clear(&profile.misspelt);
}
