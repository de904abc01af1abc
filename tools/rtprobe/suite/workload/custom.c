/* The user's own workload: a command, and a pattern for each metric. */
#include "suite/workload/workload.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/rootfs.h"
#include "util/program.h"
#include "util/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define NAME_LIMIT 48
#define COPIES ROOTFS_BIN "/files/"

/* One --metric, parsed from NAME[:UNIT[:lower|higher]]=PATTERN. */
struct rule {
    char head[128];
    const char *name, *unit; /* these point into `head` */
    const char *pattern;
    enum better better;
    double factor;
};

static int check_name(const char *name, struct error *err)
{
    if (*name && strlen(name) <= NAME_LIMIT && !name[strspn(name, NAME_CHARACTERS)])
        return 0;
    return error_set(err, EINVAL, "the name \"%.100s\" is not 1 to %d letters, digits, _ and -",
                     name, NAME_LIMIT);
}

/* Durations are stored in nanoseconds, as everywhere. */
static void convert_duration(struct rule *rule)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double factor = 1;

    for (size_t i = 0; i < ARRAY_SIZE(units); i++, factor *= 1000) {
        if (strcmp(rule->unit, units[i]) == 0) {
            rule->unit = "ns";
            rule->better = BETTER_LOWER;
            rule->factor = factor;
            return;
        }
    }
}

static int parse_rule(const char *text, struct rule *rule, struct error *err)
{
    size_t length = strcspn(text, "=");
    char *rest = rule->head;

    *rule = (struct rule){.better = BETTER_HIGHER, .factor = 1};
    if (!text[length] || !text[length + 1] || length >= sizeof(rule->head))
        return error_set(err, EINVAL, "write NAME[:UNIT[:lower|higher]]=PATTERN");
    memcpy(rule->head, text, length);
    rule->pattern = text + length + 1;
    rule->name = strsep(&rest, ":");
    rule->unit = rest ? strsep(&rest, ":") : "";
    convert_duration(rule);
    if (rest && strcmp(rest, "lower") != 0 && strcmp(rest, "higher") != 0)
        return error_set(err, EINVAL, "\"%s\" is neither lower nor higher", rest);
    if (rest)
        rule->better = strcmp(rest, "lower") == 0 ? BETTER_LOWER : BETTER_HIGHER;
    return check_name(rule->name, err);
}

static int check_rules(const struct strings *texts, struct error *err)
{
    AUTO_STRINGS struct strings taken = {0};
    struct rule rule;

    strings_add_all(&taken, (const char *const[]){"elapsed", "fairness", READING_TIMED, NULL});
    for (size_t i = 0; i < texts->count; i++) {
        if (parse_rule(texts->items[i], &rule, err) < 0 || pattern_check(rule.pattern, err) < 0)
            return error_wrap(err, "--metric \"%.100s\"", texts->items[i]);
        if (strings_contain(&taken, rule.name))
            return error_set(err, EINVAL, "--metric: the name \"%s\" is taken", rule.name);
        strings_add(&taken, rule.name);
    }
    return 0;
}

static void list_metrics(const struct job *job, struct metrics *metrics)
{
    struct error ignored;
    struct rule rule;

    for (size_t i = 0; i < job->options->metrics.count; i++)
        if (parse_rule(job->options->metrics.items[i], &rule, &ignored) == 0)
            metrics_add(metrics, job, rule.name, rule.unit, rule.better);
}

static int read_output(const struct job *job, const char *name, const struct strings *output,
                       double *value, struct error *err)
{
    struct rule rule;

    for (size_t i = 0; i < job->options->metrics.count; i++) {
        if (parse_rule(job->options->metrics.items[i], &rule, err) < 0 ||
            strcmp(rule.name, name) != 0)
            continue;
        if (pattern_read(rule.pattern, output, value, err) < 0)
            return error_code(err);
        *value *= rule.factor;
        return 0;
    }
    return error_set(err, ENODATA, "no pattern is given for it");
}

/* Returns the last component of the path, ignoring trailing slashes. The caller frees it. */
static char *copy_name(const char *path)
{
    char *trimmed = xstrdup(path);

    for (size_t length = strlen(trimmed); length && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    return memmove(trimmed, basename(trimmed), strlen(basename(trimmed)) + 1);
}

static bool is_in_copy(const struct job *job, const char *program)
{
    const char *relative = text_starts_with(program, "./") ? program + 2 : program;

    for (size_t i = 0; strchr(program, '/') && i < job->options->copies.count; i++) {
        AUTO_FREE char *name = copy_name(job->options->copies.items[i]);
        if (path_below(relative, name))
            return true;
    }
    return false;
}

/* A program is copied in from the host, unless there is an --image or it is part of a --copy. */
static bool comes_from_host(const struct job *job, const char *program)
{
    return !job->run->has_image && !is_in_copy(job, program);
}

static int list_host_programs(const struct job *job, struct strings *programs, struct error *err)
{
    const char *const commands[] = {job->options->command, job->options->prepare};

    for (size_t i = 0; i < ARRAY_SIZE(commands) && commands[i]; i++) {
        AUTO_STRINGS struct strings words = {0};
        const char *flag = i ? "--prepare" : "--command";

        if (text_split_words(commands[i], &words, err) < 0)
            return error_wrap(err, "%s", flag);
        if (!words.count)
            return error_set(err, EINVAL, "%s: the command is empty", flag);
        if (comes_from_host(job, words.items[0]))
            strings_add(programs, words.items[0]);
    }
    strings_add_all(programs, strings_argv(&job->options->programs));
    return 0;
}

static int check_copies(const struct strings *paths, struct error *err)
{
    AUTO_STRINGS struct strings taken = {0};

    strings_add_all(&taken, (const char *const[]){"", ".", "..", NULL});
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *name = copy_name(paths->items[i]);

        if (access(paths->items[i], R_OK) < 0)
            return error_errno(err, "--copy %s", paths->items[i]);
        if (strings_contain(&taken, name))
            return error_set(err, EINVAL,
                             "--copy %s: it needs a base name that no other --copy has",
                             paths->items[i]);
        strings_add(&taken, name);
    }
    return 0;
}

static int check(const struct job *job, struct error *err)
{
    AUTO_STRINGS struct strings programs = {0};

    if (check_name(job->name, err) < 0 || check_rules(&job->options->metrics, err) < 0 ||
        check_copies(&job->options->copies, err) < 0 || list_host_programs(job, &programs, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < programs.count; i++) {
        AUTO_FREE char *path = NULL;
        if (program_find(programs.items[i], &path, err) < 0)
            return error_code(err);
    }
    return 0;
}

/* Symbolic links are followed, since their targets would be missing in the container. */
static int copy_tree(const char *rootfs, char *source, struct error *err)
{
    AUTO_FREE char *name = copy_name(source);
    FTS *walk = fts_open((char *[]){source, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    size_t top_length = strlen(source) - text_ends_with(source, "/");
    struct stat own;
    int r = 0;

    if (!walk)
        return error_errno(err, "cannot read %s", source);
    bool knows_own = stat(rootfs, &own) == 0;
    for (const FTSENT *entry; r == 0 && (entry = fts_read(walk));) {
        AUTO_FREE char *inside =
            xasprintf(COPIES "%s%s", name, entry->fts_level ? entry->fts_path + top_length : "");

        if (knows_own && entry->fts_info == FTS_D && entry->fts_statp->st_ino == own.st_ino &&
            entry->fts_statp->st_dev == own.st_dev)
            r = error_set(err, ELOOP, "cannot copy %s: it contains rtprobe's work directory",
                          source);
        else if (entry->fts_info == FTS_D)
            r = rootfs_add_directory(rootfs, inside, err);
        else if (entry->fts_info == FTS_F)
            r = rootfs_add_file(rootfs, entry->fts_path, inside, err);
        else if (entry->fts_info != FTS_DP)
            r = error_set(err, EINVAL, "cannot copy %s: %s", entry->fts_path,
                          entry->fts_errno ? strerror(entry->fts_errno)
                                           : "it is a special file, a broken link or a loop");
    }
    fts_close(walk);
    return r;
}

static int prepare(const struct job *job, const char *rootfs, struct error *err)
{
    AUTO_STRINGS struct strings programs = {0};
    int r = list_host_programs(job, &programs, err);

    for (size_t i = 0; r == 0 && i < programs.count; i++)
        r = rootfs_add_program(rootfs, programs.items[i], NULL, err);
    for (size_t i = 0; r == 0 && i < job->options->copies.count; i++)
        r = copy_tree(rootfs, job->options->copies.items[i], err);
    return r;
}

static void add_command(const struct job *job, const char *key, const char *text,
                        struct strings *arguments)
{
    AUTO_STRINGS struct strings words = {0};
    struct error ignored;

    if (!text || text_split_words(text, &words, &ignored) < 0)
        return;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        strings_addf(arguments, "%s=%s", key,
                     i == 0 && comes_from_host(job, word) ? basename(word) : word);
    }
}

static void add_arguments(const struct job *job, struct strings *arguments)
{
    add_command(job, "prepare", job->options->prepare, arguments);
    add_command(job, "run", job->options->command, arguments);
    for (size_t i = 0; i < job->options->copies.count; i++) {
        AUTO_FREE char *name = copy_name(job->options->copies.items[i]);
        strings_addf(arguments, "link=%s", name);
    }
}

static struct demand unknown_demand(const struct job *job)
{
    (void)job;
    return (struct demand){0};
}

const struct workload custom_workload = {
    .name = "custom",
    .program = "wrap",
    .uses_files = true,
    .threaded = true,
    .demand = unknown_demand,
    .arguments = add_arguments,
    .read = read_output,
    .check = check,
    .prepare = prepare,
    .metrics = list_metrics,
};
