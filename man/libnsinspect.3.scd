libnsinspect(3)

# NAME

libnsinspect - identify containers, and inspect Linux processes, namespaces and confinement

# SYNOPSIS

```
#include <nsinspect.h>

cc program.c $(pkg-config --cflags --libs nsinspect)
```

# DESCRIPTION

The library reads procfs from the host's side. It needs Linux 5.10, holds no
global state, and never prints or exits. The headers under _nsinspect/_ give
each function's prototype, ownership rules and errors.

Initialise each struct that you pass in with its macro, such as
*NSI_QUERY_INIT*. A struct that the library returns is valid until you free the
snapshot, list, mount table or check that it came from. Several threads may share
one resolver or snapshot. The exception is *nsi_snapshot_load*(): it writes to one task's
struct, and no other thread may use that struct until the call returns.

*NSI_VERSION* is the version of the headers, to compare with
*NSI_MAKE_VERSION*(_major_, _minor_, _patch_). *nsi_version*() returns that of the
running library.

## Containers

*nsi_resolver_new*(), *nsi_resolver_free*()
	Prepare for look-ups. The options can name another procfs, and more parent
	cgroups to trust.

*nsi_container_identify*(), *nsi_container_identify_pidfd*(), *nsi_container_identify_cgroup*(), *nsi_container_identify_cgroup_id*(), *nsi_identity_free*()
	Get the innermost container of a PID, a pidfd, a cgroup's path or a cgroup's
	id: its engine, id, pod, QoS class, owner and enclosing container. The answer
	is read from the names of cgroups, so see *CAVEATS*.

*nsi_engine_name*(), *nsi_qos_name*(), *nsi_certainty_name*()
	Get a value of an identity as text.

*nsi_containers_list*(), *nsi_containers_free*()
	List the running containers.

*nsi_containers_get*(), *nsi_containers_count*(), *nsi_containers_find*(), *nsi_containers_pod*()
	Get a container with its init and members, by position or by a member's PID,
	or get a pod with its containers.

*nsi_containers_records*(), *nsi_containers_snapshot*()
	Get the containers as *nsi_check_run*() takes them, and the snapshot that
	their members are from.

*nsi_cgroup_open*()
	Open a cgroup's directory, wherever its hierarchy is mounted.

## Snapshots

*nsi_snapshot_take*(), *nsi_snapshot_free*()
	Read the processes, fields and kinds of namespace that a query selects. A
	process that exits during the scan is left out. If the scan fails, the query's
	_failure_ names the file.

*nsi_snapshot_task*(), *nsi_snapshot_task_count*(), *nsi_snapshot_find_process*()
	Get a thread, with its parent, start time, PID in each namespace, user and
	group ids, capabilities, seccomp mode, cgroups and namespaces.

*nsi_snapshot_namespace*(), *nsi_snapshot_namespace_count*(), *nsi_snapshot_find_namespace*(), *nsi_kind_name*()
	Get a namespace, with its parent, its owner, and the processes, threads,
	descriptors, sockets and bind mounts that keep it alive.

*nsi_snapshot_is_partial*()
	Tell whether procfs hides processes from the caller.

*nsi_snapshot_load*(), *nsi_task_open*(), *nsi_task_open_pidfd*()
	Read more of one task, open its directory in procfs, or open a pidfd of it.
	All fail if its PID has been reused.

*nsi_task_read_command_line*(), *nsi_task_read_uid_map*(), *nsi_task_read_gid_map*()
	Read a task's arguments, and the ID maps of its user namespace.

*nsi_namespace_open*(), *nsi_kinds_to_clone_flags*()
	Get a descriptor of a namespace, even one that no process is in, and the flags
	that *setns*(2) takes.

*nsi_for_each*()
	Run a loop on several threads, for example to load many tasks.

## Mounts

*nsi_mounts_read*(), *nsi_mounts_parse*(), *nsi_mounts_free*()
	Read a task's mount table, and decode the escapes in its paths.

*nsi_mounts_get*(), *nsi_mounts_count*(), *nsi_mounts_find*()
	Get a mount, by position or by id.

## Inside another process

*nsi_pid_to_inner*(), *nsi_pid_to_outer*()
	Translate a PID to and from another process's PID namespace.

*nsi_task_fork_inside*()
	Call a function in a child that has joined a task's namespaces, and copy the
	function's data back to the caller.

## Confinement

*nsi_check_run*(), *nsi_check_free*()
	Check containers against the rules of *rtprobe-pidcheck*(1). Take them from
	*nsi_containers_list*(), or describe each by its init process and its cgroup.
	The check confirms each finding by scanning again, which can take about 10
	seconds with the default options. The option _is_cancelled_ can end it sooner.

*nsi_check_verdict*(), *nsi_check_finding*(), *nsi_rule_name*()
	Get the results. A container that could not be fully checked is never
	*NSI_CLEAN*: its verdict is *NSI_UNKNOWN* unless a violation was found.

*nsi_check_snapshot*(), *nsi_check_owner*(), *nsi_check_is_unsettled*()
	Get the snapshot of the last scan, the container of each task in it, and
	whether a finding appeared too late to be confirmed.

## Timing

*nsi_clock_now_ns*(), *nsi_time_clock*()
	Read the monotonic clock, and measure how long a reading takes.

*nsi_child_spawn*(), *nsi_child_wait*()
	Run a program in a given cgroup and namespaces, with time stamps.

*nsi_time_exec*(), *nsi_time_fork*(), *nsi_time_clone*(), *nsi_time_unshare*(), *nsi_time_setns*(), *nsi_time_network_teardown*(), *nsi_time_in_child*()
	Time a system call once. These functions fork.

# RETURN VALUE

A function that can fail returns a negative errno, and writes its outputs only
on success.

*-ESRCH*
	The task is gone, or its PID has been reused.

*-EACCES*
	The caller may not read the task.

*-ENOENT*
	The process or cgroup is in no container that the library can recognise.

*-ENODATA*
	It is in the caller's own container, whose name a cgroup namespace hides.

*-ECANCELED*
	The check was cancelled.

*-EBADMSG*
	A file is not in the format of procfs.

*-E2BIG*
	The caller has set a struct field that only a later release supports.

# CAVEATS

Whoever may create a cgroup may name it after another container. Base a security
decision only on an identity whose _certainty_ is *NSI_CERTAIN*. A nested
container is *NSI_CLAIMED*, so follow _enclosing_ to the one that is certain.

*NSI_READ_SOCKETS* duplicates each socket with *pidfd_getfd*(2). With the
net_cls or net_prio controllers of cgroup v1, the kernel then gives the socket
the caller's network class ID and priority. The flag works only on a procfs of
the caller's own PID namespace.

# SEE ALSO

*rtprobe*(1), *namespaces*(7), *proc*(5)
