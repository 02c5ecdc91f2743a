"""Lists and deletes what an account holds. Safe to share between threads."""

import threading
import time
from collections.abc import Iterator
from urllib.parse import quote, urlencode

import requests

from swiftlab.model.errors import LabError
from swiftlab.swift.auth import Access
from swiftlab.swift.causes import SEE_THE_LOG, STATUS_REMEDIES
from swiftlab.swift.http import PatientSession
from swiftlab.swift.patience import Patience

PAGE = 1000
ATTEMPTS = 5
PAUSE_S = 0.2


class Account:
    """A Swift account. It renews its token and waits out rate limits as it goes."""

    def __init__(self, access: Access) -> None:
        self._access, self._token = access, access.token
        self._own = threading.local()
        self._patience = Patience()
        self._renewing = threading.Lock()

    def stop_waiting(self) -> None:
        """Fails the calls that wait for a rate limit, whose threads would keep the process from ending."""
        self._patience.end()

    def _renew(self, refused: str) -> None:
        with self._renewing:
            # Another thread may have done it meanwhile.
            if self._access.renew and self._token == refused:
                self._token = self._access.renew()

    def _call(self, method: str, path: str) -> requests.Response | None:
        """Makes a request, with retries. A 404 gives None, since a listing may name what is already gone."""
        if not hasattr(self._own, "session"):
            self._own.session = PatientSession(self._access.transport, self._patience)
        session: PatientSession = self._own.session
        url = self._access.storage_urls[0].rstrip("/") + path
        for attempt in range(ATTEMPTS):
            time.sleep(PAUSE_S * attempt)
            token = self._token
            reply = session.request(
                method, url, headers={"X-Auth-Token": token, "Accept": "application/json"}
            )
            if reply.status_code == 404:
                return None
            if 200 <= reply.status_code < 300:
                return reply
            if reply.status_code == 401:
                self._renew(token)
            # 409 is a container whose listing has not caught up with its deleted objects.
            elif reply.status_code not in (409, 503):
                break
        remedy = STATUS_REMEDIES.get(reply.status_code, SEE_THE_LOG)
        raise LabError(f"{method} {url.partition('?')[0]} gave HTTP {reply.status_code}.", remedy)

    def pages(self, container: str = "", prefix: str = "") -> Iterator[list[str]]:
        """Lists a container's objects, or else the containers. Only an empty page marks the end."""
        marker = ""
        while True:
            query = urlencode({"format": "json", "limit": PAGE, "prefix": prefix, "marker": marker})
            reply = self._call("GET", f"/{quote(container)}".rstrip("/") + f"?{query}")
            try:
                names = [entry["name"] for entry in reply.json()] if reply and reply.content else []
            except (ValueError, LookupError, TypeError):
                raise LabError("The reply to a listing is not Swift's.", "Check the storage URL.") from None
            if not names or names[-1] == marker:
                return
            yield names
            marker = names[-1]

    def delete(self, container: str, name: str | None = None) -> None:
        # The library resolves dots in a path, which would aim the request at the container or the account.
        # Encoding the slashes prevents that for every name but these two.
        if name in (".", ".."):
            raise LabError(f"'{container}' holds an object named '{name}'.", "Delete it with another client.")
        parts = [container] if name is None else [container, name]
        self._call("DELETE", "".join(f"/{quote(part, safe='')}" for part in parts))
