/* The categories among which explain divides a phase's time. docs/explain.md defines them. */
#pragma once

/* ROW(CONSTANT, name, letter in a text waterfall, colour in a chart, summary) */
#define CATEGORIES(ROW)                                                                            \
    ROW(EXEC, "exec", 'E', 0xe69f00, "exec and start-up")                                          \
    ROW(COMPUTE, "compute", 'U', 0x0072b2, "computing in user space")                              \
    ROW(NAMESPACE, "namespace", 'N', 0x882255, "namespaces")                                       \
    ROW(MOUNT, "mount", 'M', 0x009e73, "mounts")                                                   \
    ROW(CGROUP, "cgroup", 'C', 0xd55e00, "cgroups")                                                \
    ROW(SECCOMP, "seccomp", 'S', 0x7a5cd6, "loading seccomp filters")                              \
    ROW(FILE, "file", 'F', 0x56b4e9, "files")                                                      \
    ROW(MEMORY, "memory", 'm', 0xcc79a7, "page faults and mappings")                               \
    ROW(PROCESS, "process", 'P', 0x999933, "fork, exit, signals and pipes")                        \
    ROW(SYSCALL, "syscall", 'o', 0x8c613c, "other system calls")                                   \
    ROW(SLEEP, "sleep", 'z', 0xe5d335, "fixed sleeps")                                             \
    ROW(CPU_WAIT, "cpu_wait", 'w', 0xb0b0b0, "waiting for a CPU")                                  \
    ROW(THROTTLED, "throttled", 'T', 0xb2182b, "held back by a CPU quota")                         \
    ROW(OTHER_WORK, "other_work", 'x', 0xdcdcdc, "lost to unrelated processes")                    \
    ROW(UNEXPLAINED, "unexplained", '?', 0x666666, "unexplained")

#define CATEGORY_CONSTANT(constant, name, letter, colour, summary) CATEGORY_##constant,
enum category {
    CATEGORIES(CATEGORY_CONSTANT) CATEGORY_COUNT,
};

struct category_info {
    const char *name;
    char letter;
    unsigned colour;
    const char *summary;
};

extern const struct category_info categories[CATEGORY_COUNT];

/* Returns CATEGORY_UNEXPLAINED if `name` is NULL or unknown. */
enum category category_find(const char *name);
