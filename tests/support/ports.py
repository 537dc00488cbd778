"""Ports for real servers, which take seconds to start listening."""

import secrets
import socket


def free_ports(count):
    """From below the ephemeral range, where a sandbox in another worker can't take one in the meantime."""
    ports = set()
    while len(ports) < count:
        port = 20_000 + secrets.randbelow(12_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.add(port)
    return sorted(ports)
