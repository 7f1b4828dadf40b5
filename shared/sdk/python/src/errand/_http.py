"""Requests to the service, over connections that are kept alive."""

import contextlib
import http.client
import json
import os
import random
import ssl
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from ._encode import join_array, join_object
from ._errors import ErrandError, Problem, UnexpectedReply, Unreachable

DEFAULT_URL = "http://127.0.0.1:8787"

MAX_LIST_BYTES = (2 << 20) - (128 << 10)
"""How much of a request a list may fill. It leaves room for the other fields."""

_TRY_TIMEOUT = 60.0  # longer than a long poll, and than a gateway's own limit
_PATIENCE = 15.0


class Reply(NamedTuple):
    """A successful reply. Its body is empty for 204."""

    status: int
    body: dict[str, Any]


def is_transient(error: ErrandError) -> bool:
    """Reports whether the same request may succeed later."""
    if isinstance(error, Problem | UnexpectedReply):
        return error.status == 429 or error.status >= 500
    return isinstance(error, Unreachable)


def backoff(failures: int, first: float = 0.1, most: float = 5.0) -> float:
    """Returns the seconds to wait after so many failures in a row. They double, and are cut by up to half at random."""
    return min(first * 2.0 ** min(failures - 1, 40), most) * random.uniform(0.5, 1)


def split(encoded: Iterable[bytes], most: int) -> Iterator[list[bytes]]:
    """Divides JSON values into lists of at most `most` that each fit one request."""
    batch: list[bytes] = []
    size = 0
    for value in encoded:
        if batch and (len(batch) == most or size + len(value) > MAX_LIST_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(value)
        size += len(value) + 1
    if batch:
        yield batch


def key_header(key: str | None) -> dict[str, str]:
    """Returns the header that carries an idempotency key, if there is one."""
    if key is None:
        return {}
    if not (isinstance(key, str) and 0 < len(key) <= 255 and key.isascii() and key.isprintable() and key == key.strip()):
        raise Problem(400, "invalid_input", "an idempotency key is 1 to 255 printable ASCII characters, with no space at either end")
    return {"Idempotency-Key": key}


def _close_all(connections: deque[http.client.HTTPConnection]) -> None:
    with contextlib.suppress(IndexError):
        while True:
            connections.pop().close()


class Transport:
    """Sends requests to one service. Threads may share it."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self.url = (url or os.environ.get("ERRAND_URL") or DEFAULT_URL).strip().rstrip("/")
        self.token = (os.environ.get("ERRAND_TOKEN", "") if token is None else token).strip()
        try:
            parts = urlsplit(self.url)
            self._host, self._port, self._prefix = parts.hostname or "", parts.port, parts.path
            valid = parts.scheme in ("http", "https") and self._host and not (parts.query or parts.fragment or " " in self.url)
        except ValueError:
            valid = False
        if not valid:
            raise ErrandError(f"the service's URL (url= or ERRAND_URL) must look like {DEFAULT_URL}, not {self.url!r}")
        if not (self.token.isascii() and self.token.isprintable()):
            raise ErrandError("the token (token= or ERRAND_TOKEN) has a character that no Errand token has")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._pid = os.getpid()
        self._has_answered = False
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        """Closes the idle connections."""
        _close_all(self._idle)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        patience: float = _PATIENCE,
        timeout: float = _TRY_TIMEOUT,
    ) -> Reply:
        """Sends a request, and repeats it for up to `patience` seconds while the fault may pass.

        A service that has never answered is not waited for, since its URL is probably wrong.
        """
        if query and (parameters := urlencode({name: value for name, value in query.items() if value is not None})):
            path += "?" + parameters
        give_up_at, failures = time.monotonic() + patience, 0
        while True:
            retry_after = ""
            try:
                response, text = self._exchange(method, self._prefix + path, body, {**self._headers, **(headers or {})}, timeout)
                self._has_answered = True
                retry_after = response.getheader("Retry-After", "") if response.status >= 400 else ""
                return self._read(response.status, text)
            except ErrandError as error:
                failures += 1
                pause = backoff(failures) + (int(retry_after) if retry_after.isdecimal() else 0)
                if not is_transient(error) or not self._has_answered or time.monotonic() + pause > give_up_at:
                    raise error.with_traceback(None) from None
            time.sleep(pause)

    def _exchange(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> tuple[http.client.HTTPResponse, bytes]:
        if self._pid != os.getpid():  # After a fork, the connections belong to the parent.
            self._pid = os.getpid()
            self.close()
        while True:
            connection = self._connection()
            reused = connection.sock is not None
            try:
                if connection.timeout != timeout and reused:
                    connection.sock.settimeout(timeout)
                connection.timeout = timeout
                connection.request(method, target, body, headers)
                response = connection.getresponse()
                text = response.read()
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                if reused and isinstance(error, ConnectionError | ssl.SSLEOFError):
                    continue  # The other side closed it while it was idle.
                raise Unreachable(f"cannot reach Errand at {self.url} (is it running, and is the URL right?): {error}") from None
            self._idle.append(connection)
            return response, text

    def _connection(self) -> http.client.HTTPConnection:
        try:
            return self._idle.pop()
        except IndexError:
            if self._tls:
                return http.client.HTTPSConnection(self._host, self._port or 443, context=self._tls)
            return http.client.HTTPConnection(self._host, self._port or 80)

    def _read(self, status: int, text: bytes) -> Reply:
        try:
            body = {} if status == 204 else json.loads(text)
        except ValueError:
            body = None
        if isinstance(body, dict) and 200 <= status < 300:
            return Reply(status, body)
        if isinstance(body, dict) and body.get("status") == status and "code" in body:
            detail = body.get("detail", "")
            if status == 404 and "route" in detail:
                detail += f" (is {self.url} the right URL, and is the service as new as this package?)"
            raise Problem(status, body["code"], detail, body.get("pointer", ""))
        raise self.unexpected(status, text[:200].decode(errors="replace"))

    def unexpected(self, status: int, body: object) -> UnexpectedReply:
        """Returns the error for a reply that is not one of Errand's."""
        message = f"{self.url} answered {status} with something that is not an Errand reply; check the URL and any gateway: {body!r:.200}"
        return UnexpectedReply(message, status)

    def items(self, path: str, query: Mapping[str, object], headers: Mapping[str, str] | None = None) -> Iterator[dict[str, Any]]:
        """Yields the items of a list, and fetches each page when it is needed."""
        while True:
            status, page = self.request("GET", path, query=query, headers=headers)
            if "items" not in page:
                raise self.unexpected(status, page)
            yield from page["items"]
            if page.get("next_cursor") is None:
                return
            query = {**query, "cursor": page["next_cursor"]}

    def fan_out(self, fields: Mapping[str, object], items: list[bytes]) -> bytes:
        """Returns a fan-out as JSON. Items that do not fit one request are uploaded first, in pages."""
        pages = [join_array(page) for page in split(items, len(items))]
        if len(pages) <= 1:
            return join_object(fields, items=pages[0] if pages else b"[]")
        uploaded = [self.request("POST", "/v1/fanouts/pages", join_object({}, items=page)).body["page"] for page in pages]
        return join_object({**fields, "pages": uploaded})
