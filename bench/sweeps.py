#!/usr/bin/python3
"""Two public reports, each answered by one sweep. Run as root.

`variables` needs two builds of runc, whose paths are in RUNC_1_2_9 and RUNC_1_3_0.
"""

import os
import shutil

from common import QUICK, Json, Targets, entry, main, rtprobe

RUNS = ["--runs", 2, "--warmup", 0] if QUICK else ["--runs", 30]


def microseconds(cost: Json) -> str:
    low, high = cost["ci95"]
    return f"{cost['median'] / 1e3:.1f} us ({low / 1e3:.1f} to {high / 1e3:.1f})"


def variables(targets: Targets) -> None:
    """runc#4325: 5,000 variables cost 1.2.9 several times what they cost 1.3.0 in exec."""
    paths = {version: os.environ.get("RUNC_" + version.replace(".", "_"))
             for version in ("1.3.0", "1.2.9")}
    if not all(paths.values()):
        targets.show("variables", "skipped: set RUNC_1_2_9 and RUNC_1_3_0")
        return
    result = rtprobe("lifecycle", *(f"--runtime={name}={path}" for name, path in paths.items()),
                     "--vary", "env=0,1000,5000", "--filter", "lifecycle.exec*", *RUNS)

    for metric in "lifecycle.exec", "lifecycle.exec.cpu":
        added = {}
        for version in paths:
            none, many = (entry(result["series"], metric, version, setting=count)["median"] / 1e6
                          for count in (0, 5000))
            added[version] = many - none
            targets.show(f"{metric} of {version}", f"{none:.1f} ms; {many:.1f} ms with 5,000")
        targets.check(f"what 5,000 variables add to {metric}",
                      f"{added['1.2.9']:.1f} ms in 1.2.9, {added['1.3.0']:.1f} ms in 1.3.0",
                      "at least 3 times as much", added["1.2.9"] >= 3 * added["1.3.0"] > 0)


def masks(targets: Targets) -> None:
    """kubernetes#138512: the cost of one masked path in each runtime."""
    runtimes = [name for name in ("runc", "crun", "youki") if shutil.which(name)]
    result = rtprobe("lifecycle", *(f"--runtime={name}" for name in runtimes),
                     "--vary", "masks=0,256,1024",
                     "--filter", "lifecycle.create*,lifecycle.total*", *RUNS)
    whole = [cost for cost in result["series"] if "range" not in cost["params"]]

    for name in runtimes:
        cost = entry(whole, "lifecycle.create.per_item", name)
        targets.check(f"one mask in {name}'s create", microseconds(cost),
                      "an interval above 0", cost["ci95"][0] > 0)
        targets.show(f"one mask in {name}'s total",
                     microseconds(entry(whole, "lifecycle.total.per_item", name)))


if __name__ == "__main__":
    main([variables, masks])
