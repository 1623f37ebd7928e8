"""Authorises requests: tokens, allowed hosts, and the refusal of cross-site requests."""

import binascii
import hmac
import re
from base64 import b64decode
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from driftkeel.monitor.config import Config, is_loopback
from driftkeel.monitor.daemon.errors import HttpError

PROBES = ("/healthz", "/readyz")
READS = ("GET", "HEAD")
EXPORT = re.compile(r"/v1/streams/[^/]+/(export|incidents/[^/]+/examples)\W*")
# Basic makes a browser ask for the token, as the password.
CHALLENGE = {"WWW-Authenticate": 'Basic realm="Driftkeel: any user name, and the token as the password"'}


@dataclass(frozen=True)
class AccessPolicy:
    token: str | None = field(repr=False)
    read_token: str | None = field(repr=False)
    allowed_hosts: tuple[str, ...]

    @classmethod
    def of(cls, config: Config) -> "AccessPolicy":
        return cls(*config.tokens(), tuple(host.lower() for host in config.allowed_hosts))

    def check(self, method: str, path: str, headers: Headers) -> None:
        """Raise an HttpError unless the request may go ahead."""
        if _from_another_site(headers) and not _follows_a_link(method, path, headers):
            raise HttpError(403, "A page on another site may not use this daemon.")
        if not (self.token or self.read_token):
            self._check_host(headers.get("host", "localhost"))
        elif path not in PROBES:
            self._check_token(method, path, _presented(headers.get("authorization", "")))

    def _check_host(self, host: str) -> None:
        """Refuse an unknown Host header, which prevents DNS rebinding."""
        name = _hostname(host)
        if not (is_loopback(name) or name in self.allowed_hosts):
            message = "Use localhost or a loopback address, or list this host name under allowed_hosts."
            raise HttpError(403, message)

    def _check_token(self, method: str, path: str, presented: bytes) -> None:
        may_write, may_read = _matches(presented, self.token), _matches(presented, self.read_token)
        if not (may_write or may_read):
            message = "Send the daemon's token as 'Authorization: Bearer TOKEN'."
            raise HttpError(401, message, CHALLENGE)
        if not may_write and method not in READS:
            raise HttpError(403, "This token may only read.")
        if not may_write and EXPORT.fullmatch(path):
            raise HttpError(403, "This token may read pages, documents and metrics, but no rows.")


def _from_another_site(headers: Headers) -> bool:
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers.get("host", "?").lower()


def _follows_a_link(method: str, path: str, headers: Headers) -> bool:
    """Whether the request opens a page in a tab, as a link in an alert does. The linking site cannot read
    it."""
    is_page = path == "/" or path.startswith("/streams/")
    opens_tab = headers.get("sec-fetch-mode") == "navigate" and headers.get("sec-fetch-dest") == "document"
    return method == "GET" and is_page and opens_tab


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _presented(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    given = credentials.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            return b64decode(given).partition(b":")[2]
        except binascii.Error:
            return b""
    return given if scheme.lower() == "bearer" else b""


def _matches(presented: bytes, token: str | None) -> bool:
    # Digests have one length, so the time taken does not show the token's either.
    return token is not None and hmac.compare_digest(
        sha256(presented).digest(), sha256(token.encode()).digest()
    )
