"""Ports for servers that bind them later."""

import random
import socket
from contextlib import suppress

_PORTS = range(30_000, 32_768)  # above those of replicas, and below those that Linux hands out meanwhile


def free_port(host="127.0.0.1"):
    for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
        with suppress(OSError), socket.create_server((host, port)):
            return port
    raise OSError(f"No port of {host} is free.")
