/*
 * libnsinspect tells which container a process is in. It also reads processes, namespaces and
 * container confinement from the host, and times the system calls that runtimes use to make
 * containers.
 *
 * A function that can fail returns a negative errno, and writes its outputs only on success. On
 * success it returns 0 unless its comment says otherwise. Besides the errors that a comment lists,
 * a function may pass on the error of a system call, or -ENOMEM.
 *
 * The library has no global state, never prints and never exits.
 */
#ifndef NSINSPECT_H
#define NSINSPECT_H

#include <nsinspect/check.h>
#include <nsinspect/container.h>
#include <nsinspect/cost.h>
#include <nsinspect/inside.h>
#include <nsinspect/mount.h>
#include <nsinspect/snapshot.h>
#include <nsinspect/spawn.h>
#include <nsinspect/task.h>

#endif
