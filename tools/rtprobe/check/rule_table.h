/*
 * The table of every rule that `pidcheck` and `audit` can report. rule.h includes it to make
 * enum rule_id, and rule.c to make rules[], so it has no include guard. The ids are public: they
 * appear in JSON, SARIF, JUnit and users' policies.
 *
 * RULE(NAME, id, severity, CIS recommendation, why it matters, how to fix it)
 * CAPABILITY(NAME as in CAP_NAME, the id after "capability.", severity, why it matters)
 * GRANTED(NAME, the id after "granted.", what the container lacks)
 * UNKNOWN(NAME, the id after "unknown.", how to fix it)
 */
#define CAPABILITY(NAME, id, severity, why)                                                        \
    RULE(CAPABILITY_##NAME, "capability." id, severity, "5.4", why,                                \
         "Use --cap-drop ALL, then --cap-add only the capabilities that are needed.",              \
         .capability = UINT64_C(1) << CAP_##NAME)
#define UNKNOWN(NAME, id, fix)                                                                     \
    RULE(UNKNOWN_##NAME, "unknown." id, INFO, NULL,                                                \
         "Part of the container could not be checked, so a violation may be hidden.", fix,         \
         .unknown = true)
#define GRANTED(NAME, id, what)                                                                    \
    RULE(GRANTED_##NAME, "granted." id, WARNING, NULL,                                             \
         "The container lacks " what " that its configuration asks for.",                          \
         "Run `rtprobe conform` on the runtime. Upgrade or replace a runtime that ignores "        \
         "settings.")
#define INVESTIGATE "Find out what started the process, and replace the container."

/* clang-format off */
RULE(PRIVILEGED, "privileged", VIOLATION, "5.5",
     "With every capability, the container is root on the host.",
     "Remove --privileged, and grant only the capabilities and devices that are needed.")
CAPABILITY(SYS_ADMIN, "sys_admin", VIOLATION,
           "The container can mount filesystems and enter namespaces.")
CAPABILITY(SYS_MODULE, "sys_module", VIOLATION, "The container can load code into the kernel.")
CAPABILITY(SYS_RAWIO, "sys_rawio", VIOLATION, "The container can access hardware and raw memory.")
CAPABILITY(DAC_READ_SEARCH, "dac_read_search", VIOLATION,
           "The container can open host files by handle.")
CAPABILITY(SYS_PTRACE, "sys_ptrace", WARNING,
           "The container can control every process that it can see.")
CAPABILITY(SYS_BOOT, "sys_boot", WARNING, "The container can load another kernel.")
CAPABILITY(SYS_TIME, "sys_time", WARNING, "The container can set the host's clock.")
CAPABILITY(NET_ADMIN, "net_admin", WARNING,
           "The container can change interfaces, routes and firewalls.")
CAPABILITY(BPF, "bpf", WARNING, "The container can load BPF programs into the kernel.")
CAPABILITY(PERFMON, "perfmon", WARNING, "The container can observe the kernel and other processes.")
CAPABILITY(SYSLOG, "syslog", WARNING, "The container can read the kernel's log and addresses.")
CAPABILITY(MAC_ADMIN, "mac_admin", WARNING,
           "The container can change the security module's policy.")
CAPABILITY(MAC_OVERRIDE, "mac_override", WARNING, "The container can override the security module.")
CAPABILITY(AUDIT_CONTROL, "audit_control", WARNING,
           "The container can turn off the kernel's auditing.")
RULE(USER_ROOT, "user.root", WARNING, "5.31",
     "The container has root's access to any host file that it can reach.",
     "Run the container with --user, or in a user namespace.")
RULE(USER_NEW_PRIVILEGES, "user.new-privileges", WARNING, "5.26",
     "A set-user-ID program can give a process more privileges.",
     "Add --security-opt no-new-privileges.")
RULE(LSM_APPARMOR, "lsm.apparmor", WARNING, "5.2",
     "The host has AppArmor, but no profile confines the container.",
     "Give the container a profile in enforce mode.")
RULE(LSM_SELINUX, "lsm.selinux", WARNING, "5.3",
     "The host has SELinux, but SELinux does not confine the container.",
     "Set SELinux to enforcing, enable it in the engine, and remove label=disable.")
RULE(SECCOMP_OFF, "seccomp.off", WARNING, "5.22",
     "The container can make any system call.",
     "Use the engine's default seccomp profile, or a stricter one.")
RULE(SECCOMP_WEAK, "seccomp.weak", WARNING, "5.22",
     "The container may make system calls that escapes commonly start with.",
     "Deny these calls in the seccomp profile.")
RULE(SECCOMP_MISSPELT, "seccomp.misspelt", WARNING, "5.22",
     "A runtime skips a name that it does not know, so the intended call stays allowed.",
     "Correct the name. If the call is a new one, update libseccomp.")
RULE(MOUNT_SENSITIVE, "mount.sensitive", VIOLATION, "5.6",
     "The container can read the host's secrets. With write access or a daemon's socket, "
     "it can take over the host.",
     "Remove the mount, or mount a copy of only the files that are needed.")
RULE(MOUNT_WRITABLE_BELOW, "mount.writable-below", WARNING, NULL,
     "The ro option does not apply to filesystems that are mounted below a volume.",
     "Make the volume read-only recursively (rro), or bind it without the mounts below it.")
RULE(MOUNT_WRITABLE_ROOT, "mount.writable-root", INFO, "5.13",
     "An intruder can replace the container's programs.",
     "Add --read-only, and a volume or --tmpfs for each directory that is written.")
RULE(MOUNT_SHARED, "mount.shared", WARNING, "5.20",
     "Filesystems that the container mounts there also appear outside the container.",
     "Use private or slave propagation.")
RULE(MOUNT_PROC_SYS, "mount.proc-sys", WARNING, NULL,
     "Root in the container can choose programs for the host's kernel to run.",
     "Keep /proc/sys among the read-only paths.")
RULE(MOUNT_SYSFS, "mount.sysfs", WARNING, NULL,
     "Root in the container can reconfigure the host's kernel and devices.",
     "Mount /sys read-only.")
RULE(MOUNT_CGROUP, "mount.cgroup", WARNING, NULL,
     "The container may be able to raise its own limits.",
     "Mount /sys/fs/cgroup read-only.")
RULE(MOUNT_UNMASKED, "mount.unmasked", WARNING, NULL,
     "These files expose or control the host's kernel.",
     "Keep the engine's default masked and read-only paths.")
RULE(DEVICE_BLOCK, "device.block", VIOLATION, "5.18",
     "Access to a disk bypasses the permissions of every file on it.",
     "Remove the device, and mount a volume instead.")
RULE(DESCRIPTOR_OUTSIDE, "descriptor.outside", VIOLATION, NULL,
     "A path relative to the open directory can reach files outside the container's root.",
     "Close the descriptor before the container starts, and update the runtime.")
RULE(DESCRIPTOR_HOST_FILE, "descriptor.host-file", WARNING, NULL,
     "The container can use a host file that no mount gives it, and may reopen it for writing.",
     "Close the descriptor before the container starts, or pass a pipe instead.")
RULE(PORT_PUBLISHED, "port.published", INFO, "5.9",
     "Whoever can reach that address of the host can reach the container.",
     "Publish only the ports that are needed.")
RULE(PORT_PRIVILEGED, "port.privileged", INFO, "5.8",
     "Clients trust a port below 1024 to belong to the host's administrator.",
     "Publish the port as 1024 or higher, unless clients need this one.")
RULE(PORT_ANY_ADDRESS, "port.any-address", INFO, "5.14",
     "The port is open on every network that the host is connected to.",
     "Name an address, as in --publish 127.0.0.1:8080:80.")
RULE(NAMESPACE_NETWORK, "namespace.network", WARNING, "5.10",
     "The container can reach the host's loopback services and abstract sockets.",
     "Remove --network host.")
RULE(NAMESPACE_IPC, "namespace.ipc", WARNING, "5.17",
     "The container can reach the host's shared memory and message queues.",
     "Remove --ipc host.")
RULE(NAMESPACE_UTS, "namespace.uts", WARNING, "5.21",
     "With SYS_ADMIN, the container can change the host's name.",
     "Remove --uts host.")
RULE(LIMIT_MEMORY, "limit.memory", WARNING, "5.11",
     "The container can use up the host's memory.",
     "Set --memory.")
RULE(LIMIT_CPU, "limit.cpu", WARNING, "5.12",
     "The container can keep every CPU busy.",
     "Set --cpus.")
RULE(LIMIT_PIDS, "limit.pids", WARNING, "5.29",
     "The container can use up the host's PIDs.",
     "Set --pids-limit.")
GRANTED(USER, "user", "the user and groups")
GRANTED(CAPABILITIES, "capabilities", "the limit on capabilities")
GRANTED(NEW_PRIVILEGES, "new-privileges", "the ban on new privileges")
GRANTED(RLIMITS, "rlimits", "an rlimit")
GRANTED(OOM_SCORE, "oom-score", "the OOM score")
GRANTED(LSM, "lsm", "the AppArmor profile or SELinux label")
GRANTED(SECCOMP, "seccomp", "the seccomp filter")
GRANTED(MOUNTS, "mounts", "a mount option")
GRANTED(PATHS, "paths", "a masked or read-only path")
GRANTED(NAMESPACES, "namespaces", "a namespace or id mapping")
GRANTED(CGROUP, "cgroup", "the cgroup")
GRANTED(LIMITS, "limits", "a limit")
GRANTED(DEVICES, "devices", "the device rules")
RULE(GRANTED_EDITED, "granted.edited", INFO, NULL,
     "The configuration that the container was created from is no longer known.",
     "Leave the bundle unchanged while its container runs.")
RULE(PROCESS_SHELL, "process.shell", WARNING, NULL,
     "Someone may be typing commands in the container.",
     INVESTIGATE)
RULE(PROCESS_SCRIPT, "process.script", INFO, NULL,
     "A script needs a shell, which an intruder can use too.",
     "End the entrypoint script with exec.")
RULE(PROCESS_NETCAT, "process.netcat", WARNING, NULL,
     "netcat can give an intruder a remote shell.",
     INVESTIGATE)
RULE(PROCESS_SOCAT, "process.socat", WARNING, NULL,
     "socat can give an intruder a remote shell.",
     INVESTIGATE)
RULE(PROCESS_SSHD, "process.sshd", WARNING, "5.7",
     "An SSH server allows logins that the engine does not log.",
     "Remove the server, and use the engine's exec.")
RULE(PROCESS_BREAKOUT, "process.breakout", WARNING, NULL,
     "The program enters other namespaces or roots, or controls a container engine.",
     INVESTIGATE)
RULE(PROCESS_LISTED, "process.listed", WARNING, NULL,
     "The policy lists this program.",
     INVESTIGATE)
RULE(PROCESS_PRESENT, "process.present", INFO, NULL,
     "An intruder could use these tools without installing anything.",
     "Build the image from a smaller base.")
RULE(PROCESS_HOST, "process.host", INFO, NULL,
     "An intruder who reaches the host can use these tools to enter other containers.",
     "No fix is needed: these tools are normal on a host.")
RULE(IMAGE_VULNERABLE, "image.vulnerable", VIOLATION, NULL,
     "A package has a published vulnerability.",
     "Rebuild the image with a fixed version of the package.")
RULE(IMAGE_UNRATED, "image.unrated", WARNING, NULL,
     "A vulnerability that has no rating yet may still be serious.",
     "Read the advisory, then upgrade the package or allow the finding.")
RULE(IMAGE_SCANNED, "image.scanned", INFO, NULL,
     "This finding records that the scan ran.",
     "Lower --threshold to list more vulnerabilities.")
RULE(PID_HOST_NAMESPACE, "pid.host-namespace", VIOLATION, "5.16",
     "The container can see the host's processes.",
     "Remove --pid host.")
RULE(PID_OUTSIDE, "pid.outside", VIOLATION, NULL,
     "A process of the container is outside the container's PID namespace.",
     INVESTIGATE)
RULE(PID_INTRUDER, "pid.intruder", VIOLATION, NULL,
     "A process is in the container's PID namespace, but the container's limits do not "
     "apply to it.",
     INVESTIGATE)
RULE(PID_NESTED, "pid.nested", WARNING, NULL,
     "The container creates PID namespaces of its own.",
     "Allow this rule in the policy if the program has its own sandbox.")
RULE(NS_MISMATCH, "ns.mismatch", VIOLATION, NULL,
     "A process of the container shares a namespace with the host or another outsider.",
     INVESTIGATE)
RULE(ROOT_OUTSIDE, "root.outside", VIOLATION, NULL,
     "A process can reach files outside the container.",
     INVESTIGATE)
RULE(SANDBOX_HOST_ROOT, "sandbox.host-root", WARNING, NULL,
     "A program that breaks out of the guest can reach the host's files.",
     "Use a runtime or hypervisor that changes its root, such as Firecracker with its jailer.")
RULE(SANDBOX_CAPABILITIES, "sandbox.capabilities", WARNING, NULL,
     "A program that breaks out of the guest is root on the host.",
     "Run the hypervisor without root. For Kata, set rootless = true.")
RULE(SANDBOX_SECCOMP_OFF, "sandbox.seccomp-off", WARNING, NULL,
     "A program that breaks out of the guest can make any system call on the host.",
     "Turn on the hypervisor's seccomp filter. For Kata with QEMU, set seccompsandbox.")
RULE(SANDBOX_NAMESPACE, "sandbox.namespace", WARNING, NULL,
     "A program that breaks out of the guest can reach the host's processes or services.",
     "Give the container namespaces of its own, if the runtime applies them to its sandbox.")
UNKNOWN(PERMISSION, "permission", "Run as root.")
UNKNOWN(HIDEPID, "hidepid", "Run as root.")
UNKNOWN(CGROUP, "cgroup", "Give the container a cgroup of its own.")
UNKNOWN(SANDBOX, "sandbox", "Run the check inside the sandbox.")
UNKNOWN(STATE, "state", "Give the runtime's state directory with --root.")
UNKNOWN(STOPPED, "stopped", "Check the container while it is running.")
UNKNOWN(SCAN, "scan", "Install Grype, and run `grype db update`.")
UNKNOWN(AUDIT, "audit", "Run as root, and fix the cause that the message names.")
/* clang-format on */

#undef CAPABILITY
#undef GRANTED
#undef UNKNOWN
#undef INVESTIGATE
#undef RULE
