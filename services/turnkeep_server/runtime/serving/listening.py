"""Binds a server to its address, and says clearly why when it cannot."""

import errno
import ipaddress
import socket
from pathlib import Path

import grpc
from prometheus_client import start_http_server

from turnkeep_server.runtime.errors import StartupError


def is_local(address: str) -> bool:
    if address.startswith("unix:") and address != "unix:":
        return True
    return all(ipaddress.ip_address(target[0]).is_loopback for _, target in _resolve(address))


def bind(server: grpc.Server, address: str, credentials: grpc.ServerCredentials | None) -> str:
    """Returns the address, with the port that it got."""
    _refuse_if_taken(address)
    try:
        port = (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise StartupError(f"Cannot listen on {address}: check that it exists and is permitted.") from None
    return address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"


def open_socket(address: str) -> tuple[socket.socket, str]:
    """For a server that is not gRPC's. Returns the address too, with the port that it got."""
    _refuse_if_taken(address)
    try:
        if address.startswith("unix:"):
            path = Path(_socket_path(address))
            if path.is_socket():  # Left by a server that was killed.
                path.unlink()
            return socket.create_server(str(path), family=socket.AF_UNIX), address
        family, target = min(_resolve(address), key=lambda found: found[0] != socket.AF_INET)
        listener = socket.create_server(target, family=family)
    except OSError:
        raise StartupError(f"Cannot listen on {address}: check that it exists and is permitted.") from None
    # Accepted sockets inherit it. Without it, a response's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"{address.rpartition(':')[0]}:{listener.getsockname()[1]}"


def serve_metrics(address: str) -> str:
    host, port = _split(address)
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise StartupError(f"Cannot serve metrics on {address}: {error.strerror}.") from None
    return f"{address.rpartition(':')[0]}:{server.server_port}"


def _socket_path(address: str) -> str:
    return address.removeprefix("unix:").removeprefix("//")


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and int(port) < 65536):
        raise StartupError(f"The address {address!r} must be HOST:PORT, or unix:PATH for a service.")
    return host.strip("[]"), int(port)


def _resolve(address: str) -> list[tuple[socket.AddressFamily, tuple[str, int]]]:
    try:
        found = socket.getaddrinfo(*_split(address), type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise StartupError(f"Cannot listen on {address}: the host is unknown.") from None
    return [(family, (str(target[0]), int(target[1]))) for family, _, _, _, target in found]


def _refuse_if_taken(address: str) -> None:
    # gRPC would replace a live Unix socket, and settle for one of a host's several addresses.
    if address.startswith("unix:"):
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                taken = probe.connect_ex(_socket_path(address)) == 0
            except OSError as error:
                raise StartupError(f"Cannot listen on {address}: {error}.") from None
    else:
        taken = any(_is_bound(family, target) for family, target in _resolve(address))
    if taken:
        raise StartupError(f"Cannot listen on {address}: it is already in use.")


def _is_bound(family: socket.AddressFamily, target: tuple[str, int]) -> bool:
    try:
        socket.create_server(target, family=family).close()
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False
