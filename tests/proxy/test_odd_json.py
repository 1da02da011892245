"""Any JSON value in any place of a request or an answer is served or refused, and never gives a 500."""

import copy
import json
import random
import uuid

import pytest

from examples.endpoint import chunks, completion
from tests.proxy.calls import APIS, ROBIN
from tests.proxy.raw_provider import EVENTS, JSON, RawProvider, head
from tests.support import responses
from tests.support.provider import tool_call
from tests.support.servers import Proxy, wait_until
from turnkeep_proxy.request_settings import BodySettings

DEEP = "<deep>"
ODD = [None, True, 0, -1, 1.5, 1e300, 10**30, "", "x", "\ud800", "\0\r\n", [], [None], [[]], ["x"], [{}], {}]
ODD += [{"type": []}, {"\ud800": 1}, "é" * 70_000, *(f"{DEEP}{depth}" for depth in (90, 400, 900))]
CALL = tool_call("c1", "look", city="Oslo")
OPTIONS = {"model": "m", "temperature": 1, "user": "u", "metadata": {"a": "b"}, "tool_choice": "auto"}
OPTIONS |= {"store": True, "turnkeep": dict.fromkeys(BodySettings.model_fields) | {"cache_tools": True}}
REQUESTS = {
    "chat/completions": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "name": "r",
                "content": [{"type": "image_url", "image_url": {"url": "data:,a"}}],
            },
            {"role": "assistant", "content": None, "refusal": None, "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "Sunny"},
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        ],
        "n": 1,
        "stream_options": {"include_usage": True},
        "tools": [{"type": "function", "function": {"name": "look"}}],
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": "data:,a"}]},
            {"type": "item_reference", "id": "msg_1"},
            *responses.output("Looking.", [CALL], "sealed"),
            {"type": "function_call_output", "call_id": "c1", "output": "Sunny"},
            {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        ],
        **dict.fromkeys(
            ["previous_response_id", "conversation", "background", "include", "text", "reasoning"]
        ),
        "tools": [{"type": "function", "name": "look"}],
    },
}


def answer(api, stream, calls=()):
    if api == "responses":
        body = responses.response({"model": "m"}, responses.output("Yes", calls, "sealed"))
        return responses.events(body) if stream else body
    body = completion("m", {"role": "assistant", "content": "Yes"} | ({"tool_calls": calls} if calls else {}))
    return list(chunks(body, with_usage=True)) if stream else body


def places(value):
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, each in inside:
        yield (name,)
        yield from ((name, *rest) for rest in places(each))


def spoiled(value, chance):
    """The value with one odd thing in it, and what that is."""
    value, (*parents, name), odd = copy.deepcopy(value), chance.choice([*places(value)]), chance.choice(ODD)
    holder = value
    for each in parents:
        holder = holder[each]
    holder[name] = odd
    return value, f"{[*parents, name]} = {odd!a:.30}"


def written(value):
    text = json.dumps(value)
    for depth in (90, 400, 900):
        text = text.replace(f'"{DEEP}{depth}"', "[" * depth + "]" * depth)
    return text.encode()


@pytest.fixture(scope="module")
def rig(server):
    with RawProvider() as raw, Proxy(upstream=raw.base_url, **server.addresses) as proxy:
        yield raw, proxy


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [25, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("side", ["request", "answer"])
@pytest.mark.parametrize("api", APIS)
def test_no_value_is_an_internal_error(rig, http, key, api, side, rounds):
    (raw, proxy), chance, faults = rig, random.Random(rounds), {}
    for _ in range(rounds):
        stream, name = chance.random() < 0.5, uuid.uuid4().hex
        if side == "request":
            request, change = spoiled(OPTIONS | REQUESTS[api] | {"stream": stream}, chance)
            reply = answer(api, stream)
        else:
            request = {"model": "m", "stream": stream, "input" if api == "responses" else "messages": []}
            request[[*request][-1]].append({"role": "user", "content": "Hi"})
            reply, change = spoiled(answer(api, stream, chance.choice([(), [CALL]])), chance)
        data = b"".join(b"data: %s\n\n" % written(each) for each in reply) if stream else written(reply)
        raw.answer(head(EVENTS if stream else JSON), data)
        headers = ROBIN | {"Authorization": f"Bearer {key}", "Turnkeep-Scope": name, "X-Request-Id": name}
        session = {"Turnkeep-Session": name}
        headers |= chance.choice(
            [{}, session, session | {"Turnkeep-Transcript": "true"}, session | {"Idempotency-Key": "k"}]
        )
        # The second meets what the first has stored.
        for _ in range(2):
            try:
                response = http.post(f"{proxy.base_url}/{api}", content=written(request), headers=headers)
                if response.status_code == 500 or '"code": "internal"' in response.text:
                    faults[name] = change
            except Exception:
                faults[name] = change
    wait_until(lambda: name in proxy.log())
    logged = {each["request_id"]: each for each in proxy.events("http.finished") if "frames" in each}
    found = [
        f"{change}: {logged[each]['error']} {logged[each]['frames'][-3:]}" for each, change in faults.items()
    ]
    assert not found, "\n".join(found)
