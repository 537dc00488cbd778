"""The program that runs Apprise. It reads a request as JSON on stdin, and prints a word for each URL.

It is a process of its own, whose stderr is thrown away, because Apprise and the libraries under it log
URLs, and because a thread that waits on a silent server can't be ended. It imports nothing of the bot's.
"""

import json
import os
import sys
import threading
import time
from typing import Any


def main() -> None:
    answer, sys.stdout = sys.stdout, sys.stderr
    request = json.load(sys.stdin)
    import apprise

    # With no limits of its own, Apprise sends on the thread that calls it.
    asset = apprise.AppriseAsset(
        app_id="poolwarden", app_desc="poolwarden", async_mode=False, service_timeout=0
    )
    services = [_service(url, asset) for url in request["urls"]]
    results = ["ok" if service else "invalid" for service in services]

    def send(position: int) -> None:
        try:
            sent = services[position].notify(**request["message"], body_format=apprise.NotifyFormat.TEXT)
        except Exception:
            sent = False
        results[position] = "ok" if sent else "failed"

    threads = []
    for position, service in enumerate(services):
        if service and request["message"]:
            results[position] = "silent"
            threads.append(threading.Thread(target=send, args=[position]))
            threads[-1].start()
    deadline = time.monotonic() + request["seconds"]
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    print(json.dumps(results), file=answer, flush=True)
    os._exit(0)


def _service(url: str, asset: Any) -> Any:
    import apprise

    service = apprise.Apprise(asset=asset)
    try:
        return service if service.add([url]) else None
    except Exception:
        return None


if __name__ == "__main__":
    main()
