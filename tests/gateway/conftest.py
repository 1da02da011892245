"""`chat` drives a Gateway and an AsyncGateway in turn, so that each test holds both."""

import asyncio
import inspect
from contextlib import ExitStack, contextmanager

import pytest

from turnkeep import AsyncGateway, Gateway


class Chat:
    def __init__(self, gateway, wait):
        self.gateway = gateway
        self.wait = wait

    def __call__(self, *messages, method="create", **arguments):
        """Text is a user's message."""
        messages = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
        send = getattr(self.gateway.chat.completions, method)
        return self.wait(send(**{"model": "m", "messages": messages} | arguments))

    def respond(self, given, method="create", **arguments):
        """The same on the Responses API."""
        send = getattr(self.gateway.responses, method)
        return self.wait(send(**{"model": "m", "input": given} | arguments))

    @contextmanager
    def entered(self, manager):
        """`with` or `async with`, whichever the manager takes."""
        is_async = hasattr(manager, "__aenter__")
        entered = self.wait(manager.__aenter__() if is_async else manager.__enter__())
        try:
            yield entered
        finally:
            self.wait(manager.__aexit__(None, None, None) if is_async else manager.__exit__(None, None, None))

    def view(self, **settings):
        return Chat(self.gateway.with_options(**settings), self.wait)

    def text(self, *messages, **arguments):
        return self(*messages, **arguments).choices[0].message.content

    def chunks(self, stream):
        while True:
            chunk = self.wait(anext(stream, None)) if hasattr(stream, "__anext__") else next(stream, None)
            if chunk is None:
                return
            yield chunk

    def streamed(self, stream):
        return "".join(
            choice.delta.content or "" for chunk in self.chunks(stream) for choice in chunk.choices
        )


@pytest.fixture(params=["sync", "async"])
def open_chat(request, server, provider, tenant):
    """Takes the gateway's settings, and `client` for those of the provider's client."""
    with asyncio.Runner() as runner, ExitStack() as opened:

        async def awaited(value):
            return await value

        def wait(value):
            return runner.run(awaited(value)) if inspect.isawaitable(value) else value

        def open_one(client=None, **settings):
            kind, connect = (
                (Gateway, provider.client)
                if request.param == "sync"
                else (AsyncGateway, provider.async_client)
            )
            client = connect(**client or {})
            gateway = kind(client, **server.addresses | {"tenant": tenant, "cache_timeout": 30} | settings)
            opened.callback(lambda: wait(client.close()))
            opened.callback(lambda: wait(gateway.close()))
            return Chat(gateway, wait)

        yield open_one


@pytest.fixture
def chat(open_chat):
    return open_chat()
