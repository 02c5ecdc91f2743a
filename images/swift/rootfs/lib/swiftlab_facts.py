"""Usage: python -m swiftlab_facts   Prints this image's packages, and its interpreter's build, as JSON."""

import json
import os
import re
import ssl
import sys
import sysconfig

import cffi
import greenlet
import pkg_resources


def read(path):
    # type: (str) -> str
    if not os.path.exists(path):
        return ""
    with open(path) as file:
        return file.read()


def software():
    # type: () -> dict[str, str]
    found = {package.project_name: package.version for package in pkg_resources.working_set}
    # PyPy has these two built in, whatever is installed under their names.
    found.update(greenlet=greenlet.__version__, cffi=cffi.__version__)
    found["python"] = " ".join(sys.version.split())
    return found


def build():
    # type: () -> dict[str, str]
    system = re.search(r'^PRETTY_NAME="?([^"\n]*)', read("/etc/os-release"), re.MULTILINE)
    has_jit = getattr(sys, "pypy_translation_info", {}).get("translation.jit")
    found = {
        "system": system.group(1) if system else "",
        "C library": os.confstr("CS_GNU_LIBC_VERSION") if "CS_GNU_LIBC_VERSION" in os.confstr_names else "",
        "OpenSSL": ssl.OPENSSL_VERSION,
        "JIT": "yes" if has_jit else "no",
        # From the process itself: Debian's static interpreter reports the flags of its shared twin.
        "linking": "shared" if re.search("libpython|libpypy", read("/proc/self/maps")) else "static",
        "configure flags": sysconfig.get_config_var("CONFIG_ARGS"),
        "compiler flags": sysconfig.get_config_var("PY_CORE_CFLAGS") or sysconfig.get_config_var("PY_CFLAGS"),
    }
    return {name: " ".join(value.split()) for name, value in found.items() if value}


if __name__ == "__main__":
    print(json.dumps({"software": software(), "build": build()}, sort_keys=True))
