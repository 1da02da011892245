"""Runs scripts on one Redis or a Cluster. A command is sent again only when Redis says it did not run."""

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from redis import exceptions as driver
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.redis.errors import RedisFailure
from turnkeep_server.runtime.redis.node import Command, Node
from turnkeep_server.runtime.redis.url import Address, RedisUrl

_MAX_ARGUMENTS = 3990  # ElastiCache Serverless refuses a command of over 3,999 words.
_MIGRATION_PAUSE = 0.02
_DISCOVERY_WAIT = 1.0  # For one node's view of the Cluster: a frozen node must leave time to ask another.

# A script with flags is refused whole or runs whole: Redis checks memory and role once, before it starts.
READS = "flags=no-writes"
GROWS = ""
RUNS_WHEN_FULL = "flags=allow-oom"


class Script:
    def __init__(self, flags: str, *files: Path) -> None:
        files = Path(__file__).with_name("arguments.lua"), *files
        self.source = "\n".join([f"#!lua {flags}", *(file.read_text(encoding="utf-8") for file in files)])
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def call(self, key: str, arguments: Command) -> Command:
        if len(arguments) <= _MAX_ARGUMENTS:
            return "EVALSHA", self.sha, 1, key, *arguments
        rest = (
            word if isinstance(word, bytes) else str(word).encode() for word in arguments[_MAX_ARGUMENTS:]
        )
        packed = b"".join(part for word in rest for part in (len(word).to_bytes(4), word))
        return "EVALSHA", self.sha, 2, key, key, *arguments[:_MAX_ARGUMENTS], packed


class Bucket(NamedTuple):
    """Keys that share a hash tag, and so a slot. Each one's name starts with `base`.

    A script declares `base` as its only key, and no key ever has that name. So while the slot is moving, its
    old shard answers ASK without running the script. That is waited out and never followed, which means
    that a script sees all of its bucket or does not run.
    """

    base: str
    slot: int

    @classmethod
    def tagged(cls, stem: str, tag: str) -> "Bucket":
        return cls(f"{stem}:{{{tag}}}:", key_slot(tag.encode()))


class RedisClient:
    def __init__(self, url: RedisUrl, timeout: float) -> None:
        self._url = url
        self._timeout = timeout
        self._nodes = {address: Node(address, url) for address in url.seeds}
        self._owners = [self._nodes[url.seeds[0]]] * REDIS_CLUSTER_HASH_SLOTS
        self._primaries = [self._owners[0]]
        self._discovering = threading.Lock()
        self._failed: set[Node] = set()

    def run(self, script: Script, bucket: Bucket, arguments: Command) -> Any:
        return self.ask(bucket, script.call(bucket.base, arguments), script)

    def run_each(self, script: Script, calls: Sequence[tuple[Bucket, Command]]) -> list[Any]:
        """Runs the script in several buckets, with one round trip to each shard."""
        places: defaultdict[Node, list[int]] = defaultdict(list)
        for place, (bucket, _) in enumerate(calls):
            places[self._owners[bucket.slot]].append(place)
        replies: list[Any] = [None] * len(calls)
        for node, own in places.items():
            commands = [script.call(calls[place][0].base, calls[place][1]) for place in own]
            try:
                for place, reply in zip(own, node.exchange(commands, self._wait()), strict=True):
                    replies[place] = reply
            except driver.RedisError as error:
                raise self._failure(error, node) from None
        for place, reply in enumerate(replies):
            if isinstance(reply, driver.NoScriptError | driver.AskError):
                replies[place] = self.run(script, *calls[place])
            elif isinstance(reply, driver.RedisError):
                raise RedisFailure(reply)
        return replies

    def ask(self, bucket: Bucket, command: Command, script: Script | None = None) -> Any:
        """Sends a command to the shard that holds the bucket."""
        wait = self._wait()
        give_up = time.monotonic() + wait
        node = self._owners[bucket.slot]
        redirected = False
        while True:
            try:
                return node.ask(command, wait)
            except driver.NoScriptError:
                assert script is not None
                command = ("EVAL", script.source, *command[2:])
            except driver.AskError as error:
                if not self._url.cluster or time.monotonic() >= give_up:
                    raise self._failure(error, node) from None
                moved = isinstance(error, driver.MovedError)
                if moved:
                    node = self._owners[bucket.slot] = self._node(error.host, error.port, node)
                if redirected or not moved:
                    time.sleep(_MIGRATION_PAUSE)
                redirected = True
            except driver.RedisError as error:
                raise self._failure(error, node) from None
            wait = seconds_left(max(give_up - time.monotonic(), _MIGRATION_PAUSE))

    def ask_primaries(self, command: Command) -> list[Any]:
        replies = []
        for node in self._primaries:
            try:
                replies.append(node.ask(command, self._wait()))
            except driver.RedisError as error:
                raise self._failure(error, node) from None
        return replies

    def discover(self) -> None:
        """Learns which node holds each slot. After a failover, the old primary cannot say so itself."""
        if not self._url.cluster or not self._discovering.acquire(blocking=False):
            return None
        try:
            failures = []
            for node in self._informants():
                try:
                    return self._adopt(node.ask(("CLUSTER", "SLOTS"), self._wait(_DISCOVERY_WAIT)), node)
                except driver.RedisError as error:
                    failures.append(self._failure(error, node))
            raise failures[0]
        finally:
            self._discovering.release()

    def close(self) -> None:
        for node in list(self._nodes.values()):
            node.close()

    def _informants(self) -> list[Node]:
        # Of the nodes that were ever known, only the URL's own and the present primaries are still asked.
        nodes = dict.fromkeys([*self._primaries, *(self._nodes[seed] for seed in self._url.seeds)])
        return sorted(nodes, key=self._failed.__contains__)

    def _adopt(self, ranges: list[Any], informant: Node) -> None:
        primaries = []
        for first, last, (host, port, *_), *_ in ranges:
            primaries.append(self._node((host or b"").decode(), port, informant))
            self._owners[first : last + 1] = [primaries[-1]] * (last - first + 1)
        self._primaries = list(dict.fromkeys(primaries)) or self._primaries
        self._failed.discard(informant)

    def _node(self, host: str, port: int, informant: Node) -> Node:
        # A node that does not know another's host means "where you reached me".
        address = Address(informant.address.host if host in ("", "?") else host, port)
        with suppress(KeyError):
            return self._nodes[address]
        return self._nodes.setdefault(address, Node(address, self._url))

    def _wait(self, at_most: float = float("inf")) -> float:
        return seconds_left(min(self._timeout, at_most))

    def _failure(self, error: driver.RedisError, node: Node) -> RedisFailure:
        if not isinstance(error, driver.ResponseError):
            self._failed.add(node)
        seconds_left(0)  # If the wait ended because the caller's deadline did, that is the error.
        return RedisFailure(error)
