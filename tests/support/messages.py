"""Short ways to write messages and requests, and to expect an error."""

import uuid
from contextlib import contextmanager

import pytest

from turnkeep import ServiceError
from turnkeep.v1 import errors_pb2
from turnkeep.v1.cache_pb2 import CachedResponse, CacheRequest
from turnkeep.v1.message_pb2 import Message


def say(text, role="user", **fields):
    return Message(role=role, parts=[{"text": text}], **fields)


def calls(*ids):
    parts = [{"tool_call": {"id": each, "name": "look", "arguments": "{}"}} for each in ids]
    return Message(role="assistant", parts=parts)


def results(*ids):
    parts = [{"tool_result": {"call_id": each, "parts": [{"text": "found"}]}} for each in ids]
    return Message(role="tool", parts=parts)


def thinking():
    return Message(role="assistant", parts=[{"reasoning": {"text": "hmm"}}])


def texts(messages):
    return ["".join(part.text for part in message.parts) for message in messages]


def numbers(messages):
    return [message.sequence for message in messages]


def pages(call, **fields):
    """Every page of a listing."""
    found = [call(**fields)]
    while found[-1].next_page_token:
        found.append(call(**fields, page_token=found[-1].next_page_token))
    return found


def transcript(history, session_id="s", **fields):
    listing = pages(history.list_messages, session_id=session_id, **fields)
    return [message for page in listing for message in page.messages]


def asking(prompt, earlier=(), **fields):
    defaults = {"provider": "https://provider.test/v1", "model": "m", "messages": [*earlier, say(prompt)]}
    audience = {} if {"scope", "shared_scope"} & fields.keys() else {"scope": "robin"}
    return CacheRequest(**defaults | audience | fields)


def answer(text="an answer", **fields):
    return CachedResponse(**{"messages": [say(text, "assistant")], "finish_reason": "stop"} | fields)


def keep(cache, request, text="an answer", **fields):
    """Stores an answer, and returns its entry's id."""
    outcome = cache.store(request=request, response=answer(text), **fields)
    assert outcome.stored, outcome
    return outcome.entry_id


def reused(cache, request, **fields):
    """The text that a lookup hits, or None."""
    found = cache.lookup(request=request, **fields)
    return texts(found.hit.response.messages)[0] if found.HasField("hit") else None


def assert_both_services_work(history, cache):
    name = uuid.uuid4().hex
    history.append_messages(session_id=name, messages=[say("hi")], request_id=name)
    assert texts(history.get_window(session_id=name).messages) == ["hi"]
    keep(cache, asking("What is the capital of France?", scope=name), "Paris")
    assert reused(cache, asking("What's the capital of France?", scope=name)) == "Paris"


@contextmanager
def fails(reason, match=None):
    with pytest.raises(ServiceError, match=match) as caught:
        yield caught
    assert errors_pb2.ErrorReason.Name(caught.value.reason) == f"ERROR_REASON_{reason}", caught.value
