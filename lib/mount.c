/* Parses /proc/PID/mountinfo. */
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "procfs.h"

struct nsi_mounts {
    char *text; /* the strings of `items` point into this */
    struct nsi_mount *items;
    size_t count;
};

/* Replaces octal escapes such as \040, in place. */
static char *decode(char *text)
{
    char *out = text;

    for (const char *at = text; *at; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
    return text;
}

static bool says_read_only(const char *options)
{
    return strncmp(options, "ro", 2) == 0 && (options[2] == ',' || !options[2]);
}

/* Splits at every space, because an empty source appears as two spaces in a row. */
static int parse_line(char *line, struct nsi_mount *mount)
{
    char *tail = strstr(line, " - "), *head[6], *minor;

    if (!tail)
        return -EBADMSG;
    *tail = '\0';
    tail += 3;
    for (size_t i = 0; i < 6; i++)
        if (!(head[i] = strsep(&line, " ")))
            return -EBADMSG;
    char *type = strsep(&tail, " "), *source = strsep(&tail, " ");
    unsigned long major = strtoul(head[2], &minor, 10);
    if (!tail || *minor != ':')
        return -EBADMSG;

    *mount = (struct nsi_mount){
        .id = strtoull(head[0], NULL, 10),
        .parent_id = strtoull(head[1], NULL, 10),
        .device = makedev(major, strtoul(minor + 1, NULL, 10)),
        .root = decode(head[3]),
        .path = decode(head[4]),
        .options = head[5],
        .propagation = line ? line : "",
        .type = decode(type),
        .source = decode(source),
        .super_options = tail,
        .read_only = says_read_only(head[5]) || says_read_only(tail),
    };
    return 0;
}

int nsi_mounts_parse(const char *text, struct nsi_mounts **mounts)
{
    SCOPED_MOUNTS struct nsi_mounts *table = calloc(1, sizeof(*table));

    if (!table || !(table->text = strdup(text)))
        return -ENOMEM;
    for (char *rest = table->text, *line; (line = strsep(&rest, "\n")) && *line;) {
        if (nsip_grow(&table->items, table->count, sizeof(*table->items)) < 0)
            return -ENOMEM;
        if (parse_line(line, &table->items[table->count++]) < 0)
            return -EBADMSG;
    }
    *mounts = table;
    table = NULL;
    return 0;
}

int nsi_mounts_read(int task_fd, struct nsi_mounts **mounts)
{
    SCOPED_MEMORY char *text = NULL;
    int r = task_fd < 0 ? nsip_read_file(AT_FDCWD, "/proc/thread-self/mountinfo", &text)
                        : nsip_read_file(task_fd, "mountinfo", &text);

    if (r < 0)
        return r == -EINVAL ? -ESRCH : r; /* the kernel returns EINVAL for a zombie */
    return nsi_mounts_parse(text, mounts);
}

void nsi_mounts_free(struct nsi_mounts *mounts)
{
    if (!mounts)
        return;
    free(mounts->items);
    free(mounts->text);
    free(mounts);
}

const struct nsi_mount *nsi_mounts_get(const struct nsi_mounts *mounts, size_t index)
{
    return index < mounts->count ? &mounts->items[index] : NULL;
}

size_t nsi_mounts_count(const struct nsi_mounts *mounts)
{
    return mounts->count;
}

const struct nsi_mount *nsi_mounts_find(const struct nsi_mounts *mounts, uint64_t id)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].id == id)
            return &mounts->items[i];
    return NULL;
}
