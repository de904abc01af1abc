/* Restricts the container's devices, with a list on cgroup v1 and a BPF program on v2. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rtmini.h"

#define ANY (-1)
#define ALL_ACCESS (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE | BPF_DEVCG_ACC_MKNOD)

struct rule {
    bool allow;
    char type; /* 'c', 'b', or 'a' for both */
    int64_t major, minor;
    const char *access;
};

/*
 * Appended to the configured rules. mknod is always allowed, since opening the node is checked
 * separately.
 */
static const struct rule default_rules[] = {
    {true, 'c', ANY, ANY, "m"},   {true, 'b', ANY, ANY, "m"}, {true, 'c', 1, 3, "rwm"}, /* null */
    {true, 'c', 1, 5, "rwm"},                                                           /* zero */
    {true, 'c', 1, 7, "rwm"},                                                           /* full */
    {true, 'c', 1, 8, "rwm"},                                                           /* random */
    {true, 'c', 1, 9, "rwm"},     /* urandom */
    {true, 'c', 5, 0, "rwm"},     /* tty */
    {true, 'c', 5, 1, "rwm"},     /* console */
    {true, 'c', 5, 2, "rwm"},     /* ptmx */
    {true, 'c', 136, ANY, "rwm"}, /* pts */
};

static int read_rule(json_object *entry, struct rule *rule, struct error *err)
{
    static const struct word types[] = {{"a", 'a'}, {"b", 'b'}, {"c", 'c'}, {0}};
    unsigned type = 'a';

    if (get(entry, "type") &&
        word_find(types, get_text(entry, "type"), "device type", &type, err) < 0)
        return error_code(err);
    *rule = (struct rule){
        .allow = get_flag(entry, "allow"),
        .type = (char)type,
        .major = get(entry, "major") ? get_number(entry, "major") : ANY,
        .minor = get(entry, "minor") ? get_number(entry, "minor") : ANY,
        .access = get(entry, "access") ? get_text(entry, "access") : "rwm",
    };
    if (!*rule->access || rule->access[strspn(rule->access, "rwm")] || rule->major > INT32_MAX ||
        rule->minor > INT32_MAX)
        return error_set(err, EINVAL, "%s is not a valid device rule", document_text(entry));
    /* cgroup v1 ignores the numbers and access of a type "a" rule, and applies it to everything. */
    if (type == 'a' && (rule->major != ANY || rule->minor != ANY || strlen(rule->access) < 3))
        return error_set(err, ENOTSUP,
                         "a device rule with a number or partial access needs a type");
    return 0;
}

static char *number_text(int64_t number)
{
    return number == ANY ? xstrdup("*") : xasprintf("%d", (int)number);
}

static int restrict_v1(const struct container *container, const struct rule *rules, size_t count,
                       struct error *err)
{
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        AUTO_FREE char *major = number_text(rule->major);
        AUTO_FREE char *minor = number_text(rule->minor);
        AUTO_FREE char *line = xasprintf("%c %s:%s %s", rule->type, major, minor, rule->access);

        if (cgroup_write(&container->layout, "devices", container->cgroup,
                         rule->allow ? "devices.allow" : "devices.deny", line, err) < 0)
            return error_code(err);
    }
    return 0;
}

struct program {
    struct bpf_insn *code;
    size_t count;
};

/* BPF's registers, as the program uses them. */
enum {
    VERDICT,
    REQUEST,
    TYPE,
    ACCESS,
    MAJOR,
    MINOR,
    SCRATCH
};

static void emit(struct program *program, uint8_t code, uint8_t to, uint8_t from, int16_t offset,
                 int32_t constant)
{
    *ARRAY_APPEND(program->code, program->count) =
        (struct bpf_insn){code, to, from, offset, constant};
}

/* Emits code that returns the rule's verdict on a match, and otherwise falls through. */
static void emit_rule(struct program *program, const struct rule *rule)
{
    size_t first = program->count;
    int access = (strchr(rule->access, 'r') ? BPF_DEVCG_ACC_READ : 0) |
                 (strchr(rule->access, 'w') ? BPF_DEVCG_ACC_WRITE : 0) |
                 (strchr(rule->access, 'm') ? BPF_DEVCG_ACC_MKNOD : 0);

    if (rule->type != 'a')
        emit(program, BPF_JMP | BPF_JNE, TYPE, 0, 0,
             rule->type == 'c' ? BPF_DEVCG_DEV_CHAR : BPF_DEVCG_DEV_BLOCK);
    if (rule->major != ANY)
        emit(program, BPF_JMP | BPF_JNE, MAJOR, 0, 0, (int32_t)rule->major);
    if (rule->minor != ANY)
        emit(program, BPF_JMP | BPF_JNE, MINOR, 0, 0, (int32_t)rule->minor);
    if (access != ALL_ACCESS) {
        /* An allow rule must cover every requested access. A deny rule matches on any of them. */
        emit(program, BPF_ALU | BPF_MOV | BPF_X, SCRATCH, ACCESS, 0, 0);
        emit(program, BPF_ALU | BPF_AND, SCRATCH, 0, 0, rule->allow ? ~access : access);
        emit(program, BPF_JMP | (rule->allow ? BPF_JNE : BPF_JEQ), SCRATCH, 0, 0, 0);
    }
    emit(program, BPF_ALU | BPF_MOV, VERDICT, 0, 0, rule->allow);
    for (size_t i = first; i < program->count; i++)
        if (BPF_CLASS(program->code[i].code) == BPF_JMP)
            program->code[i].off = (int16_t)(program->count - i);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/*
 * The last matching rule decides, so the rules are emitted in reverse. A type "a" rule always
 * matches and must end the program, because the BPF verifier rejects unreachable code.
 */
static void emit_program(struct program *program, const struct rule *rules, size_t count)
{
    static const struct rule deny_all = {false, 'a', ANY, ANY, "rwm"};
    const uint8_t load = BPF_LDX | BPF_MEM;

    emit(program, load, TYPE, REQUEST, offsetof(struct bpf_cgroup_dev_ctx, access_type), 0);
    emit(program, load, MAJOR, REQUEST, offsetof(struct bpf_cgroup_dev_ctx, major), 0);
    emit(program, load, MINOR, REQUEST, offsetof(struct bpf_cgroup_dev_ctx, minor), 0);
    emit(program, BPF_ALU | BPF_MOV | BPF_X, ACCESS, TYPE, 0, 0);
    emit(program, BPF_ALU | BPF_RSH, ACCESS, 0, 0, 16);
    emit(program, BPF_ALU | BPF_AND, TYPE, 0, 0, 0xffff);
    for (; count && rules[count - 1].type != 'a'; count--)
        emit_rule(program, &rules[count - 1]);
    emit_rule(program, count ? &rules[count - 1] : &deny_all);
}

static int restrict_v2(const struct container *container, const struct rule *rules, size_t count,
                       struct error *err)
{
    AUTO_FREE char *dir = cgroup_file_path(&container->layout, "", container->cgroup, "");
    struct program program = {0};
    union bpf_attr call;

    emit_program(&program, rules, count);
    AUTO_FREE struct bpf_insn *code = program.code;
    memset(&call, 0, sizeof(call));
    call.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    call.insns = (uintptr_t)code;
    call.insn_cnt = (uint32_t)program.count;
    call.license = (uintptr_t) "MIT";
    AUTO_CLOSE int program_fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &call, sizeof(call));
    if (program_fd < 0)
        return error_errno(err, "cannot load the device filter");

    AUTO_CLOSE int dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    memset(&call, 0, sizeof(call));
    call.target_fd = (uint32_t)dir_fd;
    call.attach_bpf_fd = (uint32_t)program_fd;
    call.attach_type = BPF_CGROUP_DEVICE;
    call.attach_flags = BPF_F_ALLOW_MULTI;
    if (dir_fd < 0 || syscall(SYS_bpf, BPF_PROG_ATTACH, &call, sizeof(call)) < 0)
        return error_errno(err, "cannot attach the device filter to %s", dir);
    return 0;
}

int devices_restrict(const struct container *container, json_object *entries, struct error *err)
{
    size_t configured = json_length(entries), count = configured + ARRAY_SIZE(default_rules);
    AUTO_FREE struct rule *rules = xcalloc(count, sizeof(*rules));

    for (size_t i = 0; i < configured; i++)
        if (read_rule(item_at(entries, i), &rules[i], err) < 0)
            return error_code(err);
    memcpy(rules + configured, default_rules, sizeof(default_rules));
    /*
     * Only root may set device rules. Other users do not need them: they cannot mknod, and gain no
     * access to devices by being in a container.
     */
    if (!configured || geteuid() != 0)
        return 0;
    return container->layout.mode == CGROUP_V2 ? restrict_v2(container, rules, count, err)
                                               : restrict_v1(container, rules, count, err);
}
