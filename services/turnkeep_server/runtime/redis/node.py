"""Connections to one Redis server."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import hiredis
from redis import exceptions as driver
from redis.connection import Connection, SSLConnection

from turnkeep_server.runtime.redis.url import Address, RedisUrl

Word = str | bytes | int | float
Command = tuple[Word, ...]

_pack: Callable[[Any], bytes] = hiredis.pack_command


def pairs(flat: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Reads a reply in which names and values alternate."""
    return zip(flat[::2], flat[1::2], strict=True)


class Node:
    """Holds as many connections as it has had callers at once, so no caller waits for one.

    It uses the driver's connections without its clients, which cannot give each call its own deadline, and
    which resend after a lost reply. A write that landed would then run twice or look like a conflict.
    """

    def __init__(self, address: Address, url: RedisUrl) -> None:
        self.address = address
        self._url = url
        self._idle: deque[Any] = deque()

    def ask(self, command: Command, wait: float) -> Any:
        [reply] = self.exchange((command,), wait)
        if isinstance(reply, driver.ResponseError):
            raise reply
        return reply

    def exchange(self, commands: Sequence[Command], wait: float) -> list[Any]:
        """Sends the commands once, together. An error that Redis replies with is returned, not raised."""
        connection = self._take(wait)
        replies = []
        try:
            connection.send_packed_command([b"".join(map(_pack, commands))], False)
            for _ in commands:
                try:
                    replies.append(connection.read_response())
                except driver.ReadOnlyError:
                    # After a failover, a new connection may find the new primary under the same name.
                    self.close()
                    raise
                except driver.ResponseError as error:
                    replies.append(error.with_traceback(None))
        except BaseException:
            connection.disconnect()
            raise
        self._idle.append(connection)
        return replies

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().disconnect()

    def _take(self, wait: float) -> Any:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return self._connect(wait)
            # One that Redis has closed is readable. Finding that out before sending spares a failed call.
            with suppress(driver.ConnectionError):
                if not connection.can_read():
                    if connection.socket_timeout != wait:
                        connection.socket_timeout = wait
                        connection.update_current_socket_timeout(wait)
                    return connection
            connection.disconnect()

    def _connect(self, wait: float) -> Any:
        kind: Any = SSLConnection if self._url.tls else Connection
        connection = kind(
            host=self.address.host,
            port=self.address.port,
            socket_timeout=wait,
            socket_connect_timeout=wait,
            driver_info=None,
            **self._url.options,
        )
        connection.connect()
        return connection
