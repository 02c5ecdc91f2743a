"""Git repositories that stand for a user's clone of Swift."""

import subprocess
import sys

from dulwich import porcelain

SOMEONE = b"Test <test@example.invalid>"
LEAST_SWIFT = {"setup.py": "", "CHANGELOG": "swift (2.38.0)\n", "swift/proxy/server.py": "one"}


def commit(folder, files):
    """Makes the repository if there is none. Returns the commit's id."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    if not (folder / ".git").exists():
        porcelain.init(str(folder)).close()
    porcelain.add(str(folder))
    return porcelain.commit(str(folder), message=b"Change", author=SOMEONE, committer=SOMEONE).decode()


def download_swift(release, folder):
    """Its source distribution."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "swift"]
    subprocess.run([*command, "--dest", folder, f"swift=={release}"], check=True)
    return folder / f"swift-{release}.tar.gz"
