"""The loopback ports of the embedded stack."""

import socket
from contextlib import ExitStack


def free_ports(*remembered: int) -> list[int]:
    """Each remembered port where it is still free, else a new one."""
    ports = []
    with ExitStack() as held:
        for port in remembered:
            probe = held.enter_context(socket.socket())
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                probe.bind(("127.0.0.1", 0))
            probe.listen()
            ports.append(probe.getsockname()[1])
    return ports
