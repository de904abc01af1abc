"""What scripts/contained does that needs no guest to try. tests/guest/contained.sh has the rest."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, require_root

CONTAINED = SOURCE / "scripts" / "contained"

WITHOUT_CGROUPS = ["unshare", "--mount", "sh", "-c",
                   'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "sh"]

pytestmark = pytest.mark.once


def test_without_cgroups_the_current_directory_is_left_alone(tmp_path: Path) -> None:
    require_root()
    (tmp_path / "empty").mkdir()
    subprocess.run([*WITHOUT_CGROUPS, CONTAINED, "true"], cwd=tmp_path, check=True)
    assert (tmp_path / "empty").is_dir()


def test_no_stream_stays_on_the_outer_dev_null() -> None:
    require_root()
    script = "for fd in 0 1 2; do [ /proc/self/fd/$fd -ef /dev/null ] || exit 1; done"
    null = subprocess.DEVNULL
    subprocess.run([*WITHOUT_CGROUPS, CONTAINED, "sh", "-c", script],
                   stdin=null, stdout=null, stderr=null, check=True)


def test_an_edit_of_the_running_script_is_not_run(tmp_path: Path) -> None:
    require_root()
    copy = shutil.copy(CONTAINED, tmp_path)
    subprocess.run([*WITHOUT_CGROUPS, copy, "sh", "-c", "echo touch ran >>contained"],
                   cwd=tmp_path, check=True)
    assert not (tmp_path / "ran").exists()
