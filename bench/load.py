#!/usr/bin/python3
"""The smallest limit, the time until a server responds, and load at a set rate. Run as root.

`minimum` needs three builds of runc, whose paths are in RUNC_1_1_14, RUNC_1_1_15 and RUNC_1_2_0.
`nginx` needs Debian's nginx, in PATH or at the path in NGINX.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from common import QUICK, SOURCE, Json, Targets, entry, main, rtprobe, scratch

sys.path.insert(0, str(SOURCE / "tests" / "integration"))
from engines import tar_of  # noqa: E402
from serving import make_bundle, make_image, server_layer  # noqa: E402

RUNS = ["--runs", 2, "--warmup", 0] if QUICK else ["--runs", 30]
RESPONSE = "lifecycle.first_response"
ONLY_RESPONSE = ["--filter", f"{RESPONSE}*"]
NGINX_CONF = b"""daemon off; user root; pid /dev/pid;
events {}
http {
    access_log off;
    client_body_temp_path /dev/1; proxy_temp_path /dev/2; fastcgi_temp_path /dev/3;
    uwsgi_temp_path /dev/4; scgi_temp_path /dev/5;
    server { listen 80; return 200; }
}
"""


def median_ms(result: Json, metric: str, target: str, **params: object) -> float:
    return float(entry(result["series"], metric, target, **params)["median"] / 1e6)


def minimum(targets: Targets) -> None:
    """runc#4427: 1.1.15 needs several times the memory limit of 1.1.14 and 1.2.0."""
    paths = {version: os.environ.get("RUNC_" + version.replace(".", "_"))
             for version in ("1.1.14", "1.1.15", "1.2.0")}
    if not all(paths.values()):
        targets.show("minimum", "skipped: set RUNC_1_1_14, RUNC_1_1_15 and RUNC_1_2_0")
        return
    result = rtprobe("limits", "--tests", "min-memory",
                     *(f"--runtime={name}={path}" for name, path in paths.items()),
                     *(["--runs", 1, "--attempts", 2] if QUICK else []))
    mib = {name: entry(result["series"], "limits.memory.minimum", name)["median"] / (1 << 20)
           for name in paths}
    targets.check("the smallest memory limit",
                  ", ".join(f"{size:.1f} MiB for runc {name}" for name, size in mib.items()),
                  "1.1.15 at least 3 times the others",
                  mib["1.1.15"] >= 3 * max(mib["1.1.14"], mib["1.2.0"]))


def nginx(targets: Targets) -> None:
    program = os.environ.get("NGINX") or shutil.which("nginx")
    if not program:
        targets.show("nginx", "skipped: install nginx, or set NGINX")
        return
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))
    layer = tar_of({"nginx": Path(program).read_bytes(), "nginx.conf": NGINX_CONF,
                    "etc/passwd": b"root:x:0:0::/:\n", "etc/group": b"root:x:0:\n",
                    **{path[1:]: Path(path).read_bytes() for path in libraries}})
    command = ["/nginx", "-e", "stderr", "-c", "/nginx.conf"]
    sources = {
        "bundle": ["--runtime", "runc", "--bundle", make_bundle(scratch(), layer, *command)],
        "image": ["--runtime", "runc", "--runtime", "docker:runc", "--private-daemon", "--image",
                  make_image(scratch() / "nginx.tar", layer, *command), "--image-command"]}

    for source, flags in sources.items():
        result = rtprobe("lifecycle", *flags, "--ready", "http:80/", *ONLY_RESPONSE, *RUNS)
        for target in (item["label"] for item in result["targets"]):
            whole, launch, own = (median_ms(result, RESPONSE + part, target)
                                  for part in ("", ".launch", ".program"))
            targets.show(f"nginx's first response, {source}, {target}",
                         f"{whole:.1f} ms: {launch:.1f} until it is executed, and {own:.1f} in it")


def wait(targets: Targets) -> None:
    """A server that waits 50 ms before it listens reads 50 ms more."""
    prompt, late = (make_bundle(scratch(), server_layer(), "/server", 4, 80, wait_ms, 0)
                    for wait_ms in (0, 50))
    for ready in "tcp:80", "http:80/health", "log:now listening":
        result = rtprobe("lifecycle", "--runtime", "crun", "--bundle", prompt, "--bundle", late,
                         "--ready", ready, *ONLY_RESPONSE, *(RUNS if QUICK else ["--runs", 150]))
        for metric in RESPONSE, f"{RESPONSE}.program":
            more_ms = (median_ms(result, metric, "crun", bundle=str(late))
                       - median_ms(result, metric, "crun", bundle=str(prompt)))
            targets.check(f"what 50 ms adds to {metric}, by {ready}", f"{more_ms:.2f} ms",
                          "50 ms, within 2", abs(more_ms - 50) <= 2)


def stall(targets: Targets) -> None:
    """The twentieth exec takes a lock for one second, and every exec waits for that lock."""
    directory = scratch()
    runtime = directory / "stalling"
    runtime.write_text(f"""#!/bin/sh
case " $* " in *" exec "*)
    echo >>{directory}/calls
    if [ "$(wc -l <{directory}/calls)" -ge 20 ] && mkdir {directory}/stalled 2>/dev/null; then
        flock {directory}/lock sleep 1
    fi
    flock --shared {directory}/lock true ;;
esac
exec crun "$@"
""")
    runtime.chmod(0o755)
    result = rtprobe("scale", "--rate", 20, "--op", "exec", "--runs", 1, "--runtime", runtime,
                     "--duration", "2s" if QUICK else "20s")
    latencies = entry(result["series"], "scale.load.latency", "stalling")["samples"]
    slow = sum(latency > 250e6 for latency in latencies)
    p99_ms = median_ms(result, "scale.load.p99", "stalling")
    targets.check("execs over 250 ms after one stall", f"{slow} of {len(latencies)}",
                  "at least 14", slow >= 14)
    targets.check("their p99", f"{p99_ms:.0f} ms", "at least 750 ms", p99_ms >= 750)


def overhead(targets: Targets) -> None:
    """rtprobe's CPU time during the load, as a share of the CPU time of the load."""
    for runtime in "runc", "crun":
        for op in "start", "exec":
            result = rtprobe("scale", "--rate", 20, "--op", op, "--runtime", runtime,
                             *(["--runs", 1, "--duration", "1s"] if QUICK else ["--runs", 3]))
            own_ns, host_ns, count = (sum(load[key] for load in result["scale_loads"])
                                      for key in ("rtprobe_cpu_ns", "host_cpu_ns", "due"))
            targets.check(f"rtprobe's own CPU, {runtime} {op}",
                          f"{own_ns / host_ns:.1%}, {own_ns / count / 1e6:.2f} ms against "
                          f"{host_ns / count / 1e6:.1f} ms for each operation",
                          "under 5%", own_ns < 0.05 * host_ns)


if __name__ == "__main__":
    main([minimum, nginx, wait, stall, overhead])
