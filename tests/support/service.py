"""The service under test: its worker in virtual time, or the real process."""

import hashlib
import hmac
import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import requests
from prometheus_client.parser import text_string_to_metric_families

from bot.service.bell import Bell
from bot.service.metrics import Metrics
from bot.service.pace import Flags
from bot.service.worker import Worker
from tests.support.gitea import eventually

SECRET = "a-webhook-secret"


def signed(body, event="push", secret=SECRET):
    digest = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={digest}"}


def push_event(ref="refs/heads/main"):
    return json.dumps({"ref": ref, "repository": {"default_branch": "main"}}).encode()


def samples(text):
    """Values by name and label values, such as "poolwarden_pools synced"."""
    families = text_string_to_metric_families(text)
    return {" ".join([s.name, *s.labels.values()]): s.value for family in families for s in family.samples}


class Timeline:
    """A clock whose sleep runs what was planned and, like the real one, ends when the bell rings."""

    def __init__(self, clock):
        self._clock, self._began, self._planned = clock, clock.now(), []
        self.bell = Bell()
        self.metrics = Metrics(self)

    def now(self):
        return self._clock.now()

    @property
    def elapsed(self):
        return self.now() - self._began

    def at(self, elapsed, action):
        self._planned.append((elapsed, action))
        self._planned.sort(key=lambda plan: plan[0])

    def sleep(self, seconds):
        self._pass(seconds, self.bell.ringing.is_set)

    def spend(self, seconds):
        """Work, which no bell ends."""
        self._pass(seconds, lambda: False)

    def _pass(self, seconds, interrupted):
        end = self.elapsed + seconds
        while not interrupted():
            if not self._planned or self._planned[0][0] > end:
                self._clock.advance(max(0, end - self.elapsed))
                return
            elapsed, action = self._planned.pop(0)
            self._clock.advance(max(0, elapsed - self.elapsed))
            action()

    def serve(self, run_pass, until, poll=15, **flags):
        self.worker = Worker(run_pass, Flags(poll, **flags), self, self.bell, self.metrics)
        self.at(until, self.bell.stop)
        self.worker.run()

    def scrape(self):
        return samples(self.metrics.exposition().decode())


class Served:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.url = self.until(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), "a port")[0]

    def until(self, probe, what):
        def while_alive():
            assert self.process.poll() is None, self.log.read_text()
            return probe()

        return eventually(while_alive, what)

    def get(self, path):
        return requests.get(self.url + path, timeout=30)

    def scrape(self):
        return samples(self.get("/metrics").text)

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)


@contextmanager
def serve_process(folder, *arguments):
    log = folder / "serve.log"
    command = [sys.executable, "-m", "bot", "serve", "--listen", "0", *arguments]
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as process:
        try:
            yield Served(process, log)
        finally:
            process.kill()
