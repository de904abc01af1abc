"""The port.* rules under each engine. The networks have no firewall rules, and carry no traffic."""

import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from auditing import audit, start
from engines import Containerd, Podman
from harness import Json, Probe
from staging import Stage

EXPECTED = [("port.any-address", "80"), ("port.privileged", "80"), ("port.published", "5353"),
            ("port.published", "80")]
# In the form of Go's default for JSON, which CRI-O uses. Port 9000 is not published.
MAPPINGS = [{"HostPort": 80, "ContainerPort": 8080, "Protocol": "TCP", "HostIP": ""},
            {"HostPort": 5353, "ContainerPort": 53, "Protocol": "UDP", "HostIP": "127.0.0.1"},
            {"HostPort": 0, "ContainerPort": 9000, "Protocol": "TCP", "HostIP": ""}]


def ports(found: Json) -> list[tuple[str, str]]:
    return sorted((each["rule"], each["subject"]) for each in found["findings"]
                  if each["rule"].startswith("port."))


def write_as_podman_5(path: Path, records: list[str], page_size: int, padding: int) -> None:
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"PRAGMA page_size = {page_size}")
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE ContainerConfig(JSON TEXT)")
        database.executemany("INSERT INTO ContainerConfig VALUES (?)",
                             [(f'{{"spec":"{"x" * padding}",{record}}}',) for record in records])


def test_podman(probe: Probe) -> None:
    with Podman() as podman:
        (podman.directory / "networks").mkdir(exist_ok=True)
        (podman.directory / "networks/direct.conflist").write_text(json.dumps({
            "cniVersion": "0.4.0", "name": "direct", "plugins": [
                {"type": "ptp", "ipam": {"type": "host-local", "subnet": "198.18.0.0/24"}}]}))
        podman.run("web", "--network=direct", "--publish=80:8080",
                   "--publish=127.0.0.1:5353:53/udp", "--expose=9000")
        podman.run("many", "--network=direct", "--publish=127.0.0.1:1023-1025:23-25")
        podman.run("none")

        def check() -> None:
            assert [ports(each) for each in probe.json("audit", "web", "many", "none")["containers"]
                    ] == [EXPECTED, [("port.privileged", "1023-1025"),
                                     ("port.published", "1023-1025")], []]

        check()
        bolt = Path("/var/lib/containers/storage/libpod/bolt_state.db")
        records = re.findall(r'"secretsPath".*?"UseImageResolvConf":false',
                             bolt.read_text("latin-1"))
        hidden = bolt.rename(bolt.with_suffix(".hidden"))
        try:  # SQLite splits a long row between pages, here at many different places
            for page_size, padding in [(65536, 0), (4096, 20000),
                                       *((512, padding) for padding in range(0, 1000, 77))]:
                write_as_podman_5(bolt.parents[1] / "db.sql", records, page_size, padding)
                check()
        finally:
            hidden.rename(bolt)


def test_pod_of_containerd(probe: Probe) -> None:
    with Containerd(cni=True) as daemon:
        mappings = [{2: 8080, 3: 80}, {1: 1, 2: 53, 3: 5353, 4: "127.0.0.1"}, {2: 9000}]
        daemon.cri("RuntimeService/RunPodSandbox", {1: {
            1: {1: "web", 2: "one", 3: "default"}, 5: mappings, 8: {1: daemon.cgroup}}})
        daemon.run_pod("other", [])
        web, other = probe.json("audit", "web", "other", code=None)["containers"]
    assert (ports(web), ports(other)) == (EXPECTED, [])
    assert any("53/udp" in finding["message"] for finding in web["findings"])


def test_annotation_of_cri_o(probe: Probe, stage: Stage) -> None:
    notes = {"io.kubernetes.pod.name": "web",
             "io.kubernetes.cri-o.PortMappings": json.dumps(MAPPINGS)}
    container = start(stage, lambda config: config.update(annotations=notes),
                      name=os.urandom(32).hex())
    assert ports(audit(probe, container)) == EXPECTED
