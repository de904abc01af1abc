"""A pytest plugin that ends a run of acceptance.py with a Markdown table, one row for each test."""

from typing import Any

import pytest

reports: dict[str, list[pytest.TestReport]] = {}


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    reports.setdefault(report.nodeid.rpartition("::test_")[2], []).append(report)


def first_line(report: Any) -> str:
    if report.skipped:
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    return " ".join(str(crash.message if crash else report.longrepr).split())[:200]


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    private = " --private-daemon" if config.getoption("private_daemon") else ""
    terminalreporter.line(f"\n| `{config.getoption('target')}{private}` | Result | Notes |")
    terminalreporter.line("|---|---|---|")
    for name, stages in reports.items():
        unusual = [stage for stage in stages if not stage.passed]
        failed = any(stage.failed for stage in stages)
        result = "FAILED" if failed else "skipped" if unusual else "passed"
        notes: Any = dict(stages[-1].user_properties).get("notes", [])
        text = "; ".join([*map(first_line, unusual), *notes]).replace("|", "\\|")
        terminalreporter.line(f"| {name.replace('_', ', ')} | {result} | {text} |")
