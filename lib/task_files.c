/* Reads a task's command line and ID maps. */
#include <fcntl.h>
#include <string.h>

#include "procfs.h"

int nsi_task_read_command_line(int task_fd, char ***argv)
{
    SCOPED_MEMORY char *bytes = NULL;
    size_t length, count = 0;
    int r = nsip_read_bytes(task_fd, "cmdline", &bytes, &length);

    if (r < 0)
        return r;
    /* A process that rewrites its arguments may drop the last NUL, but `bytes` has one more. */
    for (size_t at = 0; at < length; at += strlen(bytes + at) + 1)
        count++;
    char **words = malloc((count + 1) * sizeof(*words) + length + 1);
    if (!words)
        return -ENOMEM;
    char *word = memcpy(words + count + 1, bytes, length + 1);
    for (size_t i = 0; i < count; i++, word += strlen(word) + 1)
        words[i] = word;
    words[count] = NULL;
    *argv = words;
    return 0;
}

static int read_id_map(int task_fd, const char *name, struct nsi_id_range **ranges, size_t *count)
{
    SCOPED_MEMORY char *text = NULL;
    SCOPED_MEMORY struct nsi_id_range *found = NULL;
    size_t used = 0;
    int r = nsip_read_file(task_fd, name, &text);

    if (r < 0)
        return r == -EINVAL ? -ESRCH : r; /* the kernel returns EINVAL for a reaped task */
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        uint32_t ids[3];

        if (nsip_parse_ids(line, ids, 3) != 3)
            return -EBADMSG;
        if (nsip_grow(&found, used, sizeof(*found)) < 0)
            return -ENOMEM;
        found[used++] = (struct nsi_id_range){ids[0], ids[1], ids[2]};
    }
    *ranges = found;
    *count = used;
    found = NULL;
    return 0;
}

int nsi_task_read_uid_map(int task_fd, struct nsi_id_range **ranges, size_t *count)
{
    return read_id_map(task_fd, "uid_map", ranges, count);
}

int nsi_task_read_gid_map(int task_fd, struct nsi_id_range **ranges, size_t *count)
{
    return read_id_map(task_fd, "gid_map", ranges, count);
}
