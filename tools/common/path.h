/* Paths as text. Nothing here follows a link. */
#pragma once

/* If `path` is `dir` or lies below it, returns the rest of `path` ("" or "/a/b"). Else NULL. */
const char *path_below(const char *path, const char *dir);

/* Puts the working directory in front of a relative path. The caller frees the result. */
char *path_absolute(const char *path);
