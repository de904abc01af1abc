"""Sets up real containers and processes for pidcheck, ns and audit to inspect."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, CGROUP_ROOT, Json, cgroup_hierarchies, make_cgroup_dir, wait_for

ACTOR = BUILD / "tests" / "actor"
NAMESPACES = ("pid", "mount", "network", "ipc", "uts")
APPLETS = "sh sleep true cat ls mkdir mount umount unshare nsenter chroot setsid nc"
NOBODY_ID = 65534
NOBODY = ["setpriv", f"--reuid={NOBODY_ID}", f"--regid={NOBODY_ID}", "--clear-groups"]


def namespace_of(pid: int | str, kind: str) -> int:
    return os.stat(f"/proc/{pid}/ns/{kind}").st_ino


def find_process(*argv: object) -> int:
    """Waits for a process with exactly that command line."""
    wanted = "".join(f"{word}\0" for word in argv).encode()

    def search() -> int | None:
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                if Path("/proc", name, "cmdline").read_bytes() == wanted:
                    return int(name)
            except OSError:
                pass
        return None

    return wait_for(search, f"the process {argv}")


def marked_sleep() -> list[str]:
    """A command that find_process() can tell from every other."""
    return ["sleep", str(100_000 + secrets.randbelow(10**8))]


def move(pid: int, cgroup: str) -> None:
    """Moves the process into that cgroup, in each hierarchy that has it."""
    for top in cgroup_hierarchies():
        if (top / cgroup.lstrip("/")).is_dir():
            (top / cgroup.lstrip("/") / "cgroup.procs").write_text(str(pid))


def in_cgroup(cgroup: str) -> list[str]:
    """A command prefix that runs the command in that cgroup."""
    directories = [top / cgroup.lstrip("/") for top in cgroup_hierarchies()]
    files = " ".join(str(path / "cgroup.procs") for path in directories if path.is_dir())
    return ["sh", "-c", 'for file in $0; do echo 0 > "$file"; done; exec "$@"', files]


@dataclass
class Container:
    stage: "Stage"
    id: str
    runtime: list[str]  # the runtime's command line, up to the verb
    bundle: Path
    cgroup: str
    pid: int = 0

    @property
    def rootfs(self) -> Path:
        return self.bundle / "rootfs"

    def call(self, *args: object, check: bool = True) -> None:
        """Runs the runtime. No pipes: a container would inherit them and hold them open."""
        with tempfile.TemporaryFile("w+") as log, tempfile.TemporaryFile() as empty:
            # runsc gives its stdio files to nobody, so it must not get the machine's /dev/null.
            done = subprocess.run([*self.runtime, *map(str, args)],
                                  stdin=empty if self.runtime[0] == "runsc" else subprocess.DEVNULL,
                                  stdout=log, stderr=log, timeout=120, check=False)
            log.seek(0)
            if check and done.returncode:
                raise RuntimeError(f"{self.runtime[-3:]} {args}: {log.read()}")

    def exec(self, *argv: object) -> None:
        """Starts a command inside, and does not wait for it."""
        self.call("exec", "--detach", self.id, *argv)

    def exec_sleep(self, *prefix: object) -> int:
        """Starts `PREFIX... sleep` inside, and returns the host PID of the sleep."""
        sleep = marked_sleep()
        self.exec(*prefix, *sleep)
        return find_process(*sleep)


class Stage:
    """Starts containers and processes, and removes them when its `with` block ends.

    `roots` holds the flags that make rtprobe find the containers.
    """

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="stage", dir="/var/tmp"))
        self.directory.chmod(0o755)
        self.state = self.directory / "state"
        self.state.mkdir()
        self.roots = ["--root", str(self.state)]
        self.cgroup = f"/rtprobe-stage-{secrets.token_hex(4)}"
        self.containers: list[Container] = []
        self.processes: list[subprocess.Popen[str]] = []
        self.mounts: list[Path] = []
        self.make_cgroup("")

    def __enter__(self) -> "Stage":
        return self

    def make_cgroup(self, name: str) -> str:
        """Makes a cgroup below the stage's, and returns its path."""
        path = Path(self.cgroup, name)
        for top in cgroup_hierarchies():
            directory = top
            for part in path.parts[1:]:
                directory /= part
                if not directory.is_dir():
                    make_cgroup_dir(directory)
        return str(path)

    def _runtime(self, name: str, usual_root: bool) -> list[str]:
        command = [name] if usual_root else [name, "--root", str(self.state / name)]
        if name == "runsc":
            return [*command, "--network=none"]
        if name == "crun" and (CGROUP_ROOT / "unified").is_dir():  # it refuses hybrid cgroups
            hide = f'mount -t tmpfs -o mode=1777 hidden {CGROUP_ROOT}/unified && exec "$@"'
            return ["unshare", "--mount", "sh", "-c", hide, "sh", *command]
        return command

    def _make_rootfs(self, rootfs: Path) -> None:
        for name in ("bin", "proc", "dev", "sys", "tmp", "etc"):
            (rootfs / name).mkdir(parents=True)
        for source in (Path(shutil.which("busybox") or "/bin/busybox"), ACTOR):
            shutil.copy(source, rootfs / "bin")
        for applet in APPLETS.split():
            (rootfs / "bin" / applet).symlink_to("busybox")

    def _make_rootless(self, container: Container, runtime: str, config: Json) -> None:
        """Makes the runtime run as `nobody`, with a delegated cgroup if the config names one."""
        linux, mapping = config["linux"], [{"containerID": 0, "hostID": NOBODY_ID, "size": 1}]
        linux.update(uidMappings=mapping, gidMappings=mapping)
        linux["namespaces"].append({"type": "user"})
        session = self.make_cgroup("user/session")
        (self.state / runtime).mkdir(exist_ok=True)
        owned = [container.bundle, self.state / runtime]
        if "cgroupsPath" in linux:
            linux["cgroupsPath"] = container.cgroup = f"{self.cgroup}/user/{container.id}"
            owned += [top / self.cgroup[1:] / "user" for top in cgroup_hierarchies()]
        subprocess.run(["chown", "-hR", f"{NOBODY_ID}:{NOBODY_ID}", *owned], check=True)
        at = container.runtime.index(runtime)
        container.runtime[at:at] = [*NOBODY, "env", f"XDG_RUNTIME_DIR={self.state}"]
        container.runtime[:0] = in_cgroup(session)

    def run(self, runtime: str = "runc", *, name: str | None = None,
            args: Sequence[str] = ("sleep", "1000000"), without: Sequence[str] = (),
            join: dict[str, object] | None = None, capabilities: Sequence[str] = (),
            cgroup: str | None = None, usual_root: bool = False, start: bool = True,
            rootless: bool = False, edit: Callable[[Json], object] | None = None) -> Container:
        """Starts a busybox container.

        `without` and `join` name namespaces as config.json does; `capabilities` lack the
        CAP_ prefix. `edit` is called on the finished config.
        """
        name = name or f"c{secrets.token_hex(6)}"
        container = Container(self, name, self._runtime(runtime, usual_root),
                              self.directory / f"bundle{len(self.containers)}",
                              cgroup or f"{self.cgroup}/{len(self.containers)}")
        self._make_rootfs(container.rootfs)
        paths = join or {}
        granted = [f"CAP_{capability}" for capability in capabilities]
        config: Json = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs"},
            "process": {
                "args": list(args), "cwd": "/", "env": ["PATH=/bin"], "user": {"uid": 0, "gid": 0},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), granted),
            },
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                       {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
            "linux": {
                "cgroupsPath": container.cgroup,
                "namespaces": [
                    {"type": kind} | ({"path": str(paths[kind])} if kind in paths else {})
                    for kind in NAMESPACES if kind not in without],
            },
        }
        if edit:
            edit(config)
        if rootless:
            self._make_rootless(container, runtime, config)
        (container.bundle / "config.json").write_text(json.dumps(config))
        self.containers.append(container)
        pid_file = container.bundle / "pid"
        container.call("create", "--bundle", container.bundle, "--pid-file", pid_file, name)
        container.pid = int(pid_file.read_text())
        if start:
            container.call("start", name)
        return container

    def spawn(self, *argv: object, cgroup: str | None = None) -> "subprocess.Popen[str]":
        """Starts a command on the host, in the stage's cgroup "host" or the one given."""
        process = subprocess.Popen(
            [*in_cgroup(cgroup or self.make_cgroup("host")), *map(str, argv)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd="/")
        self.processes.append(process)
        return process

    def spawn_sleep(self, *prefix: object, cgroup: str | None = None) -> int:
        """Starts `PREFIX... sleep` on the host, and returns the PID of the sleep."""
        sleep = marked_sleep()
        self.spawn(*prefix, *sleep, cgroup=cgroup)
        return find_process(*sleep)

    def act(self, *steps: object, prefix: Sequence[object] = (),
            cgroup: str | None = None) -> tuple[int, int]:
        """Runs tests/programs/actor.c. Returns its PID, and the TID that took the last step."""
        process = self.spawn(*prefix, ACTOR, *steps, cgroup=cgroup)
        assert process.stdout
        return process.pid, int(process.stdout.readline().split()[1])

    def bind(self, source: object, name: str) -> Path:
        """Binds a file, such as a namespace, into the stage's directory."""
        target = self.directory / name
        target.touch()
        subprocess.run(["mount", "--bind", str(source), str(target)], check=True)
        self.mounts.append(target)
        return target

    def _remove_cgroups(self) -> bool:
        for top in cgroup_hierarchies():
            for directory, _, _ in os.walk(top / self.cgroup[1:], topdown=False):
                try:
                    if "freezer" in top.name:
                        Path(directory, "freezer.state").write_text("THAWED")
                    for pid in map(int, Path(directory, "cgroup.procs").read_text().split()):
                        if pid > 1:  # a process outside our PID namespace shows as 0
                            os.kill(pid, signal.SIGKILL)
                    os.rmdir(directory)
                except OSError:
                    pass
        for process in self.processes:
            process.poll()
        return not any((top / self.cgroup[1:]).exists() for top in cgroup_hierarchies())

    def __exit__(self, *_: object) -> None:
        for container in self.containers:
            if "runsc" in container.runtime:
                container.call("delete", "--force", container.id, check=False)
        wait_for(self._remove_cgroups, "the stage's cgroups to empty")
        for container in self.containers:
            if "--root" not in container.runtime:
                container.call("delete", "--force", container.id, check=False)
        for process in self.processes:
            with process:
                process.kill()
        for target in self.mounts:
            subprocess.run(["umount", str(target)], check=True)
        shutil.rmtree(self.directory)
