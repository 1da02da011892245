"""The floor: a plain threaded gRPC server whose one method does nothing, in a process of its own."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc

_THREADS = 128  # As many calls as a Turnkeep service takes at once.


@contextmanager
def empty_rpc() -> Iterator[Callable[[object], bytes]]:
    """Yields a function that makes the call, with no deadline, metadata or message, whatever it is given."""
    command = [sys.executable, "-P", Path(__file__)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        address = f"127.0.0.1:{int(server.stdout.readline())}"
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            method: Callable[[bytes], bytes] = channel.unary_unary("/Floor/Nothing")
            method(b"")
            yield lambda _: method(b"")


def _serve_until_input_ends() -> None:
    server = grpc.server(ThreadPoolExecutor(_THREADS))
    nothing: grpc.RpcMethodHandler[bytes, bytes] = grpc.unary_unary_rpc_method_handler(lambda *_: b"")
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Floor", {"Nothing": nothing})])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(0).wait()


if __name__ == "__main__":
    _serve_until_input_ends()
