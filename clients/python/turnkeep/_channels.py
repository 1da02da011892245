"""A client's gRPC channels: one for each process or event loop, replaced when a replica seems to hang."""

import asyncio
import math
import re
import threading
import time
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message as Proto

_OPTIONS = (
    # With gRPC's own backoff a channel keeps failing for many seconds after its server is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
    # A proxy that is set for the model provider must not capture calls to a sidecar.
    ("grpc.enable_http_proxy", 0),
    # The first release's server cuts off a client that pings more often than every five minutes.
    ("grpc.keepalive_time_ms", 310_000),
    ("grpc.keepalive_timeout_ms", 20_000),
)
_BALANCING = ("grpc.lb_policy_name", "round_robin")
# These are not balanced: gRPC then connects on demand, and finds a restarted server with no backoff.
_ONE_SERVER = re.compile(r"unix(-abstract)?:.*|(localhost|[\d.]+|\[.*\]):\d+")
_RENEWAL_PAUSE_SECONDS = 5


class Channel:
    def __init__(self, owner: object, opened: Any) -> None:
        self.owner = owner
        self.grpc = opened
        self.calls = 0
        self.replaced = False
        self._methods: dict[str, Any] = {}

    def method(self, path: str, response: type[Proto], streaming: bool) -> Any:
        if path not in self._methods:
            bind = self.grpc.stream_unary if streaming else self.grpc.unary_unary
            self._methods[path] = bind(path, _serialize, response.FromString, _registered_method=True)
        return self._methods[path]


class Channels:
    """Opens a channel on first use, and again in each forked process or new event loop."""

    def __init__(self, api: Any, address: str, credentials: grpc.ChannelCredentials | None) -> None:
        single = _ONE_SERVER.fullmatch(address)
        options = _OPTIONS if single else (*_OPTIONS, _BALANCING)
        self._open_channel = (
            partial(api.secure_channel, address, credentials, options)
            if credentials
            else partial(api.insecure_channel, address, options)
        )
        self._next_renewal = math.inf if single else 0.0
        self._lock = threading.Lock()
        self._open: dict[object, Channel] = {}

    def borrow(self, owner: object) -> Channel:
        with self._lock:
            if owner not in self._open:
                self._drop_closed_loops()
                self._open[owner] = Channel(owner, self._open_channel())
            channel = self._open[owner]
            channel.calls += 1
            return channel

    def give_back(self, channel: Channel) -> bool:
        """Returns whether the caller must close it."""
        with self._lock:
            channel.calls -= 1
            return channel.replaced and not channel.calls

    def distrust(self, channel: Channel) -> None:
        """Has later calls open a new channel, which uses only the replicas that greet it.

        A hung replica keeps its connection open, and pings are too far apart to find that out in time.
        """
        with self._lock:
            if self._open.get(channel.owner) is channel and time.monotonic() >= self._next_renewal:
                self._next_renewal = time.monotonic() + _RENEWAL_PAUSE_SECONDS
                del self._open[channel.owner]
                channel.replaced = True

    def take(self, owner: object) -> Channel | None:
        with self._lock:
            return self._open.pop(owner, None)

    def _drop_closed_loops(self) -> None:
        for owner in list(self._open):
            if isinstance(owner, asyncio.AbstractEventLoop) and owner.is_closed():
                del self._open[owner]


def _serialize(request: Proto) -> bytes:
    return request.SerializeToString()
