"""A TCP relay on loopback, whose connections a test can cut."""

import socket
import struct
import threading
from contextlib import suppress


class Relay:
    """`with Relay(port) as relay:` forwards `relay.port` to that port."""

    def __init__(self, target_port):
        self._target = "127.0.0.1", target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open = set()
        self._losing_replies = threading.Event()

    def lose_replies(self):
        """Until the next cut, a reply ends its connection: a write lands, and its writer never hears."""
        self._losing_replies.set()

    def cut(self):
        for end in list(self._open):
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RDWR)
        self._losing_replies.clear()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._open |= {client, server}
            replies = threading.Thread(target=self._copy, args=(server, client, True), daemon=True)
            replies.start()
            self._copy(client, server, False)
            replies.join()
            self._open -= {client, server}

    def _copy(self, source, target, are_replies):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and not (are_replies and self._losing_replies.is_set()):
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
