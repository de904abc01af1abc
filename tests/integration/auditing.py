"""For the tests of `rtprobe audit`: a container that breaks no rule, and edits that weaken it."""

from collections.abc import Callable
from typing import Any

from harness import Json, Probe
from staging import Container, Stage

Edit = Callable[[Json], object]
DENIED = """add_key bpf delete_module finit_module fsopen init_module ioperm iopl kexec_file_load
    kexec_load keyctl mount move_mount open_by_handle_at perf_event_open pivot_root setns swapon
    unshare userfaultfd""".split()


def harden(config: Json) -> None:
    config["process"] |= {"user": {"uid": 1000, "gid": 1000}, "noNewPrivileges": True}
    config["linux"] |= {
        "seccomp": {"defaultAction": "SCMP_ACT_ALLOW",
                    "syscalls": [{"names": list(DENIED), "action": "SCMP_ACT_ERRNO"}]},
        "resources": {"memory": {"limit": 256 << 20}, "cpu": {"quota": 100000, "period": 100000},
                      "pids": {"limit": 100}, "devices": [{"allow": False, "access": "rwm"}]},
        "maskedPaths": [f"/proc/{name}" for name in
                        "kcore keys timer_list sched_debug latency_stats acpi scsi".split()],
        "readonlyPaths": [f"/proc/{name}" for name in "sys sysrq-trigger irq bus".split()],
    }


def start(stage: Stage, *edits: Edit, **options: Any) -> Container:
    return stage.run(edit=lambda config: [edit(config) for edit in (harden, *edits)], **options)


def bind(source: object, destination: str = "/data", *options: str) -> Edit:
    return lambda config: config["mounts"].append(
        {"source": str(source), "destination": destination, "type": "bind",
         "options": ["bind", *(options or ["ro"])]})


def audit(probe: Probe, container: Container, *args: object, **options: Any) -> Json:
    (found,) = probe.json("audit", *container.stage.roots, container.id, *args,
                          **options)["containers"]
    return found


def broken(found: Json) -> set[str]:
    """The rules with findings above `info`, except those that depend on the host's LSM."""
    return {finding["rule"] for finding in found["findings"]
            if (finding["severity"] != "info" or finding.get("unknown"))
            and not finding["rule"].startswith("lsm.")}


def of_rule(found: Json, rule: str) -> list[Json]:
    return [finding for finding in found["findings"] if finding["rule"] == rule]
