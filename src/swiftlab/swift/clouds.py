"""Reads one cloud's settings from clouds.yaml and secure.yaml, with openstacksdk's loader.

The library is slow to import, so callers import this module only once they need it.
"""

import json
import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from openstack.config import loader
from openstack.exceptions import ConfigException

from swiftlab.model.errors import BadInput
from swiftlab.text.escaping import printable

# Its log may quote a file's lines.
logging.getLogger("openstack").setLevel(logging.CRITICAL)
FILE_SETTINGS = ("cacert", "cert", "key")
# Settings that a cloud may have for one service alone, as in object_store_region_name.
SERVICE_PREFIX = "object_store_"


def _usual(candidates: list[str]) -> list[Path]:
    """Returns where to look for a file. In a container the library would search the wrong home."""
    paths = list(map(Path, candidates))
    if (folders := os.environ.get("SWIFTLAB_CLOUD_FOLDERS")) is None:
        return paths
    names = dict.fromkeys(path.name for path in paths)
    return [Path(folder, name) for folder in folders.split(":") for name in names]


def _parse(path: Path) -> Any:
    try:
        content = path.read_bytes()
        # JSON may be indented with tabs, which YAML does not allow.
        return json.loads(content) if path.suffix == ".json" else yaml.safe_load(content)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.", "Check the path and its permissions.") from None
    except (yaml.YAMLError, ValueError) as error:
        # The error's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise BadInput(f"{path} cannot be parsed{place}.", "Check its quotes and indentation.") from None


def _file_settings(node: Any) -> Iterator[str]:
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from _file_settings(value)
        elif isinstance(value, str) and str(key).removeprefix(SERVICE_PREFIX) in FILE_SETTINGS:
            yield value


def certificates_in(path: Path) -> list[str]:
    """Returns the certificates and keys that a clouds.yaml or the like names, for any of its clouds."""
    return list(_file_settings([_parse(path)]))


def _find(named: str | None, candidates: list[str]) -> list[str]:
    """Returns the one file of a kind that counts, if there is any.

    The library would pass over one that is missing or broken, and log in with the next one's credentials.
    """
    path = Path(named) if named else next((p for p in _usual(candidates) if os.access(p, os.F_OK)), None)
    if not path:
        return []
    _parse(path)
    return [str(path)]


def _as_text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def read_cloud(name: str, region: str, clouds_file: str | None, secure_file: str | None) -> dict[str, str]:
    """Returns the settings under the names of their variables, in lower case and without OS_."""
    clouds, secure = _find(clouds_file, loader.CONFIG_FILES), _find(secure_file, loader.SECURE_FILES)
    if not (files := " and ".join(clouds + secure)):
        raise BadInput(
            f"There is no clouds.yaml in which to find the cloud '{name}'.",
            "Put one in this folder or in ~/.config/openstack, or name it with OS_CLIENT_CONFIG_FILE.",
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            config = loader.OpenStackConfig(
                clouds, _find(None, loader.VENDOR_FILES), secure_files=secure, load_envvars=False
            )
            if name not in config.get_cloud_names():
                known = printable(", ".join(config.get_cloud_names()))
                raise BadInput(f"There is no cloud '{name}' in {files}.", f"Set OS_CLOUD to one of: {known}.")
            found = config.get_one(name, validate=False, region_name=region).config
    except ConfigException as error:
        raise BadInput(
            f"{files}: {printable(str(error))}", "Correct that, or choose another cloud."
        ) from None
    # The library takes the shape of a file on trust, and fetches a profile that is a URL.
    except (ValueError, LookupError, TypeError, AttributeError, OSError):
        raise BadInput(
            f"The cloud '{name}' in {files} is not laid out as OpenStack's clients expect.",
            "Check it with `openstack configuration show`.",
        ) from None
    own = {key.removeprefix(SERVICE_PREFIX): found[key] for key in found if key.startswith(SERVICE_PREFIX)}
    merged = found | found["auth"] | {key: value for key, value in own.items() if value}
    settings = {key: _as_text(value) for key, value in merged.items() if not isinstance(value, dict | None)}
    if url := own.get("endpoint_override") or own.get("endpoint"):
        settings["storage_url"] = str(url)
    home = os.environ.get("SWIFTLAB_USER_HOME") or str(Path.home())
    return settings | {
        key: home + settings[key][1:] for key in FILE_SETTINGS if settings.get(key, "").startswith("~/")
    }
