"""Boots each guest once, and gives a test its logins. A test fails if it leaves anything behind."""

import contextlib
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from guest import GUESTS, LOGINS, Login, booted, install
from harness import BUILD

pytest.register_assert_rewrite("cases")

LEFTOVERS = "set +e\n" + (Path(__file__).parent / "leftovers").read_text()


class Guest(NamedTuple):
    name: str
    sockets: Path | None  # None for this machine
    path: str


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--guest", action="append", choices=GUESTS, help="repeatable; default: all")
    parser.addoption("--attach", type=Path, metavar="DIR",
                     help="use the running guest whose sockets are in DIR")
    parser.addoption("--target", help="for acceptance.py: the target, on this machine or --attach")
    parser.addoption("--private-daemon", action="store_true", help="for acceptance.py")
    parser.addoption("--ignores", default="", metavar="LIMITS",
                     help="for acceptance.py: the limits that the target is known to ignore")
    parser.addoption("--settle", type=float, default=60, metavar="SECONDS",
                     help="how long to wait for leftovers to go")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if not metafunc.config.getoption("target"):
        names = metafunc.config.getoption("guest") or list(GUESTS)
        metafunc.parametrize("guest", names, indirect=True, scope="session")


@pytest.fixture(scope="session", autouse=True)
def guest(request: pytest.FixtureRequest) -> Iterator[Guest]:
    with contextlib.ExitStack() as stack:
        sockets = request.config.getoption("attach")
        if request.config.getoption("target"):
            yield Guest("", sockets, install(sockets) if sockets else str(BUILD))
            return
        if not sockets:
            sockets = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(booted(request.param, sockets))
        yield Guest(request.param, sockets, install(sockets))


@pytest.fixture
def logins(guest: Guest, request: pytest.FixtureRequest) -> Iterator[dict[str, Login]]:
    """Each login, in an empty directory of its own."""
    made = {name: Login(guest.sockets, name, guest.path) for name in LOGINS
            if guest.name or name == "root"}
    for login in made.values():
        login.directory = login.sh("mktemp -d /tmp/test.XXXXXX")

    def present() -> set[str]:
        return set(made["root"].sh(LEFTOVERS).splitlines())

    before = present()
    yield made
    for login in (each for each in made.values() if each.undo):
        login.sh("\n".join(["set +e", *reversed(login.undo)]), code=None)
    made["root"].sh(f"cd /; rm -rf {' '.join(login.directory for login in made.values())}")
    made["root"].directory = "/"
    # systemd and the engines remove some things a moment after they have answered.
    attached = request.config.getoption("attach") and guest.name
    deadline = time.monotonic() + (0 if attached else request.config.getoption("settle"))
    left = present() - before
    pause_s = 0.5
    while left and time.monotonic() < deadline:
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 8)
        left &= present()  # what appears later belongs to someone else
    message = "left behind:\n" + "\n".join(sorted(left))
    if left and attached:
        warnings.warn(message)  # someone else may be using the guest
    else:
        assert not left, message


@pytest.fixture
def root(logins: dict[str, Login]) -> Login:
    return logins["root"]


@pytest.fixture
def user(logins: dict[str, Login]) -> Login:
    """An ordinary user with a logind session, who is not in the docker group."""
    return logins["user"]


@pytest.fixture(params=LOGINS)
def anyone(logins: dict[str, Login], request: pytest.FixtureRequest) -> Login:
    """Runs the test as root, and again as the user."""
    return logins[request.param]
