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

#endif
