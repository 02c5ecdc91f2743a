"""The package as `pip install` leaves it, with a lab of its own that reuses the running lab's images."""

import os
import shutil
import subprocess
import sys

from support.lab import OWN_TO_A_LAB, ROOT
from swiftlab.launcher.installed import MARK


class Installed:
    def __init__(self, folder):
        site = folder / "site"
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
        subprocess.run([*command, "--target", site, ROOT], check=True)
        self.bin, self.lab = site / "bin", folder / "data/swiftlab"
        self.env = {k: v for k, v in os.environ.items() if k not in (*OWN_TO_A_LAB, "SWIFTLAB_HOME")}
        self.env |= {"PYTHONPATH": str(site), "XDG_DATA_HOME": str(self.lab.parent)}
        self.env["PATH"] = f"{self.bin}:{self.env['PATH']}"

    def share_images(self, lab):
        self.env["SWIFTLAB_IMAGES"] = lab.image_prefix
        self.lab.mkdir(parents=True)
        (self.lab / MARK).touch()
        shutil.copytree(ROOT / ".build-stamps", self.lab / ".build-stamps")
        (self.lab / ".env").write_text(lab.settings_for_a_twin())

    def __call__(self, *command, cwd=None, status=0, limit_s=600, **variables):
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.bin.parent.parent,
            env=self.env | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=limit_s,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done
