"""Throw-away dockerd, Podman and containerd, each in mount and network namespaces of its own.

    with Docker() as docker:
        pid = docker.run("web", "--cap-add", "SYS_ADMIN")
        probe.run("pidcheck", "web", env=probe.env | docker.env)

Each has IMAGE (busybox) loaded and cannot reach a registry. Each uses its default paths, as on
users' hosts, but these are private: scripts/contained mounts an empty /run, and a tmpfs covers
/var/lib while any daemon runs. A setting differs from the default only for the reason beside it.
All use the cgroupfs driver below a cgroup of their own, because the cgroup tree is the host's.
"""

import hashlib
import io
import json
import os
import secrets
import shutil
import signal
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from harness import Json, remove_cgroups, require, require_root, wait_for

IMAGE = "localhost/busybox:test"
HOLD = ["/bin/sleep", "3600"]

# Daemons write to fixed paths, so tmpfs mounts keep that off the host. One also hides the v2
# hierarchy, because crun refuses hybrid cgroups.
CONFINE = """
for directory in /etc/docker /etc/cni /dev/shm /sys/fs/cgroup/unified; do
    [ ! -d $directory ] || mount -t tmpfs private $directory || exit
done
mount --bind -o ro /proc/sys/kernel/keys /proc/sys/kernel/keys
mount --make-rshared /
busybox ip link set lo up
echo ready
exec sleep infinity
"""

CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")

Self = TypeVar("Self", bound="Daemon")


def tar_of(files: dict[str, bytes], links: dict[str, str] | None = None) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            if name.endswith("/"):
                member.type = tarfile.DIRTYPE
            archive.addfile(member, io.BytesIO(content))
        for name, target in (links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return buffer.getvalue()


def busybox_layer() -> bytes:
    busybox = Path(shutil.which("busybox") or "")
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    return tar_of({"bin/": b"", "tmp/": b"", "bin/busybox": busybox.read_bytes()},
                  {f"bin/{name}": "busybox" for name in applets if name != "busybox"})


def docker_archive(layers: list[bytes], name: str = IMAGE,
                   settings: dict[str, object] | None = None) -> bytes:
    """An image as `docker save` writes it."""
    digests = [hashlib.sha256(layer).hexdigest() for layer in layers]
    config = json.dumps({
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine], "os": "linux",
        "config": settings or {"Cmd": HOLD, "Env": ["PATH=/bin"]},
        "history": [{} for _ in layers],
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
    }).encode()
    config_name = hashlib.sha256(config).hexdigest() + ".json"
    paths = [f"{digest}.tar" for digest in digests]
    manifest = json.dumps([{"Config": config_name, "RepoTags": [name], "Layers": paths}]).encode()
    return tar_of({"manifest.json": manifest, config_name: config, **dict(zip(paths, layers))})


@contextmanager
def mounted(target: Path, *source: str | Path) -> Iterator[None]:
    target.mkdir(exist_ok=True)
    subprocess.run(["mount", *source, target], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", target], check=True)


class Daemon:
    """`env` points clients and rtprobe at `socket`. `runtimes` registers more runtimes by name."""

    programs: tuple[str, ...] = ()
    variable = ""
    alive = 0  # how many daemons share the tmpfs on /var/lib

    def __init__(self, runtimes: dict[str, str] | None = None) -> None:
        require_root()
        require("busybox", "runc", "crun", *self.programs)
        assert os.environ.get("RTPROBE_CONTAINED"), "run this through scripts/contained"
        self.runtimes = {"crun": str(shutil.which("crun"))} | (runtimes or {})
        self.directory = Path(tempfile.mkdtemp(prefix="rtd", dir="/var/tmp"))
        self.socket = self.choose_socket()
        self.cgroup = f"/rtprobe-test-{secrets.token_hex(4)}"
        self.env = {self.variable: f"unix://{self.socket}"}
        self.processes: list[subprocess.Popen[bytes]] = []
        self.confined = False
        self.undo = ExitStack()
        self.mount_data()
        self.holder = subprocess.Popen(["unshare", "--mount", "--net", "sh", "-c", CONFINE],
                                       stdout=subprocess.PIPE)
        self.enter = ["nsenter", "--mount", "--net", f"--target={self.holder.pid}"]

    def __enter__(self: Self) -> Self:
        try:
            assert self.holder.stdout and self.holder.stdout.readline() == b"ready\n"
            self.confined = True
            self.start()
            archive = self.directory / "busybox.tar"
            archive.write_bytes(docker_archive([busybox_layer()]))
            self.load(archive)
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.remove_containers()
        finally:
            self.stop()

    def choose_socket(self) -> Path:
        raise NotImplementedError

    def data_names(self) -> list[str]:
        """The daemon's directories in /var/lib. Each is kept under that name in `directory`."""
        raise NotImplementedError

    def mount_data(self) -> None:
        """Mounts in the test's own namespace, because rtprobe reads the engines' files too."""
        if not Daemon.alive:
            self.undo.enter_context(mounted(Path("/var/lib"), "-t", "tmpfs", "private"))
        Daemon.alive += 1
        for name in self.data_names():
            data, usual = self.directory / name, Path("/var/lib", name)
            assert not usual.is_mount(), f"another daemon uses {usual}"
            data.mkdir()
            self.undo.enter_context(mounted(usual, "--bind", data))

    def start(self) -> None:
        """Starts the daemon. After kill(), restarts it on the same data."""
        raise NotImplementedError

    def client(self) -> list[str]:
        raise NotImplementedError

    def load(self, archive: Path) -> None:
        self.cli("load", "--input", archive)

    def run(self, name: str, *options: str, command: list[str] = HOLD) -> int:
        """Starts a container with options of the engine's own client, and returns its PID."""
        raise NotImplementedError

    def remove_containers(self) -> None:
        if ids := self.cli("ps", "--all", "--quiet").split():
            self.cli("kill", *ids, check=False)
            self.cli("rm", "--force", *ids)

    def contents(self) -> list[str]:
        """Every container, image and whatever else a client could leave behind."""
        return sorted(self.cli("ps", "--all", "--quiet").split()
                      + self.cli("images", "--all", "--quiet").split()
                      + self.cli("volume", "ls", "--quiet").split())

    def cli(self, *args: object, check: bool = True) -> str:
        done = subprocess.run([*self.enter, *self.client(), *map(str, args)], text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()

    def spawn(self, socket: Path, *argv: object) -> None:
        log = self.directory / "log"
        socket.unlink(missing_ok=True)
        self.undo.callback(socket.unlink, missing_ok=True)
        with log.open("ab") as output:
            process = subprocess.Popen([*self.enter, *map(str, argv)], stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=output)
        self.processes.append(process)
        wait_for(lambda: socket.exists() or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    def spawn_containerd(self, socket: Path, disabled: str, more: str = "") -> None:
        """The opt plugin would make /opt/containerd, and the aufs plugin would load a module."""
        config = self.directory / "containerd.toml"
        config.write_text(f"""version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt",
                                "io.containerd.snapshotter.v1.aufs", {disabled}]
            {more}""")
        self.spawn(socket, "containerd", "--config", config)

    def kill(self) -> None:
        """Sends SIGKILL to the process that serves the API. Its containers keep running."""
        process = self.processes.pop()
        process.kill()
        process.wait()

    def members(self) -> list[int]:
        """Daemons, shims and monitors: the processes in our mount namespace."""
        ours = os.readlink(f"/proc/{self.holder.pid}/ns/mnt")
        found = []
        for link in Path("/proc").glob("[0-9]*/ns/mnt"):
            try:
                if os.readlink(link) == ours and int(link.parts[2]) != self.holder.pid:
                    found.append(int(link.parts[2]))
            except OSError:
                continue
        return found

    def stop(self) -> None:
        def none_left() -> bool:
            members = self.members()
            for pid in members:
                try:
                    os.kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    continue
            return not members

        if self.confined:  # until then, the holder's mount namespace may be our own
            wait_for(none_left)
        for process in [*self.processes, self.holder]:
            process.kill()
            process.communicate()
        wait_for(lambda: remove_cgroups(self.cgroup))
        Daemon.alive -= 1
        self.undo.close()
        shutil.rmtree(self.directory)


class Docker(Daemon):
    """Uses the system's containerd, as packaged.

    If a `Containerd` already has those paths, it uses the ones that dockerd gives to a containerd
    that it starts itself.
    """

    programs = ("dockerd", "docker", "containerd")
    variable = "DOCKER_HOST"

    def __init__(self, runtimes: dict[str, str] | None = None) -> None:
        self.embedded = CONTAINERD_SOCKET.exists()
        self.containerd_socket = (Path("/run/docker/containerd/containerd.sock") if self.embedded
                                  else CONTAINERD_SOCKET)
        super().__init__(runtimes)

    def choose_socket(self) -> Path:
        return Path("/run/docker.sock")

    def data_names(self) -> list[str]:
        return ["docker"] if self.embedded else ["docker", "containerd"]

    def start(self) -> None:
        paths = f"""
            root = "/var/lib/docker/containerd/daemon"
            state = "/var/run/docker/containerd/daemon"
            grpc.address = "{self.containerd_socket}"
            """ if self.embedded else ""
        if not self.processes:  # Docker's own package of containerd also disables CRI
            self.spawn_containerd(self.containerd_socket, '"io.containerd.grpc.v1.cri"', paths)
        config = self.directory / "daemon.json"
        config.write_text(json.dumps({
            "cgroup-parent": self.cgroup, "exec-opts": ["native.cgroupdriver=cgroupfs"],
            # The default bridge and its firewall rules would load kernel modules.
            "bridge": "none", "iptables": False, "ip-forward": False,
            "runtimes": {name: {"path": path} for name, path in self.runtimes.items()},
        }))
        Path("/run/docker.pid").unlink(missing_ok=True)
        self.spawn(self.socket, "dockerd", "--config-file", config,
                   f"--containerd={self.containerd_socket}")
        self.cli("version")

    def client(self) -> list[str]:
        # Prefer the distribution's client, whose API version matches its daemon.
        return [shutil.which("docker", path="/usr/bin") or "docker", f"--host=unix://{self.socket}"]

    def run(self, name: str, *options: str, command: list[str] = HOLD) -> int:
        """The container has no network, unless `options` name one."""
        network = [] if any(word.startswith("--net") for word in options) else ["--network=none"]
        self.cli("run", "--detach", "--name", name, *network, *options, IMAGE, *command)
        return int(self.cli("inspect", "--format", "{{.State.Pid}}", name))


class Podman(Daemon):
    programs = ("podman",)
    variable = "CONTAINER_HOST"
    default_runtime = "runc"

    def __init__(self, runtimes: dict[str, str] | None = None, usual_paths: bool = True) -> None:
        self.usual_paths = usual_paths
        super().__init__(runtimes)

    def choose_socket(self) -> Path:
        """Not the default one, so that as_local_user() can show a Podman with no service."""
        return self.directory / "api.sock"

    def data_names(self) -> list[str]:
        return ["containers"] if self.usual_paths else []

    def start(self) -> None:
        # The default limits need CAP_SYS_RESOURCE, networks are kept in /etc, and events go to the
        # host's journal. The storage is named because the host's storage.conf may move it.
        data, run = ("/var/lib", "/run") if self.usual_paths else (self.directory,
                                                                   self.directory / "run")
        runtimes = "\n".join(f'{name} = ["{path}"]' for name, path in self.runtimes.items())
        (self.directory / "containers.conf").write_text(f"""
            [containers]
            default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
            [network]
            network_config_dir = "{self.directory}/networks"
            [engine]
            runtime = "{self.default_runtime}"
            cgroup_manager = "cgroupfs"
            events_logger = "none"
            tmp_dir = "{run}/libpod"
            [engine.runtimes]
            {runtimes}""")
        (self.directory / "storage.conf").write_text(f"""
            [storage]
            driver = "overlay"
            graphroot = "{data}/containers/storage"
            runroot = "{run}/containers/storage"
            """)
        self.spawn(self.socket, *self.client(), "system", "service", "--time=0",
                   f"unix://{self.socket}")

    def as_local_user(self) -> list[str]:
        """A command prefix that selects this Podman's storage, but not its service."""
        return ["env", "-u", "CONTAINER_HOST", f"CONTAINERS_CONF={self.directory}/containers.conf",
                f"CONTAINERS_STORAGE_CONF={self.directory}/storage.conf"]

    def client(self) -> list[str]:
        return [*self.as_local_user(), "podman"]

    def run(self, name: str, *options: str, command: list[str] = HOLD) -> int:
        """The container has no network, unless `options` name one."""
        network = [] if any(word.startswith("--net") for word in options) else ["--network=none"]
        self.cli("run", "--detach", "--name", name, f"--cgroup-parent={self.cgroup}", *network,
                 *options, IMAGE, *command)
        return int(self.cli("inspect", "--format", "{{.State.Pid}}", name))


class Containerd(Daemon):
    """Serves CRI on the same socket. Pods share the daemon's network, unless `cni` is set."""

    programs = ("containerd", "ctr")
    variable = "CONTAINER_RUNTIME_ENDPOINT"

    def __init__(self, *args: Any, cni: bool = False, **options: Any) -> None:
        super().__init__(*args, **options)
        self.cni = cni
        self.env["CONTAINERD_ADDRESS"] = str(self.socket)

    def choose_socket(self) -> Path:
        return CONTAINERD_SOCKET

    def data_names(self) -> list[str]:
        return ["containerd"]

    def start(self) -> None:
        # No registry has the default pause image, and a lower OOM score needs CAP_SYS_RESOURCE.
        cri = 'plugins."io.containerd.grpc.v1.cri"'
        networks = self.directory / "networks"
        networks.mkdir(exist_ok=True)
        if self.cni:
            (networks / "pods.conf").write_text(json.dumps({
                "cniVersion": "0.4.0", "name": "pods", "type": "ptp",
                "ipam": {"type": "host-local", "subnet": "198.18.0.0/24"}}))
        handlers = "".join(f"""
            [{cri}.containerd.runtimes.{name}]
            runtime_type = "io.containerd.runc.v2"
            options.BinaryName = "{path}"
            """ for name, path in ({"runc": "runc"} | self.runtimes).items())
        self.spawn_containerd(self.socket, "", f"""
            [{cri}]
            sandbox_image = "{IMAGE}"
            restrict_oom_score_adj = true
            cni.bin_dir = "/usr/lib/cni"
            cni.conf_dir = "{networks}"
            {handlers}""")

    def client(self) -> list[str]:
        return ["ctr", f"--address={self.socket}"]

    def load(self, archive: Path) -> None:
        for namespace in "default", "k8s.io":
            self.cli("-n", namespace, "images", "import", archive)
        wait_for(lambda: self.cri("ImageService/ImageStatus", {1: {1: IMAGE}}, check=False))

    def run(self, name: str, *options: str, command: list[str] = HOLD) -> int:
        """Starts it in the containerd namespace `default`."""
        self.cli("run", "--detach", "--null-io", f"--cgroup={self.cgroup}/{name}", *options,
                 IMAGE, name, *command)
        rows = (line.split() for line in self.cli("tasks", "ls").splitlines())
        return next(int(row[1]) for row in rows if row[0] == name)

    def cri(self, method: str, request: dict[int, Any], check: bool = True) -> dict[int, list[Any]]:
        """Makes one CRI call. A message is a dict keyed by the field numbers of api.proto."""
        import grpc

        with grpc.insecure_channel(f"unix://{self.socket}",
                                   [("grpc.default_authority", "localhost")]) as channel:
            try:
                call = channel.unary_unary(f"/runtime.v1.{method}")
                return decode(call(encode(request), timeout=120))
            except grpc.RpcError:
                if check:
                    raise
                return {}

    def run_pod(self, pod: str, names: list[str], share_pids: bool = False,
                command: list[str] = HOLD) -> dict[str, Json]:
        """Starts a pod of containers. Returns the "id" and "pid" of each, and of the pod itself."""
        namespaces = {1: 0 if self.cni else 2, 2: 0 if share_pids else 1}
        config = {1: {1: pod, 2: secrets.token_hex(8), 3: "default"},
                  8: {1: self.cgroup, 2: {1: namespaces}}}

        def describe(method: str, identifier: bytes) -> Json:
            entries = map(decode, self.cri(f"RuntimeService/{method}", {1: identifier, 2: 1})[2])
            info = next(json.loads(entry[2][0]) for entry in entries if entry[1] == [b"info"])
            return {"id": identifier.decode(), "pid": info["pid"]}

        sandbox = self.cri("RuntimeService/RunPodSandbox", {1: config})[1][0]
        started = {pod: describe("PodSandboxStatus", sandbox)}
        for name in names:
            # containerd makes /proc/sys read-only only if its client asks, as the kubelet does.
            security = {3: namespaces, 14: ["/proc/sys"]}
            container = {1: {1: name}, 2: {1: IMAGE}, 3: command, 15: {2: security}}
            created = self.cri("RuntimeService/CreateContainer",
                               {1: sandbox, 2: container, 3: config})[1][0]
            self.cri("RuntimeService/StartContainer", {1: created})
            started[name] = describe("ContainerStatus", created)
        return started

    def pods(self) -> list[bytes]:
        items = self.cri("RuntimeService/ListPodSandbox", {}).get(1, [])
        return [decode(item)[1][0] for item in items]

    def remove_containers(self) -> None:
        for pod in self.pods():
            self.cri("RuntimeService/StopPodSandbox", {1: pod})
            self.cri("RuntimeService/RemovePodSandbox", {1: pod})
        for name in self.cli("containers", "ls", "--quiet").split():
            self.cli("tasks", "rm", "--force", name, check=False)
            self.cli("containers", "rm", name)

    def contents(self) -> list[str]:
        found = [pod.decode() for pod in self.pods()]
        for namespace in self.cli("namespaces", "ls", "--quiet").split():
            found.append(namespace)
            for kind in "containers", "images":
                found += self.cli("-n", namespace, kind, "ls", "--quiet").split()
        return sorted(found)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(message: dict[int, Any]) -> bytes:
    """Protocol Buffers without a schema: integers, text, bytes, messages and lists of those."""
    wire = b""
    for field, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                wire += varint(field << 3) + varint(value)
                continue
            body = encode(value) if isinstance(value, dict) else os.fsencode(value)
            wire += varint(field << 3 | 2) + varint(len(body)) + body
    return wire


def decode(wire: bytes) -> dict[int, list[Any]]:
    stream = io.BytesIO(wire)

    def number() -> int:
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte & 127 | number() << 7

    fields: dict[int, list[Any]] = {}
    while stream.tell() < len(wire):
        key = number()
        fields.setdefault(key >> 3, []).append(stream.read(number()) if key & 7 else number())
    return fields
