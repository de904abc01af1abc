/* Prints messages and a progress bar on stderr. Control characters are escaped. */
#pragma once

#include <stddef.h>

/* "rtprobe: TEXT" on a line of its own. */
__attribute__((format(printf, 1, 2))) void message(const char *format, ...);

/* The next call or message overwrites the bar. It is shown only if stderr is a terminal. */
void progress_show(const char *title, size_t done, size_t total);
void progress_clear(void);
