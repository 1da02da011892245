"""A client for an OpenAI-compatible endpoint that the operator names, such as an embedder.

It is not the `openai` client, which adds the credentials in `OPENAI_*` variables to every request
and whose timeout starts again with each byte.
"""

import asyncio
import json
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic import SecretStr

from turnkeep_server.runtime.background import keep_running
from turnkeep_server.runtime.errors import StartupError

_MAX_REPLY_MIB = 4


class EndpointError(Exception):
    """A call failed. The text continues "its endpoint ...", and holds no content or secret."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.status = status


class RemoteEndpoint:
    """Safe for many threads. It never retries."""

    def __init__(self, url: SecretStr, api_key: SecretStr | None, *, name: str) -> None:
        """The flags `--NAME-url` and `--NAME-api-key` are where the two values came from."""
        text = url.get_secret_value()
        if not text.startswith(("http://", "https://")):
            raise StartupError(f"--{name}-url must start with http:// or https://.")
        try:
            self._url = urlsplit(text)
            valid = bool(httpx2.URL(text).host) and self._url.port != 0
        except (ValueError, httpx2.InvalidURL):
            valid = False
        if not valid:
            raise StartupError(f"--{name}-url is not a valid URL.")
        # A key that was read from a file often ends in a newline.
        key = api_key.get_secret_value().strip() if api_key else ""
        if not (key.isascii() and key.isprintable()):
            raise StartupError(f"--{name}-api-key must be one line of ASCII text.")
        self._base_path = self._url.path.rstrip("/")
        # Names the endpoint without its secrets, which may be in the query too.
        self.identity = self._url.netloc.rpartition("@")[2], self._base_path
        self._client = httpx2.AsyncClient(
            headers={"Accept": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=None,
            follow_redirects=True,
            limits=httpx2.Limits(max_connections=None),
        )
        # Only a coroutine can be stopped wherever it waits: resolving, connecting, or between two bytes.
        self._loop = asyncio.new_event_loop()
        keep_running(f"{name}_endpoint", self._loop.run_forever, threading.Event())

    def post(self, path: str, body: Mapping[str, object], seconds: float) -> Any:
        """Sends JSON to `path` under the base URL, and returns the reply's JSON within `seconds` in all."""
        url = self._url._replace(path=f"{self._base_path}/{path}").geturl()
        exchange = asyncio.run_coroutine_threadsafe(self._exchange(url, body), self._loop)
        try:
            return json.loads(exchange.result(seconds))
        except TimeoutError:
            exchange.cancel()
            raise EndpointError("did not answer in time") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError):
            raise EndpointError("could not be reached, or broke off its reply") from None
        except (ValueError, RecursionError):
            raise EndpointError("did not reply in JSON") from None

    async def _exchange(self, url: str, body: Mapping[str, object]) -> bytearray:
        async with self._client.stream("POST", url, json=body) as response:
            if not response.is_success:
                raise EndpointError(f"answered HTTP {response.status_code}", response.status_code)
            reply = bytearray()
            async for piece in response.aiter_bytes():
                reply += piece
                if len(reply) > _MAX_REPLY_MIB << 20:
                    raise EndpointError(f"sent a reply of over {_MAX_REPLY_MIB} MiB")
            return reply
