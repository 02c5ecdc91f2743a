"""The scripts that build the images, run with fakes for the tools that they call."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
RECORDER = '#!/bin/sh\necho "${0##*/} $*" >>"$CALLS"\n'


@pytest.fixture
def run(tmp_path):
    """Runs a command with the given programs first on its PATH, and returns its status and their calls."""

    def run(command, programs):
        (tmp_path / "bin").mkdir()
        for name, body in programs.items():
            (tmp_path / "bin" / name).write_text(RECORDER + body)
            (tmp_path / "bin" / name).chmod(0o755)
        env = {
            "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
            "CALLS": f"{tmp_path}/calls",
            "PYTHON": "python",
        }
        status = subprocess.run(command, env=env, cwd=tmp_path, timeout=60).returncode
        return status, (tmp_path / "calls").read_text().splitlines()

    return run


def test_lxml_alone_is_compiled_without_optimisation(run, tmp_path):
    build = shutil.copytree(ROOT / "images/extras", tmp_path / "build")
    (build / "own").mkdir()
    (build / "own/extras.txt").touch()
    pip = (
        "case $* in *install*) for c in src/lxml/etree.c src/bcrypt.c; do $CC -O2 $CFLAGS -c $c; done ;; esac"
    )
    status, calls = run(["sh", build / "install"], {"python": pip, "cc": ""})
    assert status == 0
    assert [call for call in calls if call.startswith("cc")] == [
        "cc -O2 -c src/lxml/etree.c -O0",
        "cc -O2 -c src/bcrypt.c",
    ]


def test_swifts_image_gets_new_authorities_and_loses_virtualenv(run, tmp_path):
    build, trusted = tmp_path / "build", tmp_path / "certs/ca-certificates.crt"
    build.mkdir()
    trusted.parent.mkdir()
    trusted.write_text("of 2020\n")
    (build / "authorities.pem").write_text("of today\n")
    script = (ROOT / "images/swift/install").read_text()
    (build / "install").write_text(script.replace("/etc/ssl/certs", str(trusted.parent)))
    programs = dict.fromkeys(["cc", "libtoolize", "make", "ldconfig", "groupadd", "useradd", "install"], "")
    programs |= {
        "virtualenv": "",
        "tar": "for name in autogen.sh configure; do cp ../bin/make ec/$name; done",
        "python": 'case $* in *"info[0]"*) echo 2 ;; *"pip install"*) cat "$PIP_CERT" >>"$CALLS" ;; esac',
    }
    status, calls = run(["sh", build / "install"], programs)
    assert status == 0
    assert calls.index("python -m pip uninstall --yes virtualenv") < calls.index("python -m pip check")
    assert "of today" in calls and trusted.read_text() == "of 2020\nof today\n"


@pytest.mark.parametrize(("listed", "status"), [("", 0), ("echo swiftlab-stand-in:pypy", 1)])
def test_the_workflow_fails_if_a_stand_in_was_used(run, listed, status):
    steps = yaml.safe_load((ROOT / ".github/workflows/official-images.yaml").read_text())["jobs"]["lab"][
        "steps"
    ]
    (check,) = (step["run"] for step in steps if "stand-in" in step.get("name", ""))
    assert run(["bash", "-ec", check], {"docker": listed})[0] == status
