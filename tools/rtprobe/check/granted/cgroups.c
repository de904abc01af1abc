/* Compares linux.cgroupsPath and linux.resources, on cgroup v1 and v2. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <math.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check/granted/compare.h"
#include "common/cgroup_process.h"
#include "common/file.h"
#include "plan/config_edit.h"
#include "util/cpus.h"
#include "util/text.h"

#define NO_LIMIT (-1)
#define UNLIMITED_FROM (INT64_C(1) << 62) /* v1 shows no limit as a number just below 2^63 */

/*
 * systemd's "SLICE:PREFIX:NAME" becomes the unit PREFIX-NAME.scope, or NAME if that is a slice. To
 * find NAME is not enough: Podman's conmon has it too, in libpod-conmon-NAME.scope.
 */
static bool is_in_unit(const char *path, const char *prefix, const char *name)
{
    AUTO_FREE char *unit = text_ends_with(name, ".slice")
                               ? xasprintf("/%s", name)
                               : xasprintf("%s%.*s-%s.scope", name - prefix > 1 ? "/" : "",
                                           (int)(name - prefix - 1), prefix, name);

    return strstr(path, unit);
}

/*
 * `asked` may be relative, or start at the root of a cgroup namespace that we are not in, and the
 * process may be below it. Without systemd's driver, a runtime takes the colons literally.
 */
static bool is_in_cgroup(const char *path, const char *asked)
{
    const char *prefix = strchr(asked, ':'), *name = prefix ? strchr(prefix + 1, ':') : NULL;

    if (name && is_in_unit(path, prefix + 1, name + 1))
        return true;
    AUTO_FREE char *copy = xstrdup(asked);
    AUTO_STRINGS struct strings parts = {0};
    for (char *rest = copy, *part; (part = strtok_r(rest, "/", &rest));) {
        if (strcmp(part, "..") == 0)
            strings_clear(&parts);
        else if (strcmp(part, ".") != 0)
            strings_addf(&parts, "/%s", part);
    }
    AUTO_FREE char *tidy = strings_join(&parts, "");
    for (const char *at = path; (at = strchr(at, '/')); at++)
        if (!*tidy || path_below(at, tidy))
            return true;
    return false;
}

/* On v1, a runtime may leave out the hierarchies that limit nothing, such as name=systemd. */
static bool is_limiting_v1(const struct nsi_cgroup *cgroup)
{
    return cgroup_list_has(cgroup->controllers, "memory") ||
           cgroup_list_has(cgroup->controllers, "cpu") ||
           cgroup_list_has(cgroup->controllers, "pids");
}

void compare_cgroup_path(const struct comparing *with)
{
    const struct nsi_task *task = with->seen->in_cgroups;
    const char *asked = json_object_get_string(with->value), *got = NULL;

    for (size_t i = 0; task && *asked && i < task->cgroup_count; i++) {
        const struct nsi_cgroup *cgroup = &task->cgroups[i];

        if (got && strcmp(got, cgroup->path) == 0)
            continue;
        /* The kernel lists v2 last. It counts only if no v1 hierarchy has. */
        if (is_limiting_v1(cgroup) ? !got || !is_in_cgroup(cgroup->path, asked)
                                   : !got && !*cgroup->controllers)
            got = cgroup->path;
    }
    if (got && grant_decide(with, verdict_of(is_in_cgroup(got, asked), true)))
        with->grant->got = json_text(got);
}

static int read_in(const char *dir, const char *name, char **text)
{
    AUTO_FREE char *path = dir && name ? xasprintf("%s/%s", dir, name) : NULL;
    struct error ignored;
    int r = path ? file_read(path, 1 << 20, text, NULL, &ignored) : -ENOENT;

    if (r == 0 && text_ends_with(*text, "\n"))
        (*text)[strlen(*text) - 1] = '\0';
    return r;
}

/* The text of a setting's file, in whichever version of cgroups the container has. */
struct reading {
    char *dir, *text;
    bool is_v2;
};

static void reading_clear(struct reading *reading)
{
    free(reading->dir);
    free(reading->text);
}
#define AUTO_READING __attribute__((cleanup(reading_clear)))

/* Leaves `text` NULL if the cgroup has no such file. Returns false if it cannot be read. */
static bool read_file(const struct comparing *with, const struct cgroup_file *file,
                      struct reading *reading)
{
    reading->dir = with->seen->cgroup_dir(with->seen->context, file->controller);
    int r = read_in(reading->dir, file->v1, &reading->text);

    reading->is_v2 = r == -ENOENT;
    if (reading->is_v2)
        r = read_in(reading->dir, file->v2, &reading->text);
    with->grant->lacks_controller = r == -ENOENT;
    return r == -ENOENT || !grant_failed(with, r);
}

/* The number after `label`, or at the start if that is NULL. NO_LIMIT if there is none. */
static int64_t number_in(const char *text, const char *label)
{
    const char *at = text && label ? strstr(text, label) : text;
    char *end;

    if (!at)
        return NO_LIMIT;
    at += label ? strlen(label) : 0;
    int64_t number = strtoll(at, &end, 10);
    return end == at || number >= UNLIMITED_FROM ? NO_LIMIT : number;
}

static int64_t number_read(const struct cgroup_file *file, const struct reading *reading)
{
    return number_in(reading->text, reading->is_v2 ? file->v2_label : file->v1_label);
}

/* For a user's program, another number can only be someone's choice, so it is not a lost limit. */
static enum grant_verdict judge_ceiling(const struct comparing *with, int64_t asked, int64_t got)
{
    return verdict_of(got == asked,
                      got == NO_LIMIT || (got > asked && !with->seen->runs_own_program));
}

/* A runtime may put the limit on a cgroup above the container's, such as systemd's scope. */
static bool ancestor_limits(const struct cgroup_file *file, const struct reading *reading,
                            int64_t asked)
{
    AUTO_FREE char *dir = xstrdup(reading->dir ? reading->dir : "");

    for (char *slash; (slash = strrchr(dir, '/')) && strcmp(slash, "/cgroup") != 0;) {
        AUTO_FREE char *text = NULL;

        *slash = '\0';
        if (read_in(dir, reading->is_v2 ? file->v2 : file->v1, &text) == 0 &&
            number_in(text, NULL) == asked)
            return true;
    }
    return false;
}

void compare_ceiling(const struct comparing *with)
{
    const struct cgroup_file *file = &with->setting->file;
    int64_t asked = json_object_get_int64(with->value);
    AUTO_READING struct reading reading = {0};

    if (asked <= 0 || asked >= UNLIMITED_FROM || !read_file(with, file, &reading))
        return;
    int64_t got = number_read(file, &reading);
    if (got == NO_LIMIT && ancestor_limits(file, &reading, asked))
        got = asked;
    grant_conclude(with, judge_ceiling(with, asked, got), json_object_new_int64(got));
}

/* config.json and v1 limit the sum of memory and swap. v2 limits swap alone. */
void compare_swap(const struct comparing *with)
{
    json_object *memory = config_at(with->asked->config, "linux.resources.memory");
    int64_t asked = json_object_get_int64(with->value);
    AUTO_READING struct reading reading = {0};

    /* Engines ask for a limit on swap even if the kernel does not count swap. */
    if (asked <= 0 || asked >= UNLIMITED_FROM || !read_file(with, &with->setting->file, &reading) ||
        (!reading.text && with->seen->runs_own_program))
        return;
    int64_t got = number_in(reading.text, NULL);
    int64_t apart = reading.is_v2 ? json_get_int(memory, "limit") : 0;
    if (got == NO_LIMIT && ancestor_limits(&with->setting->file, &reading, asked - apart))
        got = asked - apart;
    if (got != NO_LIMIT)
        got += apart;
    grant_conclude(with, judge_ceiling(with, asked, got), json_object_new_int64(got));
}

/* For a number or flag that limits nothing. */
void compare_number(const struct comparing *with)
{
    AUTO_READING struct reading reading = {0};

    if (!read_file(with, &with->setting->file, &reading))
        return;
    int64_t got = number_read(&with->setting->file, &reading);
    bool is_flag = json_object_is_type(with->value, json_type_boolean);
    grant_conclude(with, verdict_of(got == json_object_get_int64(with->value), false),
                   is_flag ? json_object_new_boolean(got > 0) : json_object_new_int64(got));
}

/* On v2, shares become a weight. Runtimes used a linear formula until 2025, and a curve since. */
void compare_shares(const struct comparing *with)
{
    int64_t asked = json_object_get_int64(with->value);
    AUTO_READING struct reading reading = {0};

    if (asked < 2 || !read_file(with, &with->setting->file, &reading))
        return;
    int64_t got = number_in(reading.text, NULL);
    if (!reading.is_v2) {
        grant_conclude(with, verdict_of(got == asked, got > asked), json_object_new_int64(got));
        return;
    }
    double bits = log2((double)asked);
    int64_t linear = 1 + (asked - 2) * 9999 / 262142;
    int64_t curved = (int64_t)ceil(pow(10, (bits * bits + 125 * bits) / 612 - 7.0 / 34));
    AUTO_FREE char *text = xasprintf("weight %" PRId64, got);
    grant_conclude(with, verdict_of(got == linear || got == curved, got > curved && got > linear),
                   json_text(text));
}

/* On v2, an empty list means all that the parent has. */
void compare_cpuset(const struct comparing *with)
{
    AUTO_READING struct reading reading = {0};
    cpu_set_t asked, got, both;
    struct error ignored;

    if (cpus_parse(json_object_get_string(with->value), &asked, &ignored) < 0 ||
        !read_file(with, &with->setting->file, &reading))
        return;
    if (!reading.text || cpus_parse(reading.text, &got, &ignored) < 0) {
        grant_conclude(with, GRANT_WEAKER, json_text("all"));
        return;
    }
    CPU_AND(&both, &asked, &got);
    grant_conclude(with, verdict_of(CPU_EQUAL(&asked, &got), !CPU_EQUAL(&both, &got)),
                   json_text(reading.text));
}

/* The file has a line for each disk: "8:0 1000" on v1, and "8:0 rbps=1000 wbps=max ..." on v2. */
void compare_throttles(const struct comparing *with)
{
    const struct cgroup_file *file = &with->setting->file;
    AUTO_READING struct reading reading = {0};

    if (!json_length(with->value) || !read_file(with, file, &reading))
        return;
    json_array_foreach (with->value, entry) {
        AUTO_FREE char *disk = xasprintf("%" PRId64 ":%" PRId64, json_get_int(entry, "major"),
                                         json_get_int(entry, "minor"));
        AUTO_FREE char *lines = xstrdup(reading.text ? reading.text : "");
        int64_t asked = json_get_int(entry, "rate"), got = NO_LIMIT;

        for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));)
            if (text_starts_with(line, disk) && line[strlen(disk)] == ' ')
                got = number_in(line, reading.is_v2 ? file->v2_label : " ");
        if (asked > 0)
            grant_add_item(with, judge_ceiling(with, asked, got), disk,
                           json_object_new_int64(asked), json_object_new_int64(got));
    }
}

void compare_huge_pages(const struct comparing *with)
{
    json_array_foreach (with->value, entry) {
        const char *size = json_text_or_empty(entry, "pageSize");
        AUTO_FREE char *v1 = xasprintf("hugetlb.%s.limit_in_bytes", size);
        AUTO_FREE char *v2 = xasprintf("hugetlb.%s.max", size);
        int64_t asked = json_get_int(entry, "limit");
        AUTO_READING struct reading reading = {0};

        /* The kubelet asks for these limits on every host, with or without the controller. */
        if (strchr(size, '/') || asked >= UNLIMITED_FROM ||
            !read_file(with, &(struct cgroup_file){"hugetlb", v1, v2}, &reading) ||
            (!reading.text && with->seen->runs_own_program))
            continue;
        int64_t got = number_in(reading.text, NULL);
        grant_add_item(with, judge_ceiling(with, asked, got), size, json_object_new_int64(asked),
                       json_object_new_int64(got));
    }
}

void compare_unified(const struct comparing *with)
{
    json_member_foreach (with->value, entry) {
        const char *asked = json_object_get_string(entry.val);
        AUTO_READING struct reading reading = {0};

        if (!asked || strchr(entry.key, '/') ||
            !read_file(with, &(struct cgroup_file){"memory", .v2 = entry.key}, &reading) ||
            (!reading.text && with->seen->runs_own_program))
            continue;
        const char *got = reading.text;
        bool lost = got && strcmp(got, "max") == 0 && number_in(asked, NULL) != NO_LIMIT;
        grant_add_item(with, verdict_of(got && strcmp(got, asked) == 0, lost), entry.key,
                       json_text(asked), got ? json_text(got) : NULL);
    }
}

int cgroup_count_device_filters(const char *dir)
{
    AUTO_CLOSE int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    union bpf_attr attributes;

    memset(&attributes, 0, sizeof(attributes));
    attributes.query.target_fd = (uint32_t)fd;
    attributes.query.attach_type = BPF_CGROUP_DEVICE;
    attributes.query.query_flags = BPF_F_QUERY_EFFECTIVE;
    if (fd < 0 || syscall(SYS_bpf, BPF_PROG_QUERY, &attributes, sizeof(attributes)) < 0)
        return -errno;
    return (int)attributes.query.prog_cnt;
}

/* A `number` of -1 stands for a device that no rule names, and so matches only a wildcard. */
static bool rule_matches(json_object *rule, const char *key, int64_t number)
{
    json_object *own = json_get(rule, key, json_type_int);

    return !own || json_object_get_int64(own) < 0 || json_object_get_int64(own) == number;
}

/* Whether the rules allow `access`, 'r' or 'w', to a character device. */
static bool rules_allow(json_object *list, int64_t major, int64_t minor, char access)
{
    bool allowed = true;

    json_array_foreach (list, rule) {
        const char *rights = json_text_or_empty(rule, "access");

        if (*json_text_or_empty(rule, "type") != 'b' && rule_matches(rule, "major", major) &&
            rule_matches(rule, "minor", minor) && (!*rights || strchr(rights, access)))
            allowed = json_get_bool(rule, "allow");
    }
    return allowed;
}

/* The witness has asked the kernel about a few devices. Each is named as in "1:98". */
static void compare_tried_devices(const struct comparing *with, json_object *tried)
{
    json_member_foreach (tried, device) {
        int64_t major = number_in(device.key, NULL), minor = number_in(device.key, ":");
        AUTO_FREE char *asked =
            xasprintf("%s%s", rules_allow(with->value, major, minor, 'r') ? "r" : "",
                      rules_allow(with->value, major, minor, 'w') ? "w" : "");
        const char *got = json_object_get_string(device.val);

        grant_add_item(with, verdict_of(strcmp(got, asked) == 0, got[strspn(got, asked)]),
                       device.key, json_text(asked), json_text(got));
    }
}

/* From the host, we see whether a device that no rule names is denied. */
void compare_device_rules(const struct comparing *with)
{
    json_object *tried = json_get(with->seen->report, "devices", json_type_object);
    AUTO_READING struct reading reading = {0};

    if (tried) {
        compare_tried_devices(with, tried);
        return;
    }
    /* Runtimes skip the rules in a user namespace, where no device can be made. */
    if (rules_allow(with->value, -1, -1, 'r') || rules_allow(with->value, -1, -1, 'w') ||
        !observed_shares_hosts(with->seen, NSI_USER) ||
        !read_file(with, &with->setting->file, &reading) || !reading.dir)
        return;
    int filters = reading.text ? !text_starts_with(reading.text, "a *:*")
                               : cgroup_count_device_filters(reading.dir);
    if (grant_failed(with, filters) || !grant_decide(with, verdict_of(filters, true)))
        return;
    with->grant->asked = json_text("only the listed devices");
    with->grant->got = json_text(filters ? "only the listed devices" : "every device");
}
