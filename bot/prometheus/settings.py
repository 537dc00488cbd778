"""Prometheus's address and token, as the environment gives them. No message shows either."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Final

from urllib3.util import Url, parse_url

from bot.core.errors import AccessDenied
from bot.core.model.secrets import PROMETHEUS_TOKEN
from bot.core.ports.gates import GateMisconfigured, GateUnreachable

URL_VARIABLE: Final = "POOLWARDEN_PROMETHEUS_URL"
TOKEN_FILE_VARIABLE: Final = "POOLWARDEN_PROMETHEUS_TOKEN_FILE"
MAX_TOKEN: Final = 16_384

_EXAMPLE: Final = "such as https://prometheus.example.com"
_SERVICE_SUFFIXES: Final = (".svc", ".svc.cluster.local")


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    """Up to, and without, /api/v1."""
    local: bool
    """On this machine, or a Service of this Kubernetes cluster."""
    token: str = field(repr=False)


def read_server(environ: Mapping[str, str]) -> Server:
    """Called for each request, since a token's file is renewed in place."""
    url, token = _url(environ), _token(environ)
    local = _is_local(url.host or "")
    if token and url.scheme == "http" and not local:
        raise GateMisconfigured(
            f"{URL_VARIABLE} is plain http, which would expose the token. Use https, or unset the token. "
            "Plain http takes one only on loopback, or for a Kubernetes Service as NAME.NAMESPACE.svc."
        )
    return Server(url.url.rstrip("/").removesuffix("/api/v1"), local, token)


def _url(environ: Mapping[str, str]) -> Url:
    if not (text := environ.get(URL_VARIABLE, "").strip()):
        raise GateUnreachable(f"A gate is a Prometheus query. Set {URL_VARIABLE} to its server, {_EXAMPLE}.")
    try:
        url = parse_url(text)
    except ValueError:
        url = Url()
    if url.auth:
        raise GateMisconfigured(
            f"{URL_VARIABLE} holds a user or a password. Remove it, and set {PROMETHEUS_TOKEN} to a token."
        )
    if url.scheme not in ("http", "https") or not url.host or re.search(r"[\s?#]", text):
        raise GateMisconfigured(
            f"{URL_VARIABLE} is not a server's address. Give one with no ? or #, {_EXAMPLE}."
        )
    return url


def _token(environ: Mapping[str, str]) -> str:
    source, token = PROMETHEUS_TOKEN, environ.get(PROMETHEUS_TOKEN, "").strip()
    if not token and (path := environ.get(TOKEN_FILE_VARIABLE, "").strip()):
        source, token = f"The file that {TOKEN_FILE_VARIABLE} names", _read_token(path)
    if len(token) > MAX_TOKEN or not re.fullmatch(r"[!-~]*", token):
        raise AccessDenied(
            f'{source} is not a bearer token. Give the token alone, without "Bearer" or a space, '
            f"in at most {MAX_TOKEN:,} characters."
        )
    return token


def _read_token(path: str) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            token = file.read(2 * MAX_TOKEN).strip()
    except OSError as error:  # The path isn't shown, in case it is the token itself.
        raise AccessDenied(
            f"Can't read {TOKEN_FILE_VARIABLE}: {error.strerror}. Give the path of the token's file."
        ) from None
    if not token:
        raise AccessDenied(f"The file that {TOKEN_FILE_VARIABLE} names is empty. Put the token in it.")
    return token


def _is_local(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.removesuffix(".").endswith(_SERVICE_SUFFIXES)
