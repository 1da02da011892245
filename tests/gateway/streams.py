"""The ways in which providers cut an answer into chunks."""

import json

HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}


def chunk(finish_reason=None, **delta):
    return HEAD | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def whole(finish_reason="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish_reason}
    return HEAD | {"object": "chat.completion", "choices": [choice]}


def call_piece(arguments, index=0, name=None, **fields):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return chunk(tool_calls=[{"index": index, "function": function} | fields])


def thinking(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def text_block(text):
    return {"type": "text", "text": text}


def cut(text, random):
    """Into pieces of any length, some of them halves of a surrogate pair."""
    units = text.encode("utf-16-le")
    places = sorted(
        random.sample(range(2, len(units), 2), min(random.randrange(4), max(len(units) // 2 - 1, 0)))
    )
    ends = zip([0, *places], [*places, len(units)], strict=True)
    return [units[start:end].decode("utf-16-le", "surrogatepass") for start, end in ends]


def _call_pieces(calls, random):
    numbering = random.choice(["by call", "all zero", "none", "by piece"])
    ids = random.choice(
        ["first piece", "every piece", "changing"] if numbering != "by piece" else ["first piece"]
    )
    repeats_name = numbering != "by piece" and random.random() < 0.3
    count = 0
    for number, call in enumerate(calls):
        arguments = call["function"]["arguments"]
        pieces = [json.loads(arguments)] if random.random() < 0.2 else cut(arguments, random)
        for place, piece in enumerate([""] * (random.random() < 0.5) + pieces):
            fields = {"function": {"arguments": piece}}
            if not place or repeats_name:
                fields["function"]["name"] = call["function"]["name"]
            if not place:
                fields |= {key: value for key, value in call.items() if key != "function"}
            elif ids != "first piece":
                fields["id"] = call["id"] if ids == "every piece" else f"other-{count}"
            if numbering != "none":
                fields["index"] = {"by call": number, "all zero": 0, "by piece": count}[numbering]
            count += 1
            yield {"tool_calls": [fields]}
        yield None


def _content_pieces(content, random):
    if not isinstance(content, list):
        yield from ({"content": piece} for piece in cut(content or "", random))
        return
    thought, text = content
    yield from ({"content": [thinking(piece)]} for piece in cut(thought["thinking"][0]["text"], random))
    for piece in cut(text["text"], random):
        yield {"content": random.choice([piece, [text_block(piece)]])}


def _deltas(message, random):
    for piece in cut(message["reasoning_content"], random) if "reasoning_content" in message else ():
        yield {"reasoning_content": piece, "content": None}
    for detail in message.get("reasoning_details", ()):
        labels = {key: value for key, value in detail.items() if key not in ("text", "signature")}
        pieces = [{"text": piece} for piece in cut(detail["text"], random)] if "text" in detail else [{}]
        pieces += [{"signature": detail["signature"]}] if "signature" in detail else []
        yield from ({"reasoning_details": [labels | piece]} for piece in pieces)
    yield from _content_pieces(message["content"], random)
    yield from _call_pieces(message.get("tool_calls", ()), random)


def any_stream(message, finish_reason, random):
    habits = {"role": "assistant"} if random.random() < 0.5 else {}
    habits |= {"channel": "analysis"} if random.random() < 0.3 else {}
    finishes_each_call = random.random() < 0.4
    chunks = [HEAD | {"id": "", "choices": []}] * (random.random() < 0.3) + [
        chunk(role="assistant", content="")
    ]
    for delta in _deltas(message, random):
        if delta is not None:
            chunks.append(chunk(**habits | delta))
        elif finishes_each_call:
            chunks.append(chunk(finish_reason))
    if random.random() < 0.3:
        chunks[-1]["choices"][0]["finish_reason"] = finish_reason
        return chunks
    return [*chunks, chunk(finish_reason, content=random.choice([None, ""]))]


def _emptied(event):
    empty = {"function_call": {"arguments": ""}}.get(event.get("item", {}).get("type"))
    return event | {"item": event["item"] | empty} if empty else event


def any_events(events, random):
    """The Responses API's events, as compatible servers spoil them."""
    *events, last = events
    outputs = ["no final output", "short final output", "items done empty", "no deltas"]
    match random.choice(["as OpenAI", *outputs, "no items done", "one index", "deltas misnumbered"]):
        case "no final output":
            last = last | {"response": last["response"] | {"output": random.choice([[], None])}}
        case "short final output":
            last = last | {"response": last["response"] | {"output": last["response"]["output"][1:]}}
        case "items done empty":
            events = [_emptied(each) for each in events]
            last = last | {"response": last["response"] | {"output": []}}
        case "no deltas":
            events = [_emptied(each) for each in events if not each["type"].endswith(".delta")]
            last = last | {"response": last["response"] | {"output": []}}
        case "deltas misnumbered":
            events = [each | {"output_index": 9} if "delta" in each else each for each in events]
        case "no items done":
            events = [each for each in events if not each["type"].endswith(".done")]
        case "one index":
            events = [each | {"output_index": 0} for each in events]
    return [*events, last]
