"""A throw-away Kubernetes cluster of one node: etcd, the control plane, containerd and a kubelet.

A kubelet rewrites kernel settings and kills processes in cgroups that it manages. So the node has
its own PID, mount, network, IPC, UTS and cgroup namespaces, sees /proc/sys and /sys read-only, and
sees no cgroup but the one made for it. Its network is loopback only. Inside, containerd and the
kubelet use their default paths, and their default settings unless a comment gives a reason.
"""

import json
import os
import secrets
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from engines import IMAGE as PAUSE, busybox_layer, docker_archive
from harness import (BUILD, CGROUP_ROOT, SOURCE, Json, cgroup_hierarchies, make_cgroup_dir,
                     remove_cgroups, require, require_root, wait_for)

BIN = Path(os.environ.get("RTPROBE_KUBERNETES", "/opt/kubernetes")) / "bin"
IMAGE = "localhost/rtprobe:dev"
NODE = "real"
ADDRESS = "192.0.2.1"  # on the node's loopback; Kubernetes refuses 127.0.0.1 as a node's address
HOME = "/var/lib/node"  # the cluster's directory, as the node sees it
TIMEOUT_S = 300

CONFINE = """
set -e
for directory in /var/lib /var/log /run /dev/shm /etc/cni; do
    [ ! -d $directory ] || mount -t tmpfs private $directory
done
mkdir {home}
mount --bind {directory} {home}
mount --bind {home}/tmp /var/tmp
for name in containerd kubelet; do
    mkdir {home}/$name /var/lib/$name
    mount --bind {home}/$name /var/lib/$name
done
mount --bind -o ro /proc/sys /proc/sys
# A kubelet exits if it cannot set these, so plain files with the values it wants cover them.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${{setting#*=}}" >$file
    mount --bind -o ro $file "/proc/sys/${{setting%=*}}"
done
umount --lazy /sys
mount -t sysfs sysfs /sys
mount -o remount,bind,ro /sys
{cgroup_mounts}
mount --make-rshared /
busybox ip link set lo up
busybox ip address add {address}/32 dev lo
echo ready
while :; do sleep 3600; done
"""


def cgroup_mounts() -> str:
    """Commands that mount each hierarchy again, so that its root is the node's cgroup."""
    if cgroup_hierarchies() == [CGROUP_ROOT]:
        return f"mount -t cgroup2 cgroup2 {CGROUP_ROOT}"
    lines = [f"mount -t tmpfs cgroups {CGROUP_ROOT}"]
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options = line.split()[:4]
        if kind == "cgroup":
            kept = ",".join(word for word in options.split(",") if "release_agent" not in word)
            lines += [f"mkdir {point}", f"mount -t cgroup -o {kept} cgroup {point}"]
    return "\n".join(lines)


class Cluster:
    """`env` has a kubectl that reaches this cluster, and can reach no other."""

    def __init__(self) -> None:
        require_root()
        require("containerd", "ctr", "runc", "crun", "busybox", "openssl")
        if not (BIN / "kubelet").exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("run scripts/install-kubernetes")
        assert os.environ.get("RTPROBE_CONTAINED"), "run this through scripts/contained"
        self.directory = Path(tempfile.mkdtemp(prefix="rtk", dir="/var/tmp"))
        name = f"rtprobe-test-{secrets.token_hex(4)}"
        self.cgroups = [hierarchy / name for hierarchy in cgroup_hierarchies()]
        self.processes: list[subprocess.Popen[bytes]] = []
        self.init = 0
        self.env = {"PATH": f"{self.directory}/bin:{os.environ['PATH']}",
                    "KUBECONFIG": str(self.directory / "kubeconfig")}

    def __enter__(self) -> "Cluster":
        try:
            self.make_node()
            self.start_control_plane()
            self.start_containerd()
            self.await_("get", "--raw=/readyz")
            self.start_the_rest()
            self.await_("get", "serviceaccount", "default")
            self.await_("get", "--raw", f"/api/v1/nodes/{NODE}/proxy/healthz/syncloop")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes[:1]:  # this kills the node's init, and so all its processes
            process.kill()
        for process in self.processes:
            process.communicate()
        wait_for(lambda: remove_cgroups(self.cgroups[0].name), timeout=TIMEOUT_S)
        shutil.rmtree(self.directory)

    def joining(self, below: str) -> list[str]:
        """Returns a prefix that runs a command in the node's cgroup, or in its child `below`."""
        moves = "".join(f"echo $$ > {cgroup / below}/cgroup.procs && " for cgroup in self.cgroups)
        return ["sh", "-c", moves + 'exec "$@"', "join"]

    def make_node(self) -> None:
        for path in (cgroup / below for cgroup in self.cgroups for below in ("", "system")):
            make_cgroup_dir(path)
        for name in "tmp", "bin":
            (self.directory / name).mkdir()
        script = CONFINE.format(home=HOME, directory=self.directory, address=ADDRESS,
                                cgroup_mounts=cgroup_mounts())
        holder = subprocess.Popen(
            [*self.joining(""), "unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
             "--net", "--ipc", "--uts", "--cgroup", "sh", "-c", script], stdout=subprocess.PIPE)
        self.processes.append(holder)
        assert holder.stdout and holder.stdout.readline() == b"ready\n"
        self.init = int(Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text())
        for cgroup in self.cgroups:  # in v2, a cgroup with controllers below it holds no process
            for pid in set((cgroup / "cgroup.procs").read_text().split()):
                (cgroup / "system/cgroup.procs").write_text(pid)
        self.check_confinement()

    def check_confinement(self) -> None:
        self.inside("test", "!", "-w", "/proc/sys/vm/swappiness")
        lines = self.inside("cat", "/proc/self/cgroup").splitlines()
        assert all(line.endswith(":/system") for line in lines), lines
        directories = self.inside("find", CGROUP_ROOT, "-name", "cgroup.procs").split()
        assert len(directories) <= 2 * len(self.cgroups), "the node sees cgroups of the host"

    def entering(self) -> list[str]:
        return [*self.joining("system"), "nsenter", f"--target={self.init}", "--pid", "--mount",
                "--net", "--ipc", "--uts", "--cgroup", "env", "-i", f"PATH={os.environ['PATH']}"]

    def inside(self, *argv: object) -> str:
        return subprocess.check_output([*self.entering(), *map(str, argv)], text=True)

    def spawn(self, program: str | Path, *args: str) -> None:
        with (self.directory / f"{Path(program).name}.log").open("wb") as log:
            self.processes.append(subprocess.Popen([*self.entering(), str(program), *args],
                                                   stdin=subprocess.DEVNULL, stdout=log,
                                                   stderr=log))

    def start_control_plane(self) -> None:
        token = secrets.token_hex(16)
        (self.directory / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        (self.directory / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "throw-away",
            "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:6443",
                                                   "insecure-skip-tls-verify": True}}],
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "throw-away", "context": {"cluster": "c", "user": "u"}}]}))
        kubectl = self.directory / "bin/kubectl"
        kubectl.write_text("#!/bin/sh\nexec " + shlex.join([
            "nsenter", "--net", f"--target={self.init}", "env", f"HOME={self.directory}",
            f"KUBECONFIG={self.directory}/kubeconfig", str(BIN / "kubectl")]) + ' "$@"\n')
        kubectl.chmod(0o755)

        self.spawn(BIN / "etcd", "--data-dir=/run/etcd")
        self.inside("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out",
                    f"{HOME}/key")
        self.spawn(BIN / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
                   f"--cert-dir={HOME}/certs", f"--advertise-address={ADDRESS}",
                   f"--token-auth-file={HOME}/tokens", "--service-cluster-ip-range=198.18.0.0/24",
                   f"--service-account-key-file={HOME}/key", "--service-account-issuer=test",
                   f"--service-account-signing-key-file={HOME}/key", "--allow-privileged",
                   "--kubelet-preferred-address-types=InternalIP",
                   "--disable-admission-plugins=TaintNodesByCondition")  # there is no pod network

    def start_containerd(self) -> None:
        """engines.py gives the reasons for these settings."""
        cri = 'plugins."io.containerd.grpc.v1.cri"'
        handlers = "".join(f"""
            [{cri}.containerd.runtimes.{name}]
            runtime_type = "io.containerd.runc.v2"
            options.BinaryName = "{name}"
            """ for name in ("runc", "crun"))
        (self.directory / "containerd.toml").write_text(f"""version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt",
                                "io.containerd.snapshotter.v1.aufs"]
            [{cri}]
            sandbox_image = "{PAUSE}"
            restrict_oom_score_adj = true
            {handlers}""")
        self.spawn("containerd", f"--config={HOME}/containerd.toml")
        (self.directory / "pause.tar").write_bytes(docker_archive([busybox_layer()]))
        subprocess.run([SOURCE / "scripts/build-image", "--build", BUILD,
                        self.directory / "rtprobe.tar"], check=True)
        socket = Path(f"/proc/{self.init}/root/run/containerd/containerd.sock")
        wait_for(socket.exists, timeout=TIMEOUT_S)
        for archive in "pause.tar", "rtprobe.tar":
            self.inside("ctr", "-n", "k8s.io", "images", "import", f"{HOME}/{archive}")

    def start_the_rest(self) -> None:
        common = [f"--kubeconfig={HOME}/kubeconfig", "--leader-elect=false", "--secure-port=0"]
        self.spawn(BIN / "kube-scheduler", *common)
        self.spawn(BIN / "kube-controller-manager", *common,
                   "--controllers=job,garbagecollector,ttl-after-finished,serviceaccount")
        (self.directory / "kubelet.json").write_text(json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            # The API server has no client certificate to show to the kubelet.
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "featureGates": {"KubeletInUserNamespace": True},  # does without /dev/kmsg
            "oomScoreAdj": 0,  # a lower score needs CAP_SYS_RESOURCE
            "makeIPTablesUtilChains": False,  # it would load kernel modules
            "volumePluginDir": f"{HOME}/plugins",  # the default is in the host's /usr
            # The tests must not depend on the host's swap, or on its free disk space and memory.
            "failSwapOn": False, "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "1Mi"}}))
        self.spawn(BIN / "kubelet", f"--config={HOME}/kubelet.json", f"--node-ip={ADDRESS}",
                   f"--kubeconfig={HOME}/kubeconfig", f"--hostname-override={NODE}")

    def await_(self, *args: str) -> None:
        def answers() -> bool:
            assert all(process.poll() is None for process in self.processes), self.logs()
            return subprocess.run([self.directory / "bin/kubectl", *args],
                                  capture_output=True).returncode == 0

        wait_for(answers, timeout=TIMEOUT_S)

    def logs(self) -> str:
        return "".join(f"\n== {log.name}\n{log.read_text(errors='replace')[-1500:]}"
                       for log in self.directory.glob("*.log"))

    def kubectl(self, *args: str, given: Json | None = None) -> str:
        return subprocess.check_output([self.directory / "bin/kubectl", *args], text=True,
                                       input=json.dumps(given))

    def items(self, kinds: str) -> list[Json]:
        found: list[Json] = json.loads(self.kubectl("get", kinds, "-A", "-o", "json"))["items"]
        return found

    def leftovers(self) -> list[str]:
        """Jobs and pods, and whatever of rtprobe's is in the node's directories and cgroups."""
        return ([item["metadata"]["name"] for item in self.items("jobs,pods")]
                + self.inside("find", "/var/tmp", "/run", CGROUP_ROOT, "-maxdepth", "2",
                              "-ignore_readdir_race", "-name", "rtprobe*").split())
