"""A wrapper for a runtime that reads CPU time and memory from the kernel's accounts of processes.

    metered.py LOG RUNTIME ARGUMENT...

rtprobe reads cgroups, so this is an independent reading. Each call appends a line of JSON to LOG.
`start` also uses CPU time and memory, both beside the runtime and in the container's cgroup.
"""

import os
import resource
import sys
import time

VERBS = {"create", "start", "kill", "delete", "run"}
LOAD_BYTES = 200 << 20
LOAD_NS = 700_000_000


def read(path: str) -> str:
    with open(path) as file:
        return file.read()


def cpu_ns(who: int) -> int:
    usage = resource.getrusage(who)
    return round((usage.ru_utime + usage.ru_stime) * 1e9)


def cpu_ns_of(pid: int) -> int:
    return time.clock_gettime_ns(~pid << 3 | 2)  # the ID that clock_getcpuclockid() returns


def private_bytes(pid: int) -> int:
    return 1024 * int(read(f"/proc/{pid}/smaps_rollup").split("Pss_Anon:")[1].split()[0])


def join_cgroups_of(pid: int) -> None:
    for line in read(f"/proc/{pid}/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        top = f"/sys/fs/cgroup/{controllers}"
        if os.path.exists(f"{top}/cgroup.procs"):
            # Where only a subtree is mounted, the kernel's path has more in front.
            while not os.path.isdir(top + path):
                path = path[path.index("/", 1):]
            with open(f"{top}{path}/cgroup.procs", "w") as members:
                members.write(str(os.getpid()))


def use_cpu_and_memory() -> bytes:
    end = time.process_time_ns() + LOAD_NS
    held = b"x" * LOAD_BYTES
    while time.process_time_ns() < end:
        pass
    return held


def load(init: int) -> dict[str, int]:
    (ready, tell), (awaited, release) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        os.close(release)
        join_cgroups_of(init)
        held = use_cpu_and_memory()
        os.write(tell, b".")
        os.read(awaited, 1)
        os._exit(0)
    os.close(tell)
    held = use_cpu_and_memory()
    assert os.read(ready, 1) and held
    memory = {"runtime_bytes": private_bytes(os.getpid()), "container_bytes": private_bytes(child)}
    os.close(release)
    usage = os.wait4(child, 0)[2]
    return memory | {"container_ns": round((usage.ru_utime + usage.ru_stime) * 1e9)}


def main(log: str, *command: str) -> None:
    verb = next((word for word in command if word in VERBS), None)
    if not verb:
        os.execvp(command[0], command)
    code = os.waitstatus_to_exitcode(os.waitpid(os.posix_spawnp(command[0], command, os.environ),
                                                0)[1])
    reading = {"container_ns": 0}
    calls_ns = cpu_ns(resource.RUSAGE_CHILDREN)
    if verb == "create" and code == 0:
        init = int(read(command[command.index("--pid-file") + 1]))
        reading["container_ns"] = cpu_ns_of(init)
        with open(f"{log}.pid", "w") as file:
            file.write(f"{init} {reading['container_ns']}")
    if verb == "start" and code == 0:
        init, earlier_ns = map(int, read(f"{log}.pid").split())
        reading = load(init)
        reading["container_ns"] += cpu_ns_of(init) - earlier_ns
    with open(log, "a") as file:
        # Without the json module, which takes seconds to import under emulation.
        reading["runtime_ns"] = calls_ns + cpu_ns(resource.RUSAGE_SELF)
        print(str({"verb": verb, **reading}).replace("'", '"'), file=file)
    os._exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
