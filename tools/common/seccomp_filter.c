#include "common/seccomp_filter.h"

#include <ctype.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/oci_json.h"

#define ARGUMENT_COUNT 6
#define MAX_ERRNO 4095
#define BINARY_SEARCH 2 /* a level of SCMP_FLTATR_CTL_OPTIMIZE */

static int read_action(const char *name, json_object *errno_value, bool may_delegate,
                       unsigned *action, struct error *err)
{
    enum {
        DELEGATING_ACTIONS = 2
    }; /* the first rows */
    static const struct word actions[] = {
        {"SCMP_ACT_TRACE", SCMP_ACT_TRACE(0)},
        WORD(SCMP_ACT_NOTIFY),
        WORD(SCMP_ACT_ALLOW),
        WORD(SCMP_ACT_LOG),
        WORD(SCMP_ACT_TRAP),
        WORD(SCMP_ACT_KILL),
        WORD(SCMP_ACT_KILL_THREAD),
        {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)},
        WORD(SCMP_ACT_KILL_PROCESS),
        {0},
    };
    int64_t code = errno_value ? json_object_get_int64(errno_value) : EPERM;

    if (word_find(may_delegate ? actions : actions + DELEGATING_ACTIONS, name, "seccomp action",
                  action, err) < 0)
        return error_code(err);
    if (code > MAX_ERRNO)
        return error_set(err, EINVAL, "an errnoRet is at most %d", MAX_ERRNO);
    if (*action == SCMP_ACT_ERRNO(0))
        *action = SCMP_ACT_ERRNO(code);
    return 0;
}

static int add_architecture(scmp_filter_ctx context, const char *name, struct error *err)
{
    static const char prefix[] = "scmp_arch_";
    AUTO_FREE char *lower = xstrdup(name);

    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    uint32_t token = strncmp(lower, prefix, strlen(prefix)) == 0
                         ? seccomp_arch_resolve_name(lower + strlen(prefix))
                         : 0;
    int r = token ? seccomp_arch_add(context, token) : -EINVAL;
    if (r < 0 && r != -EEXIST)
        return error_set(err, -r, "cannot filter the architecture %s: %s", name, strerror(-r));
    return 0;
}

static int read_condition(json_object *entry, struct scmp_arg_cmp *condition, struct error *err)
{
    static const struct word operators[] = {
        WORD(SCMP_CMP_NE), WORD(SCMP_CMP_LT), WORD(SCMP_CMP_LE),        WORD(SCMP_CMP_EQ),
        WORD(SCMP_CMP_GE), WORD(SCMP_CMP_GT), WORD(SCMP_CMP_MASKED_EQ), {0},
    };
    unsigned comparison;

    if (word_find(operators, get_text(entry, "op"), "seccomp operator", &comparison, err) < 0)
        return error_code(err);
    if (get_number(entry, "index") >= ARGUMENT_COUNT)
        return error_set(err, EINVAL, "a system call has no argument %s", get_text(entry, "index"));
    *condition = (struct scmp_arg_cmp){(unsigned)get_number(entry, "index"), comparison,
                                       json_object_get_uint64(get(entry, "value")),
                                       json_object_get_uint64(get(entry, "valueTwo"))};
    return 0;
}

static int add_rule(scmp_filter_ctx context, json_object *rule, unsigned default_action,
                    bool may_delegate, struct error *err)
{
    json_object *names = get(rule, "names"), *arguments = get(rule, "args");
    unsigned count = (unsigned)json_length(arguments), action, seen = 0;
    AUTO_FREE struct scmp_arg_cmp *conditions = xcalloc(count, sizeof(*conditions));
    /* As in runc and crun, conditions are ORed if two of them test the same argument. */
    bool alternatives = false;

    if (read_action(get_text(rule, "action"), get(rule, "errnoRet"), may_delegate, &action, err) <
        0)
        return error_code(err);
    for (unsigned i = 0; i < count; i++) {
        if (read_condition(item_at(arguments, i), &conditions[i], err) < 0)
            return error_code(err);
        alternatives |= seen >> conditions[i].arg & 1;
        seen |= 1U << conditions[i].arg;
    }
    for (size_t i = 0; action != default_action && i < json_length(names); i++) {
        int number = seccomp_syscall_resolve_name(text_at(names, i));
        int r = 0;

        if (number == __NR_SCMP_ERROR) /* profiles name calls that are newer than the library */
            continue;
        if (!alternatives)
            r = seccomp_rule_add_array(context, action, number, count, conditions);
        for (unsigned k = 0; alternatives && r == 0 && k < count; k++)
            r = seccomp_rule_add_array(context, action, number, 1, &conditions[k]);
        if (r < 0)
            return error_set(err, -r, "cannot filter %s: %s", text_at(names, i), strerror(-r));
    }
    return 0;
}

static int export_program(scmp_filter_ctx context, struct filter *filter, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("seccomp", MFD_CLOEXEC);
    char *bytes = NULL;

    int r = fd < 0 ? -errno : seccomp_export_bpf(context, fd);
    if (r == 0 && lseek(fd, 0, SEEK_SET) == 0)
        r = fd_read_all(fd, BPF_MAXINSNS * sizeof(struct sock_filter), &bytes, &filter->bytes);
    if (!bytes)
        return error_set(err, EINVAL, "cannot compile the seccomp profile: %s", strerror(-r));
    filter->program = (struct sock_filter *)bytes;
    return 0;
}

int filter_compile(json_object *profile, struct filter *filter, struct error *err)
{
    json_object *architectures = get(profile, "architectures"), *rules = get(profile, "syscalls");
    unsigned action;

    int r = read_action(get_text(profile, "defaultAction"), get(profile, "defaultErrnoRet"),
                        filter->may_delegate, &action, err);
    if (r < 0)
        return r;
    scmp_filter_ctx context = seccomp_init(action);
    if (!context)
        return error_set(err, ENOTSUP, "this kernel lacks the profile's default action");
    /*
     * A binary search also speeds up loading the filter, because the kernel then runs it once for
     * each system call number.
     */
    seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_SEARCH);
    for (size_t i = 0; r == 0 && i < json_length(architectures); i++)
        r = add_architecture(context, text_at(architectures, i), err);
    for (size_t i = 0; r == 0 && i < json_length(rules); i++)
        r = add_rule(context, item_at(rules, i), action, filter->may_delegate, err);
    if (r == 0)
        r = export_program(context, filter, err);
    seccomp_release(context);
    return r;
}

int filter_read_flags(json_object *profile, struct filter *filter, struct error *err)
{
    static const struct word flags[] = {WORD(SECCOMP_FILTER_FLAG_TSYNC),
                                        WORD(SECCOMP_FILTER_FLAG_LOG),
                                        WORD(SECCOMP_FILTER_FLAG_SPEC_ALLOW),
                                        {0}};
    json_object *list = get(profile, "flags");

    filter->flags = list ? 0 : SECCOMP_FILTER_FLAG_SPEC_ALLOW; /* the default of runc and crun */
    for (size_t i = 0; i < json_length(list); i++) {
        unsigned flag;

        if (word_find(flags, text_at(list, i), "seccomp flag", &flag, err) < 0)
            return error_code(err);
        filter->flags |= flag;
    }
    return 0;
}

int filter_load(const struct filter *filter, struct error *err)
{
    const struct sock_fprog program = {(unsigned short)(filter->bytes / sizeof(struct sock_filter)),
                                       filter->program};

    if (filter->program && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, filter->flags, &program))
        return error_errno(err, "cannot load the seccomp filter");
    return 0;
}
