/* Runs a fuzz target on every file of a directory, for builds without libFuzzer. */
#include <fcntl.h>
#include <glob.h>

#include "common/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    AUTO_FREE char *pattern = xasprintf("%s/*", argv[1]);
    glob_t files;

    EXPECT(glob(pattern, 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_CLOSE int fd = open(files.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        AUTO_FREE char *bytes = NULL;
        size_t length;

        fprintf(stderr, "%s\n", files.gl_pathv[i]);
        EXPECT(fd >= 0 && fd_read_all(fd, (size_t)1 << 20, &bytes, &length) == 0);
        LLVMFuzzerTestOneInput((const uint8_t *)bytes, length);
    }
    globfree(&files);
    return 0;
}
