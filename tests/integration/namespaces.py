"""Network namespaces that act as machines, so that no test touches the host's network."""

import ctypes
import os
import subprocess
from collections.abc import Callable

from harness import require

CLONE_NEWNET = 0x40000000


class Machine:
    """A network namespace that lasts as long as the `with` block."""

    def __enter__(self) -> "Machine":
        require("ip", "nft")
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout and self.holder.stdout.readline()
        self.sh("ip link set lo up; echo 0 >/proc/sys/net/ipv4/ip_forward")
        return self

    def __exit__(self, *_: object) -> None:
        self.holder.communicate()

    @property
    def enter(self) -> Callable[[], None]:
        """Joins the namespace. Meant as a subprocess's preexec_fn."""
        path, libc = f"/proc/{self.holder.pid}/ns/net", ctypes.CDLL(None)

        def join() -> None:
            assert libc.setns(os.open(path, os.O_RDONLY), CLONE_NEWNET) == 0
        return join

    def sh(self, script: str) -> str:
        return subprocess.run(["sh", "-ec", script], preexec_fn=self.enter, check=True,
                              stdout=subprocess.PIPE, text=True).stdout

    def wire(self, other: "Machine") -> None:
        """Links the two by a veth pair, eth0. With unequal ifindexes, the carrier is up at once."""
        self.sh(f"ip link add eth0 index 50 type veth peer eth0 netns {other.holder.pid}")
        for machine in self, other:
            machine.sh("ip link set eth0 up")
        for machine in self, other:
            machine.sh("until ip link show eth0 | grep -q 'state UP'; do sleep 0.01; done")

    def state(self) -> str:
        return self.sh("ip -o link; ip -4 -o address; ip -4 route show table all; nft list ruleset;"
                       "cat /proc/sys/net/ipv4/ip_forward")
