"""Wires the notifications' channel to their wording."""

from collections.abc import Mapping
from functools import partial

from bot.core.ports.alerts import AlertChannel
from bot.notify.channel import URLS_VARIABLE, AppriseChannel, split_urls
from bot.repo.endpoint import Endpoint
from bot.report.alerts import alert_message


def alert_channel(environ: Mapping[str, str], remote: str, root: str) -> AlertChannel | None:
    """None if no URL is set. Keep it between passes, as it checks its URLs once."""
    if not (urls := split_urls(environ.get(URLS_VARIABLE, ""))):
        return None
    return AppriseChannel(urls, partial(alert_message, Endpoint(remote, None).name, root))
