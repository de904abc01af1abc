"""Boots a Debian guest under emulation, and runs commands in it as root or as a logged-in user."""

import contextlib
import json
import secrets
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from emulator import qemu_command
from harness import BUILD, SOURCE, Json

# For each guest, the arguments of scripts/build-guest, and the suite whose kernel it boots.
GUESTS = {
    "testing": (["testing"], "testing"),
    "debian-13": (["trixie", "bullseye"], "trixie"),
    "linux-5.10": (["trixie", "bullseye"], "bullseye"),
}
LOGINS = ["root", "user"]
# Emulation is slow, and much slower on a busy machine. Only a hang should reach this.
DEADLINE_S = 1800
# If the guest has gone, ssh must fail, and not look for a host named "guest".
NO_NEW_CONNECTION = ["-o", "ProxyCommand=false"]
SSH_FAILED = 255

Done = subprocess.CompletedProcess[str]


def ssh_command(sockets: Path, login: str) -> list[str]:
    """An ssh command line, without the host, that uses the login's one connection."""
    return ["ssh", "-F", "none", "-l", login, "-S", f"{sockets}/{login}.ssh", "-o", "BatchMode=yes",
            "-o", "LogLevel=ERROR"]


@contextlib.contextmanager
def running(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def console(sockets: Path) -> str:
    """The end of what the guest's kernel has printed, which is long enough to hold a panic."""
    return (sockets / "console").read_text(errors="replace")[-6000:]


@contextlib.contextmanager
def booted(name: str, sockets: Path) -> Iterator[None]:
    """Boots the guest and logs in. What the guest writes to its disk is discarded afterwards."""
    suites, kernel = GUESTS[name]
    image = subprocess.check_output([SOURCE / "scripts/build-guest", *suites], text=True).strip()
    # A newer CPU model is slower to emulate. systemd's own deadlines assume real hardware.
    qemu = [*qemu_command("Nehalem", 4096, "nowatchdog no_timer_check systemd.service_watchdogs=0 "
                          f"systemd.default_timeout_start_sec={DEADLINE_S} "
                          f"systemd.default_device_timeout_sec={DEADLINE_S}"),
            "-serial", f"file:{sockets}/console",
            "-drive", f"file={image}/disk,format=raw,if=virtio,snapshot=on",
            "-kernel", f"{image}/{kernel}.kernel", "-initrd", f"{image}/{kernel}.initramfs",
            "-device", "virtio-rng-pci", "-device", "virtio-serial-pci"]
    for login in LOGINS:
        qemu += ["-chardev", f"socket,id={login},path={sockets}/{login}.port,server=on,wait=off",
                 "-device", f"virtserialport,chardev={login},name={login}"]
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(running(qemu))]
        # The serial port sometimes stalls until more data arrives, so keep sending some.
        for login in LOGINS:
            processes.append(stack.enter_context(running([
                *ssh_command(sockets, login), "-M", "-N", "-o", "StrictHostKeyChecking=no",
                "-o", "ServerAliveInterval=3", "-o", f"ServerAliveCountMax={DEADLINE_S // 3}",
                "-o", "UserKnownHostsFile=/dev/null", "-o", "KexAlgorithms=curve25519-sha256",
                "-o", f"ProxyCommand=socat - UNIX-CONNECT:{sockets}/{login}.port,retry=600",
                "guest"])))
        deadline = time.monotonic() + DEADLINE_S
        while not all((sockets / f"{login}.ssh").exists() for login in LOGINS):
            if time.monotonic() > deadline or any(each.poll() is not None for each in processes):
                raise RuntimeError(f"{name} did not boot:\n{console(sockets)}")
            time.sleep(0.2)
        Login(sockets, "root").sh("systemctl is-system-running --wait || ! systemctl --failed")
        yield


def install(sockets: Path) -> str:
    """Installs this build in the guest, and youki if we have it. Returns the directory for PATH."""
    ssh = shlex.join([*ssh_command(sockets, "root"), *NO_NEW_CONNECTION])
    with tempfile.TemporaryDirectory() as stage:
        subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet",
                        "--destdir", stage], check=True)
        prefix = next(Path(stage).glob("**/bin/rtprobe")).parents[1]
        copies = {f"{prefix}/": f"/opt{BUILD}/"}
        if youki := shutil.which("youki"):
            copies[youki] = "/usr/local/bin/"
        for source, destination in copies.items():
            subprocess.run(["rsync", "-rlptWK", "--chmod=a+rX", "--mkpath", "--rsh", ssh,
                            source, f"guest:{destination}"], check=True)
    return f"/opt{BUILD}/bin"


class Login:
    """A login session. Commands run in `directory`, with `path` first on PATH.

    Without `sockets`, they run on this machine.
    """

    def __init__(self, sockets: Path | None, name: str, path: str = "/usr/local/bin") -> None:
        self.name = name
        self.sockets = sockets
        self.shell = ([*ssh_command(sockets, name), *NO_NEW_CONNECTION, "guest"] if sockets
                      else ["sh", "-c"])
        self.path = path
        self.directory = "."
        self.undo: list[str] = []

    def start(self, script: str) -> "subprocess.Popen[str]":
        """Starts a shell script, which stops at the first command that fails."""
        prologue = f"set -e; cd {self.directory}; PATH={shlex.quote(self.path)}:$PATH\n"
        return subprocess.Popen([*self.shell, prologue + script], stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                errors="replace")

    def run(self, script: str, code: int | None = 0) -> Done:
        """Runs a script to its end and checks the exit code, unless `code` is None."""
        with self.start(script) as process:
            try:
                stdout, stderr = process.communicate(timeout=DEADLINE_S)
            finally:
                process.kill()
        if self.sockets and process.returncode == SSH_FAILED:
            stderr += f"The guest's console:\n{console(self.sockets)}"
        assert code in (None, process.returncode), \
            f"{self.name}: {script}\nexit {process.returncode}\n{stdout[-3000:]}\n{stderr}"
        return Done(script, process.returncode, stdout, stderr)

    def sh(self, script: str, code: int | None = 0) -> str:
        return self.run(script, code).stdout.strip()

    def json(self, script: str, code: int | None = 0) -> Json:
        result: Json = json.loads(self.sh(script, code))
        return result

    def defer(self, script: str) -> None:
        """Runs the script when the test ends, before the check for leftovers."""
        self.undo.append(script)

    def container(self, engine: str, options: str = "", command: str = "sleep 1d") -> str:
        """Runs busybox under Docker or Podman until the test ends. Returns its name."""
        name = f"test-{secrets.token_hex(4)}"
        self.defer(f"{engine} rm --force {name}")
        self.sh(f"{engine} run --detach --name {name} --stop-timeout 0 {options} "
                f"{self.image(engine)} {command}")
        return name

    def image(self, engine: str) -> str:
        """The name of an image that has only busybox. It is loaded on first use, and stays."""
        self.sh(f"""[ ! -e ~/.{engine}-has-busybox ] || exit 0
            tar -c -C /srv/busybox . | {engine} import - localhost/busybox:latest
            touch ~/.{engine}-has-busybox""")
        return "localhost/busybox:latest"

    def provide_sandbox_image(self) -> None:
        """Gives containerd the image that CRI pods need, as a node has it, until the test ends."""
        name = self.sh("""[ -e ~/sandbox.name ] || {
                name=$(containerd config dump | sed -nE "s/^ *sandbox(_image)? = .(.+).$/\\2/p")
                tar -c -C /srv/busybox . | docker import -c 'CMD ["/bin/sleep", "1d"]' - "$name"
                docker save --output ~/sandbox.tar "$name"
                docker rmi "$name"
                echo "$name" >~/sandbox.name
            } >&2
            ctr --namespace k8s.io images import ~/sandbox.tar >&2
            cat ~/sandbox.name""")
        self.defer(f"""ctr --namespace k8s.io images list 2>&1 |
            awk '$1 == "{name}" {{ print "target.digest==" $3 }}' |
            xargs -r ctr --namespace k8s.io images list --quiet |
            xargs -r ctr --namespace k8s.io images remove""")
