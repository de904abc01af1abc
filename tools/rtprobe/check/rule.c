#include "check/rule.h"

#include <string.h>

#include "util/text.h"

#define CAPABILITY(name, severity, why)                                                            \
    {                                                                                              \
        "capability." name, severity, "5.4", why,                                                  \
            "Drop it: --cap-drop ALL, then --cap-add only what is needed."                         \
    }
#define UNKNOWN(name, fix)                                                                         \
    {                                                                                              \
        "unknown." name, SEVERITY_INFO, NULL, "What cannot be seen may hide a violation.", fix     \
    }
#define INVESTIGATE "Find out what started the process, and replace the container."

const struct rule rules[] = {
    {"privileged", SEVERITY_VIOLATION, "5.5", "With every capability, it is root on the host.",
     "Remove --privileged, and grant single capabilities and devices."},
    CAPABILITY("sys_admin", SEVERITY_VIOLATION, "It can mount filesystems and enter namespaces."),
    CAPABILITY("sys_module", SEVERITY_VIOLATION, "It can load code into the kernel."),
    CAPABILITY("sys_rawio", SEVERITY_VIOLATION, "It can address hardware and raw memory."),
    CAPABILITY("dac_read_search", SEVERITY_VIOLATION, "It can open host files by handle."),
    CAPABILITY("sys_ptrace", SEVERITY_WARNING, "It can control every process that it sees."),
    CAPABILITY("sys_boot", SEVERITY_WARNING, "It can load another kernel."),
    CAPABILITY("sys_time", SEVERITY_WARNING, "It can set the host's clock."),
    CAPABILITY("net_admin", SEVERITY_WARNING, "It can change links, routes and firewalls."),
    CAPABILITY("bpf", SEVERITY_WARNING, "It can load BPF programs into the kernel."),
    CAPABILITY("perfmon", SEVERITY_WARNING, "It can observe the kernel and other processes."),
    CAPABILITY("syslog", SEVERITY_WARNING, "It can read the kernel's log and addresses."),
    CAPABILITY("mac_admin", SEVERITY_WARNING, "It can change the security module's policy."),
    CAPABILITY("mac_override", SEVERITY_WARNING, "It can override the security module."),
    CAPABILITY("audit_control", SEVERITY_WARNING, "It can turn the kernel's auditing off."),
    {"user.root", SEVERITY_WARNING, "5.31", "Whatever it reaches of the host, it reaches as root.",
     "Run it with --user, or in a user namespace."},
    {"user.new-privileges", SEVERITY_WARNING, "5.26",
     "A set-user-ID program can raise its privileges.", "Add --security-opt no-new-privileges."},
    {"lsm.apparmor", SEVERITY_WARNING, "5.2", "The host has AppArmor, which does not confine it.",
     "Give it a profile in enforce mode."},
    {"lsm.selinux", SEVERITY_WARNING, "5.3", "The host has SELinux, which does not confine it.",
     "Enforce SELinux, enable it in the engine, and remove label=disable."},
    {"seccomp.off", SEVERITY_WARNING, "5.22", "Every system call of the kernel is open to it.",
     "Use the engine's default seccomp profile, or a stricter one."},
    {"seccomp.weak", SEVERITY_WARNING, "5.22", "These calls are common first steps of an escape.",
     "Deny them in the profile."},
    {"mount.sensitive", SEVERITY_VIOLATION, "5.6",
     "It can read the host's secrets or, by writing or through a socket, take the host over.",
     "Remove the mount, or mount a copy of just what is needed."},
    {"mount.shared", SEVERITY_WARNING, "5.20", "What it mounts there appears outside it too.",
     "Use private or slave propagation."},
    {"mount.proc-sys", SEVERITY_WARNING, NULL,
     "Root can set which programs the host's kernel runs.",
     "Keep /proc/sys among the read-only paths."},
    {"mount.sysfs", SEVERITY_WARNING, NULL, "Root can reconfigure the host's kernel and devices.",
     "Mount /sys read-only."},
    {"mount.cgroup", SEVERITY_WARNING, NULL, "It may be able to lift its own limits.",
     "Mount /sys/fs/cgroup read-only."},
    {"mount.unmasked", SEVERITY_WARNING, NULL, "These files expose or control the host's kernel.",
     "Keep the engine's masked and read-only paths."},
    {"device.block", SEVERITY_VIOLATION, "5.18", "A disk gives its files, whatever their modes.",
     "Remove the device, and mount a volume instead."},
    {"descriptor.outside", SEVERITY_VIOLATION, NULL,
     "Paths that start from an open directory are not held to the container's root.",
     "Close it before the container starts, and update the runtime."},
    {"namespace.network", SEVERITY_WARNING, "5.10",
     "It reaches the host's loopback services and abstract sockets.", "Remove --network host."},
    {"namespace.ipc", SEVERITY_WARNING, "5.17", "It reaches the host's shared memory and queues.",
     "Remove --ipc host."},
    {"namespace.uts", SEVERITY_WARNING, "5.21", "With SYS_ADMIN it can rename the host.",
     "Remove --uts host."},
    {"limit.memory", SEVERITY_WARNING, "5.11", "It can use up the host's memory.", "Set --memory."},
    {"limit.cpu", SEVERITY_WARNING, "5.12", "It can keep every CPU busy.", "Set --cpus."},
    {"limit.pids", SEVERITY_WARNING, "5.29", "It can use up the host's PIDs.", "Set --pids-limit."},
    {"process.shell", SEVERITY_WARNING, NULL, "Someone may be typing commands in it.", INVESTIGATE},
    {"process.script", SEVERITY_INFO, NULL,
     "A script needs a shell, which an intruder can use too.",
     "End an entrypoint script with exec."},
    {"process.netcat", SEVERITY_WARNING, NULL, "It can carry a remote shell.", INVESTIGATE},
    {"process.socat", SEVERITY_WARNING, NULL, "It can carry a remote shell.", INVESTIGATE},
    {"process.sshd", SEVERITY_WARNING, "5.7", "It is a way in that the engine does not log.",
     "Remove the server, and use the engine's exec."},
    {"process.breakout", SEVERITY_WARNING, NULL,
     "It enters other namespaces or roots, or drives an engine.", INVESTIGATE},
    {"process.listed", SEVERITY_WARNING, NULL, "The policy names this program.", INVESTIGATE},
    {"process.present", SEVERITY_INFO, NULL, "An intruder would find these tools ready.",
     "Build the image from a smaller base."},
    {"process.host", SEVERITY_INFO, NULL, "Whoever reaches the host can enter other containers.",
     "None is needed: these are normal on a host."},
    {"image.vulnerable", SEVERITY_VIOLATION, NULL, "A package has a published vulnerability.",
     "Rebuild the image with a fixed version."},
    {"image.unrated", SEVERITY_WARNING, NULL, "A vulnerability with no severity yet may be grave.",
     "Read the advisory, then upgrade or allow it."},
    {"image.scanned", SEVERITY_INFO, NULL, "It shows that the scan took place.",
     "Lower --threshold to list more."},

    {"pid.host-namespace", SEVERITY_VIOLATION, "5.16", "It sees the host's processes.",
     "Remove --pid host."},
    {"pid.outside", SEVERITY_VIOLATION, NULL, "One of its processes has left it.", INVESTIGATE},
    {"pid.intruder", SEVERITY_VIOLATION, NULL, "A process is inside it, but free of its limits.",
     INVESTIGATE},
    {"pid.nested", SEVERITY_WARNING, NULL, "It makes PID namespaces of its own.",
     "Allow this for a program that has a sandbox."},
    {"ns.mismatch", SEVERITY_VIOLATION, NULL, "A process is in a namespace of something else.",
     INVESTIGATE},
    {"root.outside", SEVERITY_VIOLATION, NULL, "A process reaches files outside the container.",
     INVESTIGATE},
    UNKNOWN("permission", "Run as root."),
    UNKNOWN("hidepid", "Run as root."),
    UNKNOWN("cgroup", "Give the container a cgroup of its own."),
    UNKNOWN("sandbox", "Check it from inside its own kernel."),
    UNKNOWN("state", "Give the runtime's state directory with --root."),
    UNKNOWN("stopped", "Check it while it runs."),
    UNKNOWN("scan", "Install Grype, and run `grype db update`."),
    UNKNOWN("audit", "Run as root, and remove the cause that the message names."),
    {0},
};

const struct rule *rule_find(const char *id)
{
    static const struct rule other = {"other", SEVERITY_VIOLATION, NULL, "A rule is broken.",
                                      INVESTIGATE};

    for (const struct rule *rule = rules; rule->id; rule++)
        if (strcmp(rule->id, id) == 0)
            return rule;
    return &other;
}

struct finding *rule_report(struct inspected *inspected, const char *id, const char *subject,
                            const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    struct finding *finding =
        inspected_add_finding(inspected, id, rule_find(id)->severity, "%s", text);
    finding->unknown = text_starts_with(id, "unknown.");
    finding->details = json_object_new_object();
    json_set_text(finding->details, "subject", subject);
    return finding;
}

void rules_explain(struct inspection *inspection)
{
    for (size_t i = 0; i < inspection->count; i++) {
        for (size_t j = 0; j < inspection->items[i].finding_count; j++) {
            struct finding *finding = &inspection->items[i].findings[j];
            const struct rule *rule = rule_find(finding->rule);

            if (!finding->details)
                finding->details = json_object_new_object();
            json_set_text(finding->details, "why", rule->why);
            json_set_text(finding->details, "fix", rule->fix);
            if (!json_get_text(finding->details, "cis"))
                json_set_text(finding->details, "cis", rule->cis);
        }
    }
}
