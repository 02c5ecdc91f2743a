"""Logs in with keystoneauth's plug-ins, and finds the storage URL in the catalog.

The library is slow to import, so callers import this module only once they need it.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from keystoneauth1 import exceptions, loading
from keystoneauth1.access.service_catalog import ServiceCatalog
from keystoneauth1.identity.base import BaseIdentityPlugin
from keystoneauth1.plugin import BaseAuthPlugin
from keystoneauth1.session import Session

from swiftlab.model.errors import BadInput, LabError
from swiftlab.swift.auth import CREDENTIALS, Access, refusal
from swiftlab.swift.http import USER_AGENT, PatientSession, Transport, checked_url
from swiftlab.text.escaping import printable

# Their logs may quote keys and tokens.
for _name in "keystoneauth", "keystoneauth1", "stevedore":
    logging.getLogger(_name).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Wanted:
    """Which of a catalog's endpoints to use. The first interface that the catalog has wins."""

    service_type: str = "object-store"
    interfaces: tuple[str, ...] = ("public",)
    region: str | None = None


def _loader(auth_type: str) -> loading.BaseLoader[BaseAuthPlugin]:
    try:
        return loading.get_plugin_loader(auth_type)
    except ImportError as error:
        raise BadInput(
            f"The auth type {auth_type} needs the library {error.name}, which is not installed.",
            "Use an application credential, or a token from `openstack token issue` as OS_TOKEN.",
        ) from None
    except exceptions.NoMatchingPlugin:
        raise BadInput(
            f"The auth type '{printable(auth_type)}' is unknown.",
            f"Use one of: {', '.join(sorted({*loading.get_available_plugin_names(), 'v1password'}))}.",
        ) from None


def load_plugin(auth_type: str, settings: Mapping[str, str]) -> Callable[[], BaseAuthPlugin]:
    """Checks the settings that the named plug-in knows, and returns a function that makes the plug-in.

    Each login needs a new one, since a plug-in holds on to tokens that may have been revoked.
    """
    loader = _loader(auth_type)
    # v3multifactor also takes the options of the plug-ins that it combines.
    methods = settings.get("auth_methods", "").split(",") if auth_type == "v3multifactor" else []
    known = [
        option for each in (loader, *map(_loader, filter(None, methods))) for option in each.get_options()
    ]
    # A public client of OpenID Connect has no secret, but the plug-in wants to be told so.
    options: dict[str, Any] = {option.dest: None for option in known if option.dest == "client_secret"}
    try:
        for option in known:
            names = [option.dest, *(each.name.replace("-", "_") for each in (option, *option.deprecated))]
            if value := next(filter(None, map(settings.get, names)), None):
                options[option.dest] = option.type(value) if option.type in (int, float) else value
        if any(methods):
            options["auth_methods"] = methods
        make = partial(loader.load_from_options, **options)
        make()
        return make
    except exceptions.MissingRequiredOptions as error:
        names = [f"OS_{option.name.upper().replace('-', '_')}" for option in error.options]
        # ssbench's status for missing credentials is 1.
        raise LabError(
            f"Credentials are missing for {auth_type}: {', '.join(names)}.",
            "Export them, or add them to the cloud in clouds.yaml.",
        ) from None
    except exceptions.OptionError as error:
        # These messages are fixed text, so they cannot quote a secret.
        raise BadInput(f"The settings do not fit {auth_type}: {error}", "Check the OS_ variables.") from None
    except (TypeError, ValueError):
        names = sorted({f"OS_{option.name.upper().replace('-', '_')}" for option in known})
        raise BadInput(
            f"A setting that {auth_type} needs is missing or not valid.", f"It reads {', '.join(names)}."
        ) from None


@contextmanager
def _session(plugin: BaseAuthPlugin, transport: Transport) -> Iterator[Session]:
    """Gives a session for one login, and words its failures anew: the library's may quote a secret."""
    try:
        with PatientSession(transport) as own:
            yield Session(session=own, user_agent=USER_AGENT, redirect=False)
    except exceptions.MissingAuthMethods:
        raise LabError(
            "Keystone wants a further factor for this user.",
            "Use an application credential, or OS_AUTH_TYPE=v3multifactor.",
        ) from None
    except exceptions.HttpError as error:
        raise refusal(error.url or "", error.http_status) from None
    # The library takes the shape of a reply on trust.
    except (exceptions.ClientException, ValueError, LookupError, TypeError, AttributeError) as error:
        raise LabError(
            f"{getattr(plugin, 'auth_url', 'The server')} did not answer as Keystone does "
            f"({type(error).__name__}).",
            "Check the URL and its version, and the auth type's settings.",
        ) from None


def _choose(catalog: ServiceCatalog, wanted: Wanted) -> tuple[str, str]:
    """Returns the endpoint's URL, and words that say which one it is."""
    kind, interfaces = wanted.service_type, [name.removesuffix("URL") for name in wanted.interfaces]
    found = catalog.get_endpoint_data_list(kind, interfaces, wanted.region)
    if not found:
        offered = {
            printable(f"{(each.interface or '').removesuffix('URL')} in '{each.region_name}'")
            for each in catalog.get_endpoint_data_list(kind, None)
        }
        region = f" in region '{wanted.region}'" if wanted.region else ""
        raise LabError(
            f"Keystone's catalog has no {' or '.join(interfaces)} endpoint of type '{kind}'{region}."
            + (f" It has: {', '.join(sorted(offered))}." if offered else ""),
            "Check --os-tenant-name, --os-region-name and --os-endpoint-type, or give the URL with -S.",
            CREDENTIALS,
        )
    first = found[0]
    choice = f"the catalog's {(first.interface or '').removesuffix('URL')} endpoint"
    choice += f" in region '{first.region_name}'" if first.region_name else ""
    if others := sorted({f"'{each.region_name}'" for each in found if each.region_name != first.region_name}):
        choice += f"; OS_REGION_NAME can choose {' or '.join(others)}"
    return checked_url(first.catalog_url or "", "The storage URL from Keystone"), printable(choice)


def log_in(make_plugin: Callable[[], BaseAuthPlugin], transport: Transport, wanted: Wanted | None) -> Access:
    """Gets a new token. Without `wanted` the catalog is not read, and the result has no URL."""
    plugin, url, choice = make_plugin(), None, ""
    with _session(plugin, transport) as session:
        if isinstance(plugin, BaseIdentityPlugin):
            access = plugin.get_auth_ref(session)
            token = access.auth_token
            if wanted:
                url, choice = _choose(access.service_catalog, wanted)
        else:
            token = (plugin.get_headers(session) or {}).get("X-Auth-Token")
            if token and wanted:
                url = checked_url(plugin.get_endpoint(session) or "", "OS_ENDPOINT")
    if not (isinstance(token, str) and token):
        raise LabError("The login gave no token, which Swift needs.", "Use another auth type.")
    urls = (url,) if url else ()
    return Access(urls, token, lambda: log_in(make_plugin, transport, None).token, transport, choice=choice)
