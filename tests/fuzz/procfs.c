/*
 * Fuzzes the parsers of a task's stat, status, cgroup and mountinfo files and namespace links,
 * and the matching of cgroup paths.
 */
#include "../../lib/cgroup_name.h"
#include "fuzz.h"

static void read_task(int (*parse)(const char *, struct nsi_task *), const char *text)
{
    struct nsi_task task = {0};
    int r = parse(text, &task);

    EXPECT(r == 0 || r == -EBADMSG);
    for (size_t i = 0; r == 0 && i < task.cgroup_count; i++)
        EXPECT(strlen(task.cgroups[i].controllers) + strlen(task.cgroups[i].path) < strlen(text));
    nsip_task_clear(&task);
}

static void read_mounts(const char *text)
{
    SCOPED_MOUNTS struct nsi_mounts *mounts = NULL;
    int r = nsi_mounts_parse(text, &mounts);

    EXPECT(r == 0 || (r == -EBADMSG && !mounts));
    for (size_t i = 0; r == 0 && i < nsi_mounts_count(mounts); i++) {
        const struct nsi_mount *mount = nsi_mounts_get(mounts, i);

        EXPECT(nsi_mounts_find(mounts, mount->id));
        EXPECT(strlen(mount->root) + strlen(mount->path) + strlen(mount->options) +
                   strlen(mount->propagation) + strlen(mount->type) + strlen(mount->source) +
                   strlen(mount->super_options) <
               strlen(text));
    }
}

static void match_path(const char *path)
{
    struct matches matches;

    nsip_match_path(path, 0, NSI_CERTAIN, &matches);
    for (size_t i = 0; i < matches.count; i++) {
        const struct match *match = &matches.items[i];

        EXPECT(match->id.length && match->id.text + match->id.length <= path + match->end);
        EXPECT(match->end <= strlen(path) && (i == 0 || match->certainty == NSI_CLAIMED));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_text(bytes, length);
    enum nsi_kind kind;
    uint64_t inode;

    read_task(nsip_parse_stat, text);
    read_task(nsip_parse_status, text);
    read_task(nsip_parse_cgroups, text);
    read_mounts(text);
    match_path(text);
    if (nsip_parse_namespace(text, &kind, &inode) == 0)
        EXPECT(nsi_kind_name(kind));
    return 0;
}
