"""The service as a whole: the worker and the HTTP server, from start to stop."""

import logging
import os
import socket
import threading
from typing import Final

from bot.core.ports.clock import Clock
from bot.service.bell import Bell
from bot.service.metrics import Metrics
from bot.service.pace import Flags
from bot.service.routes import Routes
from bot.service.server import serving, url_of
from bot.service.traffic import watching_requests
from bot.service.webhook import SECRET_VARIABLE, Webhook
from bot.service.worker import RunPass, Worker

GRACE: Final = 20.0
"""How long the step in hand gets once the service is asked to stop."""

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, run_pass: RunPass, flags: Flags, clock: Clock, bell: Bell, secret: bytes) -> None:
        self._bell = bell
        self._metrics = Metrics(clock)
        self._worker = worker = Worker(run_pass, flags, clock, bell, self._metrics)
        self._webhook = Webhook(secret, clock, lambda: worker.base_branch, bell.push) if secret else None

    def run(self, listener: socket.socket, stop: threading.Event) -> bool:
        """Serves until `stop` is set. False if the worker died first."""
        routes = Routes(self._worker, self._metrics, self._webhook)
        thread = threading.Thread(target=self._work, args=[stop], name="worker", daemon=True)
        with serving(routes, listener), watching_requests(self._request_sent):
            webhook = "on" if self._webhook else f"off, as {SECRET_VARIABLE} is not set"
            log.info("Listening on %s. The webhook is %s.", url_of(listener), webhook)
            thread.start()
            stop.wait()
            survived = not self._bell.stopped
            log.info("Stopping.")
            self._bell.stop()
            thread.join(GRACE)
        if thread.is_alive():
            log.warning("Leaving a call that hasn't returned. A lease, if held, will run out by itself.")
            os._exit(0)  # An ordinary exit would wait for the pass's threads.
        return survived

    def _work(self, stop: threading.Event) -> None:
        try:
            self._worker.run()
        except BaseException:
            log.exception("The worker died.")
            self._bell.stop()
            stop.set()

    def _request_sent(self, service: str) -> None:
        self._metrics.request_sent(service)
        self._worker.heartbeat()
