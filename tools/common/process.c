#include "common/process.h"

#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/file.h"

#define START_TIME_FIELD 22

int64_t process_start_ticks(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/stat", pid);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    if (file_read(path, 4096, &text, NULL, &ignored) < 0)
        return 0;
    const char *field = strrchr(text, ')'); /* ends field 2, the name, which may hold anything */
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoll(field, NULL, 10) : 0;
}

bool process_shares_namespace(pid_t pid, const char *kind)
{
    AUTO_FREE char *their_path = xasprintf("/proc/%d/ns/%s", pid, kind);
    AUTO_FREE char *our_path = xasprintf("/proc/self/ns/%s", kind);
    struct stat theirs, ours;

    return stat(their_path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}
