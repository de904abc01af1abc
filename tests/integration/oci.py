"""Calls an OCI runtime directly on a busybox bundle, without rtprobe."""

import copy
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import BUILD, CGROUP_ROOT, Json, cgroup_hierarchies, require, require_root

RTMINI = BUILD / "tools" / "rtmini" / "rtmini"
NOBODY = 65534
CAPABILITIES = ["CAP_CHOWN", "CAP_KILL", "CAP_MKNOD", "CAP_NET_BIND_SERVICE", "CAP_SETUID"]
SAFE = ["nosuid", "noexec", "nodev"]

CONFIG: Json = {
    "ociVersion": "1.0.2",
    "root": {"path": "rootfs"},
    "hostname": "box",
    "process": {
        "args": ["sleep", "600"], "cwd": "/", "env": ["PATH=/bin"], "user": {"uid": 0, "gid": 0},
        "noNewPrivileges": True,
        "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 512, "hard": 1000}],
        "capabilities": {name: CAPABILITIES for name in ("bounding", "effective", "permitted")},
    },
    "mounts": [
        {"destination": "/proc", "type": "proc", "source": "proc", "options": SAFE},
        {"destination": "/dev", "type": "tmpfs", "source": "tmpfs",
         "options": ["nosuid", "strictatime", "mode=755", "size=65536k"]},
        {"destination": "/dev/pts", "type": "devpts", "source": "devpts",
         "options": ["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"]},
        {"destination": "/dev/mqueue", "type": "mqueue", "source": "mqueue", "options": SAFE},
        {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": [*SAFE, "ro"]},
        {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup",
         "options": [*SAFE, "relatime", "ro"]},
    ],
    "linux": {
        "namespaces": [{"type": kind}
                       for kind in ("pid", "network", "ipc", "uts", "mount", "cgroup")],
        "resources": {"devices": [{"allow": False, "access": "rwm"}]},
        "maskedPaths": ["/proc/keys", "/proc/no-such-file", "/sys/firmware"],
        "readonlyPaths": ["/proc/sys", "/proc/no-such-directory"],
        "seccomp": {
            "defaultAction": "SCMP_ACT_ALLOW",
            "syscalls": [
                {"names": ["sync", "no_such_call"], "action": "SCMP_ACT_ERRNO"},
                {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO", "errnoRet": 28},
                {"names": ["personality"], "action": "SCMP_ACT_ERRNO", "errnoRet": 33,
                 "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": value} for value in (1, 8)]},
            ],
        },
    },
}

# crun refuses hybrid cgroups, so the v2 hierarchy is hidden from every runtime, as rtprobe does.
HIDE_UNIFIED = ["unshare", "--mount", "sh", "-c",
                'mount -t tmpfs none /sys/fs/cgroup/unified && exec "$@"', "sh"]


class Oci:
    """A runtime and its one container, named "c". Change `config` before create() or run()."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.state_root = directory / "state"
        self.rootfs = directory / "rootfs"
        self.runtime = [str(RTMINI)]
        self.user: int | None = None
        self.cgroup = f"/rtmini-test-{secrets.token_hex(6)}"
        self.config = copy.deepcopy(CONFIG)
        self.config["linux"]["cgroupsPath"] = self.cgroup
        for name in ("bin", "dev", "proc", "sys", "etc"):
            (self.rootfs / name).mkdir(parents=True)
        (self.rootfs / "etc/passwd").write_text("root:x:0:0::/root:\nann:x:7:8::/home/ann:\n")
        shutil.copy(shutil.which("busybox") or "", self.rootfs / "bin")
        shutil.copy(BUILD / "tests" / "blocked_calls", self.rootfs / "bin")
        for name in ("sh", "sleep", "true"):
            (self.rootfs / "bin" / name).symlink_to("busybox")

    def use(self, runtime: object) -> None:
        hybrid = (CGROUP_ROOT / "unified").is_dir()
        self.runtime = [*(HIDE_UNIFIED if hybrid else []), str(runtime)]

    def without(self, *kinds: str) -> None:
        linux = self.config["linux"]
        linux["namespaces"] = [item for item in linux["namespaces"] if item["type"] not in kinds]
        if "uts" in kinds:
            del self.config["hostname"]

    def map_users(self, host_id: int, size: int) -> None:
        linux = self.config["linux"]
        linux["namespaces"].append({"type": "user"})
        linux["uidMappings"] = [{"containerID": 0, "hostID": host_id, "size": size}]
        linux["gidMappings"] = linux["uidMappings"]

    def write(self, name: str, document: Json) -> Path:
        (self.directory / name).write_text(json.dumps(document))
        return self.directory / name

    def call(self, *args: object, code: int | None = 0, **options: Any) -> str:
        """Returns the runtime's output, by way of a file: a container would hold a pipe open."""
        # Stdin must not be /dev/null, because crun chowns its stdio to the container's user.
        if self.user:
            options |= {"user": self.user, "group": self.user, "extra_groups": []}
        with tempfile.TemporaryFile("a+") as log:
            done = subprocess.run([*self.runtime, "--root", self.state_root, *map(str, args)],
                                  input=b"", stdout=log, stderr=log, timeout=120,
                                  cwd=self.directory, check=False, **options)
            log.seek(0)
            output = log.read()
        assert "Sanitizer" not in output and "runtime error:" not in output, output
        assert code in (None, done.returncode), f"exit {done.returncode}: {output}"
        return output

    def create(self, *flags: object, code: int = 0) -> str:
        self.write("config.json", self.config)
        return self.call("create", "--bundle", self.directory, *flags, "c", code=code)

    def start(self) -> None:
        self.create()
        self.call("start", "c")

    def run(self, script: str, code: int = 0, **options: Any) -> str:
        self.config["process"]["args"] = ["sh", "-c", script]
        self.write("config.json", self.config)
        return self.call("run", "--bundle", self.directory, "c", code=code, **options)

    def exec(self, script: str, code: int = 0) -> str:
        process = self.config["process"] | {"args": ["sh", "-c", script]}
        return self.call("exec", "--process", self.write("process.json", process), "c", code=code)

    def state(self) -> Json:
        return json.loads(self.call("state", "c"))

    def cgroups(self) -> list[Path]:
        return [top / self.cgroup[1:] for top in cgroup_hierarchies()
                if (top / self.cgroup[1:]).exists()]

    def leftovers(self) -> list[Path]:
        return [*self.state_root.glob("[!.]*"), *self.cgroups()]


@pytest.fixture(name="oci")
def oci_fixture() -> Iterator[Oci]:
    require_root()
    require("busybox")
    with tempfile.TemporaryDirectory(prefix="rtm", dir="/var/tmp") as directory:
        os.chmod(directory, 0o755)
        oci = Oci(Path(directory))
        yield oci
        if (oci.state_root / "c").exists():
            oci.call("delete", "--force", "c")
        assert not oci.leftovers()
