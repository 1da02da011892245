"""uvicorn's quick HTTP parser, with its two gaps closed."""

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 128 << 10


class HttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = None  # While a request's line and headers are arriving.

    def data_received(self, data: bytes) -> None:
        # Java's client offers an upgrade to HTTP/2, and httptools drops the body of such a request.
        if self.scope is None and b"\r\nupgrade:" in data.partition(b"\r\n\r\n")[0].lower():
            return self._hand_over(data)
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response("A request's headers hold at most 128 KiB.")
        return None

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def _hand_over(self, data: bytes) -> None:
        self.connections.discard(self)
        other = H11Protocol(self.config, self.server_state, self.app_state)
        other.connection_made(self.transport)
        self.transport.set_protocol(other)
        other.data_received(data)
