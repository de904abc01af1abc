"""Synthetic results, for testing the commands that read a result."""

import json
import random
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PHASES_MS = {"create": 13.0, "start": 3.0, "kill": 2.0, "delete": 4.0, "total": 22.0, "run": 20.0}


class MadeResult:
    def __init__(self, *labels: str, hosts: tuple[str, ...] = ("alpha",)) -> None:
        self.random = random.Random(1)
        self.json: Json = {
            "format": "rtprobe-result", "version": 1, "seed": 7,
            "command": "rtprobe lifecycle --seed 7",
            "hosts": [{"name": name, "kernel": "6.1.0", "cpu": "Test CPU", "cgroup": "v2"}
                      for name in hosts],
            "targets": [{"label": label, "version": "1.2.3", "host": name, "runtime": label,
                         "driver": "host" if label == "host" else "oci"}
                        for name in hosts for label in labels],
            "series": [], "skipped": [], "errors": [], "notes": [],
        }

    def add(self, metric: str, target: str, median: float, unit: str = "ns", rounds: int = 20,
            noise: float = 0.02, host: str = "alpha", **params: object) -> Json:
        entry = {
            "metric": metric, "target": target, "host": host, "params": params, "unit": unit,
            "better": "higher" if unit.endswith("/s") else "lower", "failures": 0,
            "samples": [round(median * self.random.lognormvariate(0, noise))
                        for _ in range(rounds)],
            "rounds": list(range(rounds)),
        }
        self.json["series"].append(entry)
        return entry

    def add_lifecycle(self, target: str, factor: float, **options: Any) -> None:
        for phase, ms in PHASES_MS.items():
            self.add(f"lifecycle.{phase}", target, ms * 1e6 * factor, **options)

    def skip(self, metric: str, target: str, reason: str, **params: object) -> None:
        self.json["skipped"].append({"metric": metric, "target": target, "host": "alpha",
                                     "params": params, "reason": reason})

    def save(self, path: Path) -> Path:
        path.write_text(json.dumps(self.json))
        return path
