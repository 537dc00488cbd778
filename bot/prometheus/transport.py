"""One request to Prometheus, bounded in time and size."""

import time
from collections.abc import Mapping
from contextlib import closing
from typing import Final, NamedTuple

import requests
import urllib3
from requests.adapters import HTTPAdapter

from bot.core.errors import PoolwardenError, TemporaryError
from bot.prometheus.settings import URL_VARIABLE, Server

MAX_ANSWER_MIB: Final = 8
_MAX_ANSWER: Final = MAX_ANSWER_MIB * 2**20
_CONNECT_TIMEOUT: Final = 5.0


class Answer(NamedTuple):
    status: int
    body: bytes
    oversized: bool
    """If so, `body` is only the beginning."""


def post(server: Server, path: str, form: Mapping[str, str], timeout: float) -> Answer:
    try:
        return _exchange(server, path, form, timeout)
    except requests.exceptions.SSLError:
        raise PoolwardenError(
            f"No trusted TLS connection could be made to Prometheus. Check {URL_VARIABLE}, "
            "and for a private certificate authority set REQUESTS_CA_BUNDLE."
        ) from None
    except (requests.Timeout, urllib3.exceptions.TimeoutError, TimeoutError):
        raise TemporaryError(
            f"Prometheus didn't answer in time. Check {URL_VARIABLE}, or make the query cheaper."
        ) from None
    except (requests.RequestException, ValueError, urllib3.exceptions.HTTPError) as error:
        # Only its kind is given, as its text may hold a proxy's password.
        raise TemporaryError(
            f"Prometheus gave no whole answer ({type(error).__name__}). Check {URL_VARIABLE}."
        ) from None
    except OSError:  # requests wraps every other one.
        raise PoolwardenError(
            "The certificates to check Prometheus with can't be found. Correct REQUESTS_CA_BUNDLE."
        ) from None


def _exchange(server: Server, path: str, form: Mapping[str, str], timeout: float) -> Answer:
    """An adapter, unlike a Session, follows no redirect and reads no .netrc."""
    headers = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "poolwarden"}
    if server.token:
        headers["Authorization"] = f"Bearer {server.token}"
    request = requests.Request("POST", f"{server.url}{path}", headers, data=dict(form)).prepare()
    with requests.Session() as session:
        settings = session.merge_environment_settings(server.url, {}, True, None, None)
    deadline, body = time.monotonic() + timeout, bytearray()
    with (
        closing(HTTPAdapter()) as adapter,
        adapter.send(
            request,
            stream=True,
            timeout=(min(timeout, _CONNECT_TIMEOUT), timeout),
            verify=settings["verify"],
            # A proxy would see a token that is sent over plain http.
            proxies={} if server.local else settings["proxies"],
        ) as response,
    ):
        while len(body) <= _MAX_ANSWER and (chunk := response.raw.read1(65_536, decode_content=True)):
            if time.monotonic() > deadline:
                raise TimeoutError
            body += chunk
        return Answer(response.status_code, bytes(body), len(body) > _MAX_ANSWER)
