"""Decides from its name whether a setting, a variable or a parameter holds a secret.

A setting's name is `SECTION.KEY`, as in a cell's factors. Any other name stands alone.
"""

import re
from collections.abc import Mapping

# These patterns are for a key in lower case, with "_" between its words.
SUGGESTS = re.compile(
    r"(?<!by)(?<!com)pass(?!es|ed|ive|_?thr)|secret|credential|^swift_hash_path_"
    r"|(pwd|(?<!mon)key|token)\d*(_|$)"
    r"|(^|_)(pw|creds?|salt)(_|$)"
    r"|(keys|tokens|(^|_)(auth|authorization|cookie|sig|signature))$"
)
# The name is about a secret, but the value only says where it is, how long it lasts or how it is used.
DESCRIBES = re.compile(
    r"_(life|lifetime|time|timeout|ttl|duration|expiry|file|path|dir|roles|required|bind|size|length|count"
    r"|type|name|prefix|algorithm)$|(^|_)(key|credential)_id(_|$)|^active_.*_id$|token_(url|endpoint)$|^st_auth(_|$)"
)
# A name that begins like this is a secret's however it ends, since Swift lets the operator choose that.
ALWAYS = re.compile(r"encryption_root_secret|fernet_key_|swift_hash_path_")
# Matches tempauth's `user_ACCOUNT_USER = KEY GROUP...`, but not Keystone's two options of that shape.
TEMPAUTH_USER = re.compile(r"user(64)?_(?!domain_(id|name)$).+_.+")


def is_secret(name: str) -> bool:
    section, dot, key = name.partition(".")
    if not (dot and (section == "DEFAULT" or ":" in section)):
        section, key = "", name
    # Paste's `get KEY = OTHER` holds only another setting's name.
    if key.startswith("get "):
        return False
    key = key.removeprefix("set ")
    if TEMPAUTH_USER.match(key) or (section == "filter:tempauth" and key.startswith(("user_", "user64_"))):
        return True
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", key).lower().strip("_")
    return bool(ALWAYS.match(words) or (SUGGESTS.search(words) and not DESCRIBES.search(words)))


def fetched_as_secrets(sections: Mapping[str, Mapping[str, str]]) -> set[str]:
    """The names of the settings from which a `get` fills a secret, whatever they are called themselves."""
    return {
        name
        for section, values in sections.items()
        for key, source in values.items()
        if key.startswith("get ") and is_secret(f"{section}.{key.removeprefix('get ')}")
        for name in (f"DEFAULT.{source}", f"{section}.set {source}")
    }
