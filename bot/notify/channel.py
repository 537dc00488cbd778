"""Sends one message to every Apprise URL. They are secrets, so a note names one by position and scheme."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Final

from bot.core.durations import format_duration
from bot.core.errors import PoolwardenError
from bot.core.ports.alerts import Alert, AlertKind, Delivery
from bot.core.ports.wording import Text

URLS_VARIABLE: Final = "POOLWARDEN_NOTIFY_URLS"
MOST_URLS: Final = 20
SEND_SECONDS: Final = 10.0
START_SECONDS: Final = 20.0
"""For Python to start and load Apprise."""

# A URL may hold commas, as between addresses.
_SEPARATOR = re.compile(r",*\s[\s,]*|,+(?=[a-z0-9]{1,20}://|$)", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z0-9]{1,20}://", re.IGNORECASE)
_TYPES: Final = {
    AlertKind.ERROR: "failure",
    AlertKind.BLOCKED: "failure",
    AlertKind.MISSING: "failure",
    AlertKind.REVERTED: "warning",
    AlertKind.APPLIED: "success",
    AlertKind.RECOVERED: "success",
}
_NOT_INSTALLED: Final = (
    f"{URLS_VARIABLE} is set, but Apprise isn't installed, so nobody is notified. "
    "Install poolwarden with its `notify` extra, as in `pip install '.[notify]'`."
)


def split_urls(text: str) -> list[str]:
    return [url for url in _SEPARATOR.split(text) if url]


class AppriseChannel:
    def __init__(
        self, urls: Sequence[str], wording: Callable[[Sequence[Alert]], Text], seconds: float = SEND_SECONDS
    ) -> None:
        self._urls, self._given = list(urls[:MOST_URLS]), len(urls)
        self._wording, self._seconds = wording, seconds
        self._checked: Delivery | None = None

    def check(self) -> Delivery:
        if self._checked:
            return self._checked
        if find_spec("apprise") is None:
            return Delivery(False, (_NOT_INSTALLED,))
        try:
            results = self._run(None)
        except PoolwardenError as error:
            return Delivery(False, (str(error),))
        notes = [
            f"{self._name(position)} isn't one that Apprise can use, and is skipped. "
            "Correct it; `apprise --details` gives each service's form."
            for position, result in enumerate(results)
            if result != "ok"
        ]
        if self._given > MOST_URLS:
            notes.append(f"{URLS_VARIABLE} holds {self._given} URLs. Only the first {MOST_URLS} are used.")
        self._checked = Delivery("ok" in results, tuple(notes))
        return self._checked

    def send(self, alerts: Sequence[Alert]) -> Delivery:
        title, body = self._wording(alerts)
        most_urgent = min((alert.kind for alert in alerts), key=list(AlertKind).index)
        try:
            results = self._run(
                {"title": title, "body": body, "notify_type": _TYPES.get(most_urgent, "info")}
            )
        except PoolwardenError as error:
            return Delivery(False, (str(error),))
        causes = {
            "failed": "refused the notification, or can't be reached. Check its token and its host.",
            "silent": f"didn't answer the notification within {format_duration(self._seconds)}.",
        }
        sent = "ok" in results
        sequel = "Another URL took it, so it isn't sent again." if sent else "The next pass tries again."
        notes = (
            f"{self._name(position)} {causes[result]} {sequel}"
            for position, result in enumerate(results)
            if result in causes
        )
        return Delivery(sent, tuple(notes))

    def _name(self, position: int) -> str:
        scheme = _SCHEME.match(self._urls[position])
        return f"URL {position + 1} of {URLS_VARIABLE} ({scheme[0] if scheme else 'no scheme'})"

    def _run(self, message: Mapping[str, str] | None) -> list[str]:
        request = json.dumps({"urls": self._urls, "message": message, "seconds": self._seconds})
        # Either flag keeps the program's own folder off the import path.
        command = [
            sys.executable,
            "-I" if sys.flags.isolated else "-P",
            Path(__file__).with_name("sender.py"),
        ]
        try:
            done = subprocess.run(
                command,
                input=request.encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                timeout=START_SECONDS + self._seconds,
                check=True,
                start_new_session=True,
            )
            results: list[str] = json.loads(done.stdout)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            raise PoolwardenError(
                f"Apprise couldn't be run ({type(error).__name__}), so nobody is notified. "
                "Check that `apprise --version` works, and gives 2.4 or later."
            ) from None
        return results
