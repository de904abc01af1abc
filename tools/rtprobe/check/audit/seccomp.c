/*
 * The seccomp.* rules. The kernel shows only whether a thread has a filter, so the allowed calls
 * are read from the configured profile.
 */
#include <string.h>

#include "check/audit/audit.h"

static const char *const dangerous_calls[] = {
    "add_key",     "bpf",    "delete_module", "finit_module",      "fsopen",
    "init_module", "ioperm", "iopl",          "kexec_file_load",   "kexec_load",
    "keyctl",      "mount",  "move_mount",    "open_by_handle_at", "perf_event_open",
    "pivot_root",  "setns",  "swapon",        "unshare",           "userfaultfd",
};

static bool lets_through(const char *action)
{
    return !action || strcmp(action, "SCMP_ACT_ALLOW") == 0 || strcmp(action, "SCMP_ACT_LOG") == 0;
}

static uint32_t dangerous_among(json_object *names)
{
    uint32_t found = 0;

    json_array_foreach (names, item) {
        const char *name = json_object_get_string(item);

        for (size_t j = 0; name && j < ARRAY_SIZE(dangerous_calls); j++)
            if (*name == *dangerous_calls[j] && strcmp(name, dangerous_calls[j]) == 0)
                found |= 1U << j;
    }
    return found;
}

/* Lists the dangerous calls that an OCI seccomp profile allows. */
static void seccomp_list_allowed(json_object *profile, struct strings *calls)
{
    json_object *entries = json_get(profile, "syscalls", json_type_array);
    uint32_t allowed = 0, denied = 0;

    json_array_foreach (entries, entry) {
        uint32_t named = dangerous_among(json_get(entry, "names", json_type_array));

        if (lets_through(json_get_text(entry, "action")))
            allowed |= named;
        else if (!json_length(json_get(entry, "args", json_type_array)))
            denied |= named;
    }
    if (lets_through(json_get_text(profile, "defaultAction")))
        allowed = ~denied;
    for (size_t i = 0; i < ARRAY_SIZE(dangerous_calls); i++)
        if (allowed & 1U << i)
            strings_add(calls, dangerous_calls[i]);
}

void audit_seccomp(struct container_audit *audit)
{
    json_object *profile = json_get(audit_linux_config(audit), "seccomp", json_type_object);
    AUTO_STRINGS struct strings calls = {0};
    bool filtered = false;

    for (size_t i = 0; i < audit->thread_count; i++) {
        filtered |= audit->threads[i]->seccomp_mode == 2;
        if (!audit->threads[i]->seccomp_mode)
            audit_report_task(audit, RULE_SECCOMP_OFF, NULL, audit->threads[i],
                              "has no seccomp filter");
    }
    if (!filtered)
        return;
    seccomp_list_allowed(profile, &calls);
    AUTO_FREE char *list = strings_join(&calls, ", ");

    if (!audit_linux_config(audit))
        audit_note_error(audit, -ENODATA, "its seccomp profile");
    else if (!profile)
        finding_add(audit->inspected, RULE_SECCOMP_WEAK, NULL,
                    "the container has no seccomp profile; it inherited or installed its filter");
    else if (calls.count)
        finding_add(audit->inspected, RULE_SECCOMP_WEAK, NULL, "the seccomp profile allows %s",
                    list);
}
