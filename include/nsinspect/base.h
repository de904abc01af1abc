/* Definitions that the other headers share. Programs include <nsinspect.h>. */
#ifndef NSINSPECT_BASE_H
#define NSINSPECT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
#define NSI_API extern "C" __attribute__((visibility("default")))
#else
#define NSI_API __attribute__((visibility("default")))
#endif

/* The version of these headers, as in: #if NSI_VERSION >= NSI_MAKE_VERSION(1, 2, 0) */
#define NSI_MAKE_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#define NSI_VERSION NSI_MAKE_VERSION(1, 2, 0)

/* Returns the NSI_VERSION of the library that the program is running with. */
NSI_API unsigned nsi_version(void);

#endif
