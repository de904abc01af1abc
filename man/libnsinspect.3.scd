libnsinspect(3)

# NAME

libnsinspect - inspect Linux processes, namespaces and container confinement

# SYNOPSIS

```
#include <nsinspect.h>

cc program.c $(pkg-config --cflags --libs nsinspect)
```

# DESCRIPTION

The library reads procfs from the host's side. It needs Linux 5.10, holds no
global state, and never prints or exits. The headers under _nsinspect/_ give
each prototype, and say who owns what.

Start each struct that you fill from its macro, such as *NSI_QUERY_INIT*. The
structs that the library hands out live as long as the object that they came
from. Many threads may read an object, as long as none is loading more into it.

## Snapshots

*nsi_snapshot_take*(), *nsi_snapshot_free*()
	Read the processes, fields and kinds of namespace that a query names, and no
	more. A process that exits meanwhile is left out.

*nsi_snapshot_task*(), *nsi_snapshot_task_count*(), *nsi_snapshot_find_process*()
	Threads, with parent, start time, PIDs at each depth, ids, capabilities,
	seccomp mode, cgroups and namespaces.

*nsi_snapshot_namespace*(), *nsi_snapshot_namespace_count*(), *nsi_snapshot_find_namespace*(), *nsi_kind_name*()
	Namespaces, with parent, owner, and the processes, threads, descriptors,
	sockets and bind mounts that hold each.

*nsi_snapshot_is_partial*()
	Whether procfs hides processes from the caller.

*nsi_snapshot_load*(), *nsi_task_open*()
	Read more of one task, or open its directory in procfs, unless its PID has been
	reused.

*nsi_for_each*()
	Spread a loop over threads as a scan does, for example to load many tasks.

## Mounts

*nsi_mounts_read*(), *nsi_mounts_parse*(), *nsi_mounts_free*()
	A task's mount table, with its paths decoded.

*nsi_mounts_get*(), *nsi_mounts_count*(), *nsi_mounts_find*()
	Its entries, by position or by id.

## Inside another process

*nsi_pid_to_inner*(), *nsi_pid_to_outer*()
	Translate a PID to and from another process's PID namespace.

*nsi_task_fork_inside*()
	Call a function in a child that has joined a task's namespaces, and copy its
	data back.

## Confinement

*nsi_check_run*(), *nsi_check_free*()
	Judge containers, each described by its init and its cgroup, by the rules of
	*rtprobe-pidcheck*(1). Before it reports anything, it sleeps and looks again.

*nsi_check_verdict*(), *nsi_check_finding*(), *nsi_rule_name*()
	The outcome. What could not be seen gives *NSI_UNKNOWN*, never *NSI_CLEAN*.

*nsi_check_snapshot*(), *nsi_check_owner*(), *nsi_check_is_unsettled*()
	The last look, each task's container in it, and whether something arose too
	late to be judged.

## Timing

*nsi_clock_now_ns*(), *nsi_time_clock*()
	The monotonic clock, and what a reading costs.

*nsi_child_spawn*(), *nsi_child_wait*()
	Run a program in a given cgroup and namespaces, with time stamps.

*nsi_time_exec*(), *nsi_time_fork*(), *nsi_time_clone*(), *nsi_time_unshare*(), *nsi_time_setns*(), *nsi_time_network_teardown*(), *nsi_time_in_child*()
	One sample of what a system call costs. These fork.

# RETURN VALUE

A function that can fail returns a negative errno, and writes its outputs only
on success.

*-ESRCH*
	The task is gone, or its PID is another's by now.

*-EACCES*
	The caller may not read it.

*-EBADMSG*
	A file is not in the format of procfs.

*-E2BIG*
	The caller has set a field of a later release.

# CAVEATS

*NSI_READ_SOCKETS* borrows each socket with *pidfd_getfd*(2). With the net_cls
or net_prio controllers of cgroup v1, the kernel then gives the socket the
caller's class and priority. It works only on a procfs of the caller's own PID
namespace.

# SEE ALSO

*rtprobe*(1), *namespaces*(7), *proc*(5)
