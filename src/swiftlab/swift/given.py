"""The settings for a login, from wherever the user gave them: flags, variables or a cloud in clouds.yaml."""

from argparse import Namespace
from collections.abc import Mapping
from copy import copy
from typing import Self

from swiftlab.model.errors import BadInput
from swiftlab.swift.http import checked_url

# With a cloud, these variables choose among its endpoints, and these supply what its entry leaves out.
# No other is read, so that what is left of one cluster's openrc file does not go to another.
CHOOSING = ("os_region_name", "os_interface", "os_endpoint_type")
SUPPLYING = ("os_password", "os_passcode", "os_cacert", "os_cert", "os_key")
# Ways of saying the same thing. A flag for one of them beats the variables of all.
SYNONYMS = (
    ("os_tenant_id", "os_tenant_name", "os_project_id", "os_project_name"),
    ("os_user_domain_id", "os_user_domain_name"),
    ("os_project_domain_id", "os_project_domain_name"),
    ("os_endpoint_type", "os_interface"),
    ("os_username", "os_user_id"),
    ("os_application_credential_id", "os_application_credential_name"),
)


class Variable(str):
    """A value that came from the environment and not from a flag."""


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Given:
    """Looks settings up by the names of their flags, such as `os_username`. A variable may have no flag."""

    def __init__(self, arguments: Namespace, variables: Mapping[str, str]) -> None:
        flags = {
            name: value or "" for name, value in vars(arguments).items() if isinstance(value, str | None)
        }
        self._values = {name.lower(): value for name, value in variables.items() if name.startswith("OS_")}
        self._values |= flags
        self._typed = {name for name, value in flags.items() if value and not isinstance(value, Variable)}
        # Words for the end of a message, which say what cloud it is about.
        self.source = ""
        self.cloud_is_insecure = False

    def __call__(self, *names: str) -> str:
        """The value of the first of these settings that is set, or else an empty string."""
        for name in names:
            # A file of variables that was saved on Windows leaves a carriage return on each.
            if value := self._values.get(name, "").rstrip("\r\n"):
                if not value.isprintable():
                    raise BadInput(f"{self._origin(name)} has a control character in it.", "Type it again.")
                return value
        return ""

    def _origin(self, name: str) -> str:
        return (
            name.removeprefix("os_") + self.source if self.source and name not in self._typed else flag(name)
        )

    def url(self, *names: str) -> str:
        name = next(name for name in names if self(name))
        return checked_url(self(name), self._origin(name))

    def is_flag(self, name: str) -> bool:
        return name in self._typed

    def settings(self) -> dict[str, str]:
        """All of OpenStack's settings, under the names that its libraries know."""
        own = {name: value for name, value in self._values.items() if name.startswith("os_")}
        return {name.removeprefix("os_"): value.rstrip("\r\n") for name, value in own.items()}

    def with_cloud(self) -> Self:
        """The settings of the cloud that `os_cloud` names, with the flags laid over them."""
        # Imported late, as it would slow down every run that has no use for it.
        from swiftlab.swift.clouds import read_cloud

        files = self("os_client_config_file"), self("os_client_secure_file")
        cloud = read_cloud(self("os_cloud"), self("os_region_name"), *files)
        above = {name: value for name in (*CHOOSING, *self._typed) if (value := self._values.get(name))}
        values = {name: self(name) for name in SUPPLYING} | {
            f"os_{key}": cloud[key] for key in cloud if cloud[key]
        }
        for names in SYNONYMS:
            if above.keys() & names:
                values |= dict.fromkeys(names, "")
        merged = copy(self)
        merged._values, merged.source = values | above, f" for the cloud '{self('os_cloud')}'"
        merged.cloud_is_insecure = (
            cloud.get("insecure") == "True" or cloud.get("verify", "").lower() == "false"
        )
        return merged
