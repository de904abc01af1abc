#include "common/path.h"

#include <string.h>
#include <unistd.h>

#include "common/alloc.h"

const char *path_below(const char *path, const char *dir)
{
    size_t length = strlen(dir);

    length -= length && dir[length - 1] == '/';
    if (strncmp(path, dir, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length;
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);

    return here ? xasprintf("%s/%s", here, path) : xstrdup(path);
}
