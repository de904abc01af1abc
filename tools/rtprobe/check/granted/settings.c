/*
 * The table of the settings of config.json that are compared, in the order of the OCI runtime
 * specification. The names are public: they appear in JSON, policies and files of known
 * differences. The examples are JSON with single quotes, which stand for double ones.
 */
#include <linux/capability.h>

#include "check/granted/compare.h"

#define WITH(NAME) (UINT64_C(1) << CAP_##NAME)
#define STATUS(field) "awk '/^" field ":/ {$1 = \"\"; print}' /proc/$$/status"
#define MOUNTINFO(path, fields) "awk '$5 ~ \"^" path "\" {print " fields "}' /proc/$$/mountinfo"

/* clang-format off */
#define AS_USER "process.user.uid=1000", "process.user.gid=1001"
#define THREE_CAPABILITIES "['CAP_CHOWN', 'CAP_KILL', 'CAP_MKNOD']"
/* A non-root user keeps only the ambient set across execve(), so that needs the other two. */
#define USER_CAPABILITIES \
    "process.user.uid=1000", \
    "process.capabilities={'bounding': " THREE_CAPABILITIES ", 'permitted': " THREE_CAPABILITIES \
    ", 'effective': [], 'inheritable': ['CAP_CHOWN', 'CAP_KILL'], 'ambient': ['CAP_KILL']}"
/* Engines leave an empty set out of config.json, so each set is compared if the object is there. */
#define CAPABILITIES(set) \
    "process.capabilities." set, compare_capabilities, FOR_INIT_AND_EXEC, "process.capabilities", \
    .key = (set), .rule = RULE_GRANTED_CAPABILITIES

#define BIND(name, more) \
    "{'destination': '/mnt/" name "', 'type': 'bind', 'source': '@DIR@/volume', " more "}"
#define TMPFS(name, options) \
    "{'destination': '/mnt/" name "', 'type': 'tmpfs', 'source': 'tmpfs', 'options': [" options "]}"
/* The kernel ignores the options of a bind mount, so a runtime must handle each kind apart. */
#define MOUNT_OPTION(option) \
    "mounts.options." option, compare_mount_option, .path = "mounts", .key = (option), \
    .changed_with = WITH(SYS_ADMIN), \
    .example = {"mounts+=[" BIND(option "-bind", "'options': ['bind', '" option "']") ", " \
                TMPFS(option "-tmpfs", "'" option "'") "]"}, \
    .show = MOUNTINFO("/mnt/", "$6 \",\" $7"), .shows = "([^ ]*" option "[^ ]* ?){2}"

#define NAMESPACE(type, file) \
    "linux.namespaces." type, compare_namespace, FOR_INIT_AND_EXEC, "linux.namespaces", type, \
    .rule = RULE_GRANTED_NAMESPACES, .prepare = "readlink /proc/self/ns/" file " >rootfs/outside", \
    .show = "cat /outside; readlink /proc/$$/ns/" file " | grep -vFf /outside || echo again", \
    .shows = "[^ ]+ " file ":.*"
#define PLAIN_NAMESPACE(type, file) \
    NAMESPACE(type, file), .needs = NEEDS_HOST_KERNEL, \
    .example = {"linux.namespaces+=[{'type': '" type "'}]"}
/* Root stays the host's root, since no other user may enter rtprobe's work directory. */
#define USER_NAMESPACE \
    .batch = BATCH_USER_NAMESPACE, .needs = NEEDS_ROOT | NEEDS_HOST_KERNEL, \
    .example = {"linux.namespaces+=[{'type': 'user'}]", \
                "linux.uidMappings=[{'containerID': 0, 'hostID': 0, 'size': 1000}]", \
                "linux.gidMappings=[{'containerID': 0, 'hostID': 500000, 'size': 1024}]"}
#define TIME_NAMESPACE \
    .batch = BATCH_ALONE, .needs = NEEDS_HOST_KERNEL, \
    .example = {"linux.namespaces+=[{'type': 'time'}]", \
                "linux.timeOffsets={'monotonic': {'secs': 3600, 'nanosecs': 5}, " \
                                   "'boottime': {'secs': 86400, 'nanosecs': 7}}"}

#define RESOURCE(name, compare, value, ...) \
    "linux.resources." name, compare, .batch = BATCH_LIMITS, \
    .example = {"linux.resources." name "=" value, __VA_ARGS__}
#define UPDATE(name, value, ...) .update = {"linux.resources." name "=" value, __VA_ARGS__}
#define THROTTLE(name, v1, v2, rate) \
    RESOURCE("blockIO.throttle" name "Device", compare_throttles, \
             "[{'major': @MAJOR@, 'minor': @MINOR@, 'rate': " rate "}]"), \
    .file = {"blkio", "blkio.throttle." v1 "_device", "io.max", .v2_label = v2 "="}, \
    .rule = RULE_GRANTED_LIMITS, .needs = NEEDS_DISK, .shows = ".*[ =]" rate "( .*)?"

const struct oci_setting oci_settings[] = {
    {"root.readonly", compare_read_only_root,
     .rule = RULE_GRANTED_MOUNTS, .changed_with = WITH(SYS_ADMIN), .batch = BATCH_USER,
     .example = {"root.readonly=true"}, .engine_flags = "--read-only",
     .show = MOUNTINFO("/$", "$6"), .shows = "ro(,.*)?"},

    {"mounts", compare_mounts,
     .example = {"mounts+=[" BIND("bind", "'options': ['bind']") ", " TMPFS("tmpfs", "") "]"},
     .engine_flags = "--volume $PWD/volume:/mnt/bind --tmpfs /mnt/tmpfs",
     .show = MOUNTINFO("/mnt/", "$5") " | sort", .shows = "/mnt/bind /mnt/tmpfs"},
    {MOUNT_OPTION("ro"), .rule = RULE_GRANTED_MOUNTS,
     .engine_flags = "--volume $PWD/volume:/mnt/ro-bind:ro --tmpfs /mnt/ro-tmpfs:ro"},
    /* Without a cgroup namespace, as under Docker on v1, a runtime binds each hierarchy itself. */
    {"mounts.options.ro.cgroup", compare_mount_option, .path = "mounts", .key = "ro",
     .batch = BATCH_ALONE, .needs = NEEDS_ROOT | NEEDS_CGROUP | NEEDS_HOST_KERNEL,
     .example = {"mounts+=[{'destination': '/mnt/cgroup', 'type': 'cgroup', 'source': 'cgroup', "
                 "'options': ['ro']}]",
                 "linux.namespaces=[{'type': 'mount'}, {'type': 'pid'}, {'type': 'uts'}]"},
     .show = "awk '/ - cgroup/ {print $6}' /proc/$$/mountinfo", .shows = "(ro[^ ]* ?)+"},
    {MOUNT_OPTION("nosuid"), .rule = RULE_GRANTED_MOUNTS},
    {MOUNT_OPTION("nodev"), .rule = RULE_GRANTED_MOUNTS},
    {MOUNT_OPTION("noexec"), .rule = RULE_GRANTED_MOUNTS},
    {MOUNT_OPTION("nosymfollow"), .rule = RULE_GRANTED_MOUNTS, .batch = BATCH_ALONE},
    {MOUNT_OPTION("noatime")},
    {MOUNT_OPTION("unbindable"), .batch = BATCH_RECENT},
    {"mounts.options.size", compare_mount_size, .path = "mounts",
     .example = {"mounts+=[" TMPFS("size", "'size=1024k'") "]"},
     .engine_flags = "--tmpfs /mnt/size:size=1024k",
     .show = MOUNTINFO("/mnt/", "$NF"), .shows = ".*size=(1024k|1048576).*"},
    {"mounts.options.rro", compare_recursive_options, .path = "mounts",
     .rule = RULE_GRANTED_MOUNTS, .changed_with = WITH(SYS_ADMIN), .batch = BATCH_ALONE,
     .needs = NEEDS_ROOT | NEEDS_BARE_RUNTIME,
     .example = {"mounts+=[{'destination': '/mnt/rro', 'type': 'bind', 'source': '@DIR@/tree', "
                 "'options': ['rbind', 'rro']}]"},
     .prepare = "mkdir -p tree/below && mount -t tmpfs below tree/below",
     .show = MOUNTINFO("/mnt/", "$6"), .shows = "(ro[^ ]* ?)+"},
    {"mounts.uidMappings", compare_mount_mappings, .path = "mounts", .batch = BATCH_ALONE,
     .needs = NEEDS_ROOT,
     .example = {"mounts+=[" BIND("mapped", "'options': ['bind', 'idmap'], "
                 "'uidMappings': [{'containerID': 0, 'hostID': 700, 'size': 1}], "
                 "'gidMappings': [{'containerID': 0, 'hostID': 701, 'size': 1}]") "]"},
     .show = "stat -c %u /mnt/mapped", .shows = "700"},

    {"process.terminal", compare_reported, .key = "terminal", .batch = BATCH_ALONE,
     .needs = NEEDS_BARE_RUNTIME, .example = {"process.terminal=true"},
     .show = "test -t 0 && echo terminal", .shows = "terminal"},
    {"process.consoleSize", compare_reported, .key = "consoleSize", .batch = BATCH_ALONE,
     .needs = NEEDS_BARE_RUNTIME,
     .example = {"process.terminal=true", "process.consoleSize={'height': 31, 'width': 97}"},
     .show = "stty size", .shows = "31 97"},
    {"process.cwd", compare_reported, FOR_INIT_AND_EXEC, .key = "cwd",
     .example = {"process.cwd='/tmp'"}, .engine_flags = "--workdir /tmp",
     .show = "pwd", .shows = "/tmp"},
    {"process.env", compare_environment, FOR_INIT_AND_EXEC,
     .example = {"process.env+=['ASKED=a b=c', 'EMPTY=']"},
     .engine_flags = "--env 'ASKED=a b=c' --env EMPTY=",
     .show = "echo \"$ASKED,${EMPTY-unset}\"", .shows = "a b=c,"},
    {"process.args", compare_arguments,
     .example = {"process.args+=['two words', '']"},
     .show = "printf '<%s>' \"$@\"", .shows = "<two words><>"},
    /* NOFILE has equal limits: in runc 1.1, Go raises the soft one in a race with runc itself. */
    {"process.rlimits", compare_rlimits, FOR_INIT_AND_EXEC,
     .rule = RULE_GRANTED_RLIMITS, .changed_with = WITH(SYS_RESOURCE),
     .example = {"process.rlimits=[{'type': 'RLIMIT_NOFILE', 'soft': 900, 'hard': 900}, "
                 "{'type': 'RLIMIT_NPROC', 'soft': 700, 'hard': 800}]"},
     .engine_flags = "--ulimit nofile=900:900 --ulimit nproc=700:800",
     .show = "ulimit -Sn; ulimit -Hn; ulimit -Su; ulimit -Hu", .shows = "900 900 700 800"},
    /* No host has this profile, so the only honest answer is to refuse. */
    {"process.apparmorProfile", compare_apparmor, FOR_INIT_AND_EXEC,
     .rule = RULE_GRANTED_LSM, .batch = BATCH_ALONE,
     .example = {"process.apparmorProfile='no-such-profile'"},
     .show = "cat /proc/$$/attr/apparmor/current", .shows = "no-such-profile .*"},
    {CAPABILITIES("bounding"),
     .example = {"process.capabilities={'bounding': " THREE_CAPABILITIES ", 'permitted': "
                 THREE_CAPABILITIES ", 'effective': " THREE_CAPABILITIES "}"},
     .engine_flags = "--cap-drop ALL --cap-add CHOWN --cap-add KILL --cap-add MKNOD",
     .show = STATUS("CapBnd"), .shows = "0*8000021"},
    /* Without noNewPrivileges, execve() gives root the whole bounding set. */
    {CAPABILITIES("permitted"), .batch = BATCH_RECENT,
     .example = {"process.noNewPrivileges=true",
                 "process.capabilities={'bounding': " THREE_CAPABILITIES ", "
                 "'permitted': ['CAP_KILL'], 'effective': []}"},
     .show = STATUS("CapPrm"), .shows = "0*20"},
    {CAPABILITIES("inheritable"), .batch = BATCH_USER, .needs = NEEDS_ROOT,
     .example = {USER_CAPABILITIES}, .show = STATUS("CapInh"), .shows = "0*21"},
    {CAPABILITIES("ambient"), .batch = BATCH_USER, .needs = NEEDS_ROOT,
     .example = {USER_CAPABILITIES}, .show = STATUS("CapAmb"), .shows = "0*20"},
    {"process.noNewPrivileges", compare_no_new_privileges, FOR_INIT_AND_EXEC,
     .rule = RULE_GRANTED_NEW_PRIVILEGES,
     .example = {"process.noNewPrivileges=true"}, .engine_flags = "--security-opt no-new-privileges",
     .show = "setpriv --dump | grep no_new_privs", .shows = "no_new_privs: 1"},
    {"process.oomScoreAdj", compare_oom_score, FOR_INIT_AND_EXEC,
     .rule = RULE_GRANTED_OOM_SCORE, .changed_with = WITH(SYS_RESOURCE),
     .example = {"process.oomScoreAdj=321"}, .engine_flags = "--oom-score-adj 321",
     .show = "cat /proc/$$/oom_score_adj", .shows = "321"},
    {"process.scheduler", compare_reported, FOR_INIT_AND_EXEC, .key = "scheduler",
     .batch = BATCH_RECENT, .example = {"process.scheduler={'policy': 'SCHED_BATCH', 'nice': 19}"},
     .show = "awk '{print \"policy\", $41, \"nice\", $19}' /proc/$$/stat",
     .shows = "policy 3 nice 19"},
    {"process.selinuxLabel", compare_selinux, FOR_INIT_AND_EXEC,
     .rule = RULE_GRANTED_LSM, .batch = BATCH_ALONE,
     .example = {"process.selinuxLabel='system_u:system_r:container_t:s0:c1,c2'"},
     .show = "cat /proc/$$/attr/current", .shows = ".*:container_t:s0:c1,c2"},
    {"process.ioPriority", compare_reported, FOR_INIT_AND_EXEC, .key = "ioPriority",
     .batch = BATCH_RECENT,
     .example = {"process.ioPriority={'class': 'IOPRIO_CLASS_BE', 'priority': 6}"},
     .show = "ionice -p $$", .shows = "best-effort: prio 6"},
    {"process.execCPUAffinity", compare_affinity, FOR_EXEC, .batch = BATCH_RECENT,
     .needs = NEEDS_TWO_CPUS | NEEDS_HOST_KERNEL,
     .example = {"process.execCPUAffinity={'final': '@CPU@'}"},
     .show = STATUS("Cpus_allowed_list"), .shows = "@CPU@"},
    {"process.user.uid", compare_id, FOR_INIT_AND_EXEC, .key = "uid_map",
     .rule = RULE_GRANTED_USER, .changed_with = WITH(SETUID), .batch = BATCH_USER,
     .needs = NEEDS_ROOT, .example = {AS_USER}, .engine_flags = "--user 1000:1001",
     .show = "id -u", .shows = "1000"},
    {"process.user.gid", compare_id, FOR_INIT_AND_EXEC, .key = "gid_map",
     .rule = RULE_GRANTED_USER, .changed_with = WITH(SETGID), .batch = BATCH_USER,
     .needs = NEEDS_ROOT, .example = {AS_USER}, .engine_flags = "--user 1000:1001",
     .show = "id -g", .shows = "1001"},
    /* Not 077: many hosts give root that umask, and a container could merely inherit it. */
    {"process.user.umask", compare_umask, FOR_INIT_AND_EXEC,
     .example = {"process.user.umask=55"}, .show = "umask", .shows = "0067"},
    {"process.user.additionalGids", compare_groups, FOR_INIT_AND_EXEC, "process.user",
     .rule = RULE_GRANTED_USER, .changed_with = WITH(SETGID), .batch = BATCH_USER,
     .needs = NEEDS_ROOT, .example = {AS_USER, "process.user.additionalGids=[1002, 1003]"},
     .engine_flags = "--user 1000:1001 --group-add 1002 --group-add 1003",
     .show = "id -G", .shows = "(0|1001) 1002 1003"},

    {"hostname", compare_reported, .key = "hostname",
     .example = {"hostname='asked'"}, .engine_flags = "--hostname asked",
     .show = "hostname", .shows = "asked"},
    {"domainname", compare_reported, .key = "domainname", .batch = BATCH_RECENT,
     .example = {"domainname='asked.test'"}, .engine_flags = "--domainname asked.test",
     .show = "cat /proc/sys/kernel/domainname", .shows = "asked.test"},

    {PLAIN_NAMESPACE("pid", "pid")},
    {PLAIN_NAMESPACE("network", "net")},
    {PLAIN_NAMESPACE("mount", "mnt")},
    {PLAIN_NAMESPACE("ipc", "ipc")},
    {PLAIN_NAMESPACE("uts", "uts")},
    {PLAIN_NAMESPACE("cgroup", "cgroup")},
    {NAMESPACE("user", "user"), USER_NAMESPACE},
    {NAMESPACE("time", "time"), TIME_NAMESPACE},
    {"linux.namespaces.path", compare_joined_namespaces, FOR_INIT_AND_EXEC, "linux.namespaces",
     .batch = BATCH_USER, .needs = NEEDS_ROOT | NEEDS_HOST_KERNEL | NEEDS_BARE_RUNTIME,
     .example = {"linux.namespaces+=[{'type': 'ipc', 'path': '@DIR@/ipc'}]"},
     .prepare = "touch ipc && unshare --ipc=ipc readlink /proc/self/ns/ipc >rootfs/joined",
     .show = "readlink /proc/$$/ns/ipc | cmp - /joined && echo joined", .shows = "joined"},
    {"linux.uidMappings", compare_mappings, .key = "uid_map", .rule = RULE_GRANTED_NAMESPACES,
     USER_NAMESPACE, .show = "cat /proc/$$/uid_map", .shows = "0 0 1000"},
    {"linux.gidMappings", compare_mappings, .key = "gid_map", .rule = RULE_GRANTED_NAMESPACES,
     USER_NAMESPACE, .show = "cat /proc/$$/gid_map", .shows = "0 500000 1024"},
    {"linux.timeOffsets", compare_time_offsets, TIME_NAMESPACE,
     .show = "cat /proc/$$/timens_offsets", .shows = "monotonic 3600 5 boottime 86400 7"},
    {"linux.devices", compare_device_nodes, .needs = NEEDS_ROOT,
     .example = {"linux.devices=[{'path': '/dev/asked', 'type': 'c', 'major': 1, 'minor': 5, "
                 "'fileMode': 416, 'uid': 1000, 'gid': 1001}]"},
     .show = "stat -c '%A %t:%T %u:%g' /dev/asked", .shows = "crw-r----- 1:5 1000:1001"},

    {"linux.cgroupsPath", compare_cgroup_path, FOR_INIT_AND_EXEC, .rule = RULE_GRANTED_CGROUP,
     .needs = NEEDS_CGROUP | NEEDS_BARE_RUNTIME | NEEDS_HOST_KERNEL,
     .show = "grep -E '^0::/.|[:,](memory|cpu|pids)[:,]' /proc/$$/cgroup",
     .shows = "([^ ]*reproduce[^ ]* ?)+(0::.*)?"},
    /* The kernel has no devices with these numbers. workloads/witness.c tries them. */
    {RESOURCE("devices", compare_device_rules,
              "[{'allow': false, 'access': 'rwm'}, "
              "{'allow': true, 'type': 'c', 'major': 1, 'minor': 98, 'access': 'rm'}]",
              "process.capabilities={'bounding': ['CAP_MKNOD'], 'permitted': ['CAP_MKNOD'], "
              "'effective': ['CAP_MKNOD']}"),
     .file = {"devices", "devices.list"}, .rule = RULE_GRANTED_DEVICES,
     .needs = NEEDS_ROOT | NEEDS_CGROUP | NEEDS_HOST_KERNEL,
     .show = "for n in 98 99; do mknod /dev/$n.$$ c 1 $n; for how in '<' '>'; do "
             "sh -c \"true $how/dev/$n.$$\" 2>&1 | grep -q 'No such device' && echo $n$how; "
             "done; done 2>/dev/null",
     .shows = "98<"},
    {RESOURCE("memory.limit", compare_ceiling, "268435456"), UPDATE("memory.limit", "201326592"),
     .file = {"memory", "memory.limit_in_bytes", "memory.max", .runc_key = "memory"},
     .rule = RULE_GRANTED_LIMITS, .engine_flags = "--memory 256m",
     .shows = "268435456", .shows_updated = "201326592"},
    {RESOURCE("memory.reservation", compare_number, "67108864"),
     .file = {"memory", "memory.soft_limit_in_bytes", "memory.low"},
     .engine_flags = "--memory-reservation 64m", .shows = "67108864"},
    {RESOURCE("memory.swap", compare_swap, "402653184", "linux.resources.memory.limit=268435456"),
     UPDATE("memory.swap", "301989888", "linux.resources.memory.limit=201326592"),
     .file = {"memory", "memory.memsw.limit_in_bytes", "memory.swap.max",
              .runc_key = "memory_swap"},
     .rule = RULE_GRANTED_LIMITS, .engine_flags = "--memory 256m --memory-swap 384m",
     .shows = "402653184|134217728", .shows_updated = "301989888|100663296"},
    {RESOURCE("memory.kernelTCP", compare_number, "33554432"),
     .file = {"memory", "memory.kmem.tcp.limit_in_bytes"}, .shows = "33554432"},
    {RESOURCE("memory.swappiness", compare_number, "17"),
     .file = {"memory", "memory.swappiness"}, .shows = "17"},
    {RESOURCE("memory.disableOOMKiller", compare_number, "true"),
     .file = {"memory", "memory.oom_control", .v1_label = "oom_kill_disable"},
     .shows = "oom_kill_disable 1 .*"},
    {RESOURCE("cpu.shares", compare_shares, "512"), .file = {"cpu", "cpu.shares", "cpu.weight"},
     .engine_flags = "--cpu-shares 512", .shows = "512|20|59"},
    {RESOURCE("cpu.quota", compare_ceiling, "95000"), UPDATE("cpu.quota", "76000"),
     .file = {"cpu", "cpu.cfs_quota_us", "cpu.max", .runc_key = "cpu_quota"},
     .rule = RULE_GRANTED_LIMITS, .engine_flags = "--cpu-quota 95000",
     .shows = "95000( .*)?", .shows_updated = "76000( .*)?"},
    {RESOURCE("cpu.burst", compare_number, "20000", "linux.resources.cpu.quota=95000"),
     .file = {"cpu", "cpu.cfs_burst_us", "cpu.max.burst"}, .shows = "20000"},
    {RESOURCE("cpu.period", compare_number, "95000", "linux.resources.cpu.quota=95000"),
     UPDATE("cpu.period", "80000", "linux.resources.cpu.quota=76000"),
     .file = {"cpu", "cpu.cfs_period_us", "cpu.max", .v2_label = " "},
     .engine_flags = "--cpu-period 95000 --cpu-quota 95000",
     .shows = "(.* )?95000", .shows_updated = "(.* )?80000"},
    {RESOURCE("cpu.realtimePeriod", compare_number, "500000"),
     .file = {"cpu", "cpu.rt_period_us"}, .shows = "500000"},
    {RESOURCE("cpu.cpus", compare_cpuset, "'@CPU@'"),
     .file = {"cpuset", "cpuset.cpus", "cpuset.cpus", .runc_key = "cpuset_cpus"},
     .rule = RULE_GRANTED_LIMITS, .needs = NEEDS_TWO_CPUS, .shows = "@CPU@"},
    {RESOURCE("cpu.mems", compare_cpuset, "'0'"),
     .file = {"cpuset", "cpuset.mems", "cpuset.mems", .runc_key = "cpuset_mems"},
     .rule = RULE_GRANTED_LIMITS, .needs = NEEDS_TWO_NODES, .engine_flags = "--cpuset-mems 0",
     .shows = "0"},
    /* The kernel takes no shares for an idle cgroup. */
    {"linux.resources.cpu.idle", compare_number, .batch = BATCH_ALONE,
     .example = {"linux.resources.cpu.idle=1"}, .file = {"cpu", "cpu.idle", "cpu.idle"},
     .shows = "1"},
    {RESOURCE("blockIO.weight", compare_number, "300"),
     .file = {"blkio", "blkio.bfq.weight", "io.bfq.weight", .v2_label = "default"},
     .shows = "(default )?300"},
    {THROTTLE("ReadBps", "read_bps", "rbps", "1000000000")},
    {THROTTLE("WriteBps", "write_bps", "wbps", "900000000")},
    {THROTTLE("ReadIOPS", "read_iops", "riops", "80000")},
    {THROTTLE("WriteIOPS", "write_iops", "wiops", "70000")},
    {RESOURCE("hugepageLimits", compare_huge_pages, "[{'pageSize': '2MB', 'limit': 4194304}]"),
     .file = {"hugetlb", "hugetlb.2MB.limit_in_bytes", "hugetlb.2MB.max"},
     .rule = RULE_GRANTED_LIMITS, .shows = "4194304"},
    {RESOURCE("network.classID", compare_number, "1048577"),
     .file = {"net_cls", "net_cls.classid"}, .shows = "1048577"},
    {RESOURCE("pids.limit", compare_ceiling, "900"), UPDATE("pids.limit", "800"),
     .file = {"pids", "pids.max", "pids.max", .runc_key = "pids_limit"},
     .rule = RULE_GRANTED_LIMITS, .engine_flags = "--pids-limit 900",
     .shows = "900", .shows_updated = "800"},
    {RESOURCE("unified", compare_unified, "{'memory.high': '184549376'}"),
     .file = {"memory", .v2 = "memory.high"}, .rule = RULE_GRANTED_LIMITS, .shows = "184549376"},

    {"linux.memoryPolicy", compare_reported, FOR_INIT_AND_EXEC, .key = "memoryPolicy",
     .batch = BATCH_RECENT, .needs = NEEDS_NUMA | NEEDS_HOST_KERNEL,
     .example = {"linux.memoryPolicy={'mode': 'MPOL_INTERLEAVE', 'nodes': '0'}"},
     .show = "awk 'NR == 1 {print $2}' /proc/$$/numa_maps", .shows = "interleave:0"},
    {"linux.sysctl", compare_sysctls,
     .example = {"linux.sysctl={'kernel.msgmni': '1234'}"},
     .engine_flags = "--sysctl kernel.msgmni=1234",
     .show = "cat /proc/sys/kernel/msgmni", .shows = "1234"},
    /* The witness tries mkdirat(). 28 is ENOSPC. */
    {"linux.seccomp", compare_seccomp, FOR_INIT_AND_EXEC, .rule = RULE_GRANTED_SECCOMP,
     .example = {"linux.seccomp={'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': ["
                 "{'names': ['mkdir', 'mkdirat'], 'action': 'SCMP_ACT_ERRNO', 'errnoRet': 28}, "
                 "{'names': ['swapon'], 'action': 'SCMP_ACT_KILL_PROCESS'}, "
                 "{'names': ['personality'], 'action': 'SCMP_ACT_ERRNO', 'errnoRet': 1, "
                 "'args': [{'index': 0, 'op': 'SCMP_CMP_EQ', 'value': 8}]}]}"},
     .show = "mkdir /dev/made; linux32 true", .shows = ".*No space left.* linux32: .*"},
    /* Most engines take no profile of ours, and apply their own. */
    {"linux.seccomp.engine", compare_filter_with_inits, FOR_INIT_AND_EXEC, "linux.seccomp",
     .batch = BATCH_ALONE, .needs = NEEDS_ROOT | NEEDS_ENGINE | NEEDS_HOST_KERNEL,
     .engine_flags = "", .show = "grep -h ^Seccomp /proc/1/status /proc/$$/status",
     .shows = "(Seccomp: 2.*) \\1"},
    {"linux.rootfsPropagation", compare_root_propagation,
     .rule = RULE_GRANTED_MOUNTS, .changed_with = WITH(SYS_ADMIN), .batch = BATCH_ALONE,
     .example = {"linux.rootfsPropagation='unbindable'"},
     .show = MOUNTINFO("/$", "$7"), .shows = "unbindable"},
    {"linux.maskedPaths", compare_masked_paths,
     .rule = RULE_GRANTED_PATHS, .changed_with = WITH(SYS_ADMIN),
     .example = {"linux.maskedPaths+=['/proc/version', '/proc/sys/vm']"},
     .show = "cat /proc/version; ls /proc/sys/vm; echo end", .shows = "end"},
    {"linux.readonlyPaths", compare_read_only_paths,
     .rule = RULE_GRANTED_PATHS, .changed_with = WITH(SYS_ADMIN),
     .example = {"linux.readonlyPaths+=['/etc']"},
     .show = "touch /etc/made", .shows = ".*Read-only file system"},
    {"linux.mountLabel", compare_mount_label, .batch = BATCH_ALONE, .needs = NEEDS_SELINUX,
     .example = {"linux.mountLabel='system_u:object_r:container_file_t:s0:c1,c2'"},
     .show = MOUNTINFO("/dev$", "$NF"), .shows = ".*container_file_t:s0:c1,c2.*"},
    {"linux.personality", compare_reported, FOR_INIT_AND_EXEC, .key = "personality",
     .batch = BATCH_RECENT, .example = {"linux.personality={'domain': 'LINUX32'}"},
     .show = "uname -m", .shows = "i686|armv8l"},
    {0},
};
/* clang-format on */
