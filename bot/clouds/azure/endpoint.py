"""Where Azure Resource Manager is, and which token it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Final, Self
from urllib.parse import urlsplit

from bot.core.errors import PoolwardenError

VARIABLE: Final = "POOLWARDEN_AZURE_ENDPOINT"
PUBLIC: Final = "https://management.azure.com"

_AUDIENCES: Final = {"management.usgovcloudapi.net": "https://management.core.usgovcloudapi.net"}
_AUTHORITIES: Final = {
    "management.usgovcloudapi.net": "login.microsoftonline.us",
    "management.chinacloudapi.cn": "login.chinacloudapi.cn",
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    token_scope: str | None
    """None for plain http on loopback, which gets no credential."""
    authority: str | None = None
    """Where to sign in, if not where azure-identity would by itself."""

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        url = (environ.get(VARIABLE, "").strip() or PUBLIC).rstrip("/")
        origin = _origin(url)
        if origin is None or url.count("/") != 2 or any(sign in url for sign in "@?#"):
            # The value isn't repeated, as it may hold a password.
            raise PoolwardenError(f"{VARIABLE} must be a scheme and a host, such as {PUBLIC}.")
        scheme, host, _ = origin
        if scheme == "https":
            authority = None if environ.get("AZURE_AUTHORITY_HOST") else _AUTHORITIES.get(host)
            return cls(url, f"{_AUDIENCES.get(host, url)}/.default", authority)
        if not _is_loopback(host):
            raise PoolwardenError(f"{VARIABLE} may use plain http on loopback only. Use https for {host}.")
        return cls(url, None)

    def holds(self, url: str) -> bool:
        return _origin(url) == _origin(self.url)


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return None
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        return None
    return parts.scheme, parts.hostname, port


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
