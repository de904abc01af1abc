/* Which package has the symbols of a stripped file. */
#pragma once

/* Returns NULL if no installed package owns `path`. The caller frees the name. */
char *debug_package_for(const char *path);
