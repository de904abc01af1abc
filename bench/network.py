#!/usr/bin/python3
"""rtprobe network beside ip, iperf3 and sockperf run by hand; and Cochak et al.'s matrix."""

import json
import re
import subprocess
import time
from statistics import median

from common import QUICK, Json, Targets, entry, main, rtprobe

PAIRS = [("bridge", "bridge"), ("host", "bridge"), ("macvlan", "macvlan"), ("overlay", "overlay")]
RUNTIMES = ["runc", "crun", "youki", "runsc"]


def sh(script: str) -> str:
    return subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.PIPE,
                          text=True).stdout


def build_by_hand() -> float:
    """The links of (bridge, bridge), in as few commands as ip allows. Returns nanoseconds."""
    lines = [f"ip netns add {name}; ip -n {name} link set lo up"
             for name in ("host1", "host2", "container1", "container2")]
    lines += ["ip -n host1 link add eth0 up type veth peer eth0 netns host2",
              "ip -n host2 link set eth0 up"]
    for side in 1, 2:
        lines += [f"""
            ip -n host{side} address add 198.18.0.{side}/24 dev eth0
            ip -n host{side} link add br0 up type bridge mcast_snooping 0
            ip -n host{side} link add veth0 up master br0 type veth peer eth0 netns container{side}
            ip -n host{side} address add 172.17.0.1/24 dev br0
            ip -n container{side} link set eth0 up
            ip -n container{side} address add 172.17.0.2/24 dev eth0
            ip -n container{side} route add default via 172.17.0.1"""]
    time.sleep(0.1)  # like rtprobe, let the kernel finish removing earlier namespaces
    begin = time.monotonic_ns()
    sh("\n".join(lines))
    return time.monotonic_ns() - begin


def tear_down() -> None:
    sh("for name in container1 container2 host1 host2; do ip netns delete $name; done")


def add_nat() -> None:
    for side in 1, 2:
        sh(f"""ip netns exec host{side} sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
            ip netns exec host{side} nft 'table ip nat {{
                chain postrouting {{ type nat hook postrouting priority 100;
                    ip saddr 172.17.0.2 oifname != br0 masquerade; }}
                chain prerouting {{ type nat hook prerouting priority -100;
                    ip daddr 198.18.0.{side} tcp dport 5201 dnat to 172.17.0.2;
                    ip daddr 198.18.0.{side} udp dport 5202 dnat to 172.17.0.2; }}
            }}'""")


def traffic_by_hand(pinned: Json) -> tuple[float, float]:
    """Bits per second and median nanoseconds, on the CPUs that rtprobe used."""
    build_by_hand()
    add_nat()
    server = f"ip netns exec container1 taskset -c {pinned['server_cpus']}"
    client = f"ip netns exec container2 taskset -c {pinned['client_cpus']}"
    servers = [subprocess.Popen(f"{server} {tool}".split(), stdout=subprocess.DEVNULL,
                                stderr=subprocess.DEVNULL)
               for tool in ("iperf3 -s -4", "sockperf server -i 0.0.0.0 -p 5202")]
    try:
        while sh("ip netns exec container1 ss -Hltun").count("\n") < 2:
            time.sleep(0.01)
        iperf = json.loads(sh(f"{client} iperf3 -c 198.18.0.1 -t 1 -J --connect-timeout 5000"))
        sockperf = sh(f"{client} sockperf ping-pong -i 198.18.0.1 -p 5202 -t 1")
    finally:
        for process in servers:
            process.kill()
            process.wait()
        tear_down()
    (latency_us,) = re.findall(r"percentile 50.000 = *([\d.]+)", sockperf)
    return iperf["end"]["sum_received"]["bits_per_second"], float(latency_us) * 1000


def one_round(*args: str) -> list[Json]:
    found: list[Json] = rtprobe("network", "--runs", 1, "--warmup", 0, *args)["series"]
    return found


def setup(targets: Targets) -> None:
    ours, theirs = [], []
    for _ in range(2 if QUICK else 15):
        found = one_round("--runtime", "host", "--pair", "bridge", "--filter", "network.setup*")
        ours.append(entry(found, "network.setup.links", "host")["median"])
        theirs.append(build_by_hand())
        tear_down()
    ratio = median(b / a for a, b in zip(ours, theirs))
    targets.check("links, addresses and routes of (bridge, bridge)",
                  f"{median(ours) / 1e6:.1f} ms against {median(theirs) / 1e6:.1f} ms with ip, "
                  f"{ratio:.1f}x faster", "at least 3x", ratio >= 3)


def traffic(targets: Targets) -> None:
    ours, theirs = [], []
    for _ in range(1 if QUICK else 5):
        found = one_round("--runtime", "host", "--pair", "bridge")
        bandwidth = entry(found, "network.bandwidth", "host")
        ours.append((bandwidth["median"], entry(found, "network.latency", "host")["median"]))
        theirs.append(traffic_by_hand(bandwidth))
    for i, (name, scale, unit) in enumerate([("bandwidth", 1e9, "Gbit/s"), ("latency", 1e3, "us")]):
        ratio = median(a[i] / b[i] for a, b in zip(ours, theirs))
        targets.check(f"{name} of (bridge, bridge)",
                      f"{median(a[i] for a in ours) / scale:.2f} {unit} against "
                      f"{median(b[i] for b in theirs) / scale:.2f} by hand, ratio {ratio:.3f}",
                      "within 10%", abs(ratio - 1) <= 0.1)


def matrix(targets: Targets) -> None:
    """One round without stress; examples/network-study.yaml has the study's fifteen, with it."""
    runtimes, pairs = (RUNTIMES[:1], PAIRS[:1]) if QUICK else (RUNTIMES, PAIRS)
    found = one_round(*(f"--runtime={runtime}" for runtime in runtimes),
                      *(f"--pair={server}:{client}" for server, client in pairs))
    for server, client in pairs:
        for runtime in runtimes:
            bandwidth, latency = (entry(found, metric, runtime, server=server, client=client)
                                  for metric in ("network.bandwidth", "network.latency"))
            targets.show(f"({server}, {client}) on {runtime}",
                         f"{bandwidth['median'] / 1e9:.2f} Gbit/s, "
                         f"{latency['median'] / 1e3:.1f} us")


if __name__ == "__main__":
    main([setup, traffic, matrix])
