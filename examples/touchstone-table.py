#!/usr/bin/python3
"""Prints the rows of Table 1 of TouchStone (Espe et al.) from a result of touchstone-study.yaml.

    sudo rtprobe run examples/touchstone-study.yaml --output touchstone
    examples/touchstone-table.py touchstone/result.json

Each cell is a median, or a sum of medians; "-" was not measured. For the two CPU limits, the paper
timed a fixed job. Here those rows hold the share of a CPU that the container received.
"""

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SECONDS, MILLISECONDS = 1e-9, 1e-6
FILE_MODES = {"RndRead": "rndrd", "SeqRead": "seqrd", "RndWrite": "rndwr", "SeqRewrite": "seqrewr",
              "SeqWrite": "seqwr"}


def column(series: list[Json], counts: list[int]) -> dict[str, float | None]:
    def total(unit: float, *metrics: str, **params: object) -> float | None:
        medians = {entry["metric"]: entry["median"] for entry in series
                   if entry["metric"] in metrics and params.items() <= entry["params"].items()}
        return unit * sum(medians.values()) if medians else None

    cells = {"CPUTime (s)": total(SECONDS, "workload.sysbench-cpu.elapsed"),
             "HardLimit (CPUs)": total(1, "limits.cpu.share"),
             "ScalingLimit (CPUs)": total(1, "limits.update.after"),
             "MemTime (s)": total(SECONDS, "workload.sysbench-memory.elapsed")}
    for name, metric in ("Min", "min"), ("Avg", "mean"), ("Max", "max"):
        cells[f"Mem{name}Latency (ms)"] = total(MILLISECONDS,
                                                f"workload.sysbench-memory.latency_{metric}")
    for name, mode in FILE_MODES.items():
        cells[f"File{name} (s)"] = total(SECONDS, "workload.sysbench-fileio.elapsed", mode=mode)
    for name, phases in (("Create", "sandbox_create create"), ("Run", "start"),
                         ("CreateAndRun", "sandbox_create create start"),
                         ("Destroy", "kill delete sandbox_delete")):
        cells[f"Op{name} (s)"] = total(SECONDS, *(f"lifecycle.{phase}" for phase in phases.split()))
    for count in counts:
        rate = total(1, "scale.start.rate", containers=count)
        cells[f"Scalability{count} (s)"] = count / rate if rate else None
    return cells


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        series = [entry for entry in json.loads(Path(sys.argv[1]).read_bytes())["series"]
                  if entry["samples"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{sys.argv[1]} is not a result of rtprobe: {error}")

    counts = sorted({entry["params"]["containers"] for entry in series
                     if entry["metric"] == "scale.start.rate"})
    columns = {target: column([entry for entry in series if entry["target"] == target], counts)
               for target in dict.fromkeys(entry["target"] for entry in series)}
    print(f"{'Metric':20}", *(f"{json.dumps(target)[1:-1]:>12}" for target in columns))
    for row in column([], counts):
        values = (cells[row] for cells in columns.values())
        print(f"{row:20}",
              *(f"{'-':>12}" if value is None else f"{value:12.3g}" for value in values))


if __name__ == "__main__":
    main()
