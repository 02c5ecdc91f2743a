"""An existing cluster as a variant: its credentials, and the containers that the lab borrows there."""

import itertools
import logging
import os
import secrets
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from swiftlab.base import BadInput, LabError
from swiftlab.inputs.scenario import Scenario
from swiftlab.lab.objects import REQUEST_TIMEOUT_S
from swiftlab.plan import Variant
from swiftlab.ssbench import credentials
from swiftlab.ssbench.cleanup import remove_containers
from swiftlab.swift.account import Account
from swiftlab.swift.auth import Target

log = logging.getLogger(__name__)
# Random, and not from the seed, so that no container with it can be anyone else's.
PREFIX = f"swiftlab-{secrets.token_hex(6)}-"
V1 = {"user": "ST_USER", "key": "ST_KEY"}
KEYSTONE = {"os_username": "OS_USERNAME", "os_password": "OS_PASSWORD"}
SCOPES = ("project", "tenant", "user_domain", "project_domain")
# Neither OS_STORAGE_URL nor OS_AUTH_TOKEN, which would send the load elsewhere than the variant says.
OPTIONS = (
    *(f"os_{scope}_{kind}" for scope in SCOPES for kind in ("name", "id")),
    *("os_region_name", "os_endpoint_type", "os_interface", "os_service_type", "os_identity_api_version"),
    "os_cacert",
)
_loans = itertools.count(1)


class _Flags(Namespace):
    def __getattr__(self, name: str) -> None:
        """A flag that was not given."""


def _variable(variant: Variant, name: str) -> str:
    return f"{name}_{variant.credentials}" if variant.credentials else name


def credentials_of(variant: Variant) -> Callable[[], Target]:
    """Checks that they are there, and returns what logs in with them."""

    def read(name: str) -> str | None:
        return os.environ.get(_variable(variant, name))

    url = variant.auth_url or ""
    is_keystone = url.rstrip("/").endswith(("/v3", "/v2.0")) or (read("OS_USERNAME") and not read("ST_USER"))
    needed = KEYSTONE if is_keystone else V1
    names = " and ".join(_variable(variant, name) for name in needed.values())
    if not all(map(read, needed.values())):
        raise BadInput(f"The variant '{variant.name}' has no credentials.", f"Export {names}.")
    flags = _Flags(
        **{flag: read(name) for flag, name in needed.items()},
        **{flag: read(flag.upper()) for flag in OPTIONS},
        **{"os_auth_url" if is_keystone else "auth_url": url},
        insecure=False,
        network_timeout=REQUEST_TIMEOUT_S,
    )
    # ssbench-master's own remedies speak of its flags.
    remedy = f"Check its auth_url, {names}. {_variable(variant, 'OS_CACERT')} names a private CA."
    try:
        log_in = credentials.choose(flags)
    except LabError as error:
        raise BadInput(f"The variant '{variant.name}': {error.cause}", remedy) from None

    def explained() -> Target:
        try:
            return log_in()
        except LabError as error:
            raise LabError(f"The variant '{variant.name}': {error.cause}", remedy, "auth") from None

    return explained


@contextmanager
def borrow(variant: Variant, scenario: Scenario) -> Iterator[Scenario]:
    """The scenario with container names that are new. The load must have ended when the block does."""
    own = scenario.model_copy(update={"container_base": f"{PREFIX}{next(_loans)}"})
    try:
        yield own
    finally:
        left = f"'{variant.name}' keeps containers whose names begin {own.container_base}_."
        # By name, as an account's listing may lag behind. A failure here must not cost the trial.
        try:
            remove_containers(Account(credentials_of(variant)), own.containers(), own.container_concurrency)
        except LabError as error:
            log.warning("%s %s", left, error.cause)
        except KeyboardInterrupt:
            log.warning("%s Their removal was interrupted.", left)
            raise
