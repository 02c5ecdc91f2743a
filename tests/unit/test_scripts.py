"""The parts of the launchers that need no Docker engine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def call(script, folder):
    command = ["bash", "-c", f'set -euo pipefail; . "$0"; {script}', ROOT / "scripts/lib/all.sh"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


def test_the_launchers_have_the_defaults_of_compose_yaml():
    asked, used = (
        set(re.findall(r"\$\{(SWIFTLAB_\w+):-(.*?)\}", (ROOT / name).read_text()))
        for name in ("scripts/lib/settings.yaml", "compose.yaml")
    )
    # The launchers choose this one themselves.
    assert used - asked == {("SWIFTLAB_IMAGES", "swiftlab")}


def test_a_need_is_mounted_once_and_only_if_the_host_has_it(tmp_path):
    (tmp_path / "real/exp").mkdir(parents=True)
    (tmp_path / "real/a b").touch()
    (tmp_path / "link").symlink_to("real/exp")
    needs = [
        "file 'link/../a b' /x",
        "file 'real/a b' /x",
        "file missing /y",
        "folder link /z",
        "file real /w",
    ]
    script = "".join(f"meet_need {need}; " for need in needs) + 'printf "%s\\n" "${MOUNTS[@]}"'
    mounts = call(script, tmp_path).stdout.splitlines()[1::2]
    assert mounts == [f"{tmp_path}/real/a b:/x:ro", f"{tmp_path}/real/exp:/z:ro"]


def test_a_step_shows_its_progress_and_why_it_failed(tmp_path):
    done = call(
        r"PROGRESS_EVERY_S=0; step Building 'Try again.' sh -c 'printf \\033[91mone\\n; exit 3'", tmp_path
    )
    assert done.returncode == 1 and re.search(r"Building, \d+ s: one\n", done.stderr)
    assert done.stderr.endswith("one\nerror: Building failed.\n  Try again.\n")


def test_no_docker(tmp_path):
    for tool in "bash", "dirname", "mktemp", "rm":
        (tmp_path / tool).symlink_to(shutil.which(tool))
    stopped = os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    for env, message in (
        (stopped, "engine does not answer"),
        ({"PATH": str(tmp_path)}, "Docker is not installed"),
    ):
        done = subprocess.run([ROOT / "scripts/swiftlab", "list"], env=env, capture_output=True, text=True)
        assert done.returncode == 1 and message in done.stderr
