"""What the caller saw is what history and the cache hold, whichever provider sent it."""

import json

import openai
import pytest

from tests.gateway.marks import ASYNC_IS_SLOW
from tests.gateway.streams import HEAD, call_piece, chunk, text_block, thinking, whole
from tests.support.messages import texts, transcript
from tests.support.provider import Reply, tool_call
from turnkeep.formats import openai as openai_format

pytestmark = ASYNC_IS_SLOW

STREAM = {"stream": True, "session_id": "s", "cache_streams": True}


@pytest.fixture
def stored(chat, provider, history):
    """Streams the chunks, and returns the answer that history then holds."""
    provider.check_messages = lambda messages: None

    def stream(*chunks):
        provider.script(Reply(events=chunks))
        assert len(list(chat.chunks(chat("Hi", **STREAM)))) == len(chunks)
        _, answer = openai_format.from_turnkeep(transcript(history))
        return answer

    return stream


def result(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": "done"}


@pytest.mark.parametrize("last", [[" safe to mix."], [[text_block(" safe to mix.")], ""]])
def test_blocks_and_strings_add_up_in_order(stored, chat, last):
    pieces = [[thinking("Hm")], [thinking("m.")], [text_block("Not")], *last]
    answer = stored(*(chunk(content=piece) for piece in pieces), chunk("stop"))
    assert answer["content"] == [thinking("Hmm."), text_block("Not safe to mix.")]
    assert chat.text("Hi") == "answer 2"


def test_a_string_before_blocks_is_kept_and_cached_whole(stored, chat):
    stored(chunk(content="Not"), chunk(content=[text_block(" safe")]), chunk(content="."), chunk("stop"))
    assert chat.text("Hi") == "Not safe."


def test_reasoning_details_of_one_index_are_one_block(stored):
    labels = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "data": data, "index": 0} for data in ("AAA", "BBB")]
    pieces = [labels | {"text": "Let"}, labels | {"text": " me."}, labels | {"signature": "sig"}, *sealed]
    answer = stored(*(chunk(reasoning_details=[each]) for each in pieces), chunk("stop", content="Yes"))
    assert answer["reasoning_details"] == [labels | {"text": "Let me.", "signature": "sig"}, *sealed]


def test_pieces_of_a_sound_add_up_to_one_encoding(stored):
    pieces = [{"id": "a1", "transcript": "H", "data": "QQ=="}, {"transcript": "i", "data": "Qg=="}]
    answer = stored(*(chunk(audio=each) for each in pieces), chunk("stop"))
    assert answer["audio"] == {"id": "a1", "transcript": "Hi", "data": "QUI="}


def test_a_label_in_every_delta_is_not_repeated_and_the_channel_is_not_sent_back(stored, chat, provider):
    answer = stored(*[chunk(content="ha", channel="analysis", agent="one")] * 2, chunk("stop"))
    assert answer == {"role": "assistant", "content": "haha", "agent": "one"}
    provider.script(Reply("Yes", fields={"channel": "final"}))
    chat("More", session_id="s")
    chat("More", session_id="s")
    assert "channel" not in json.dumps(provider.last_messages)


@pytest.mark.parametrize(
    "deltas",
    [
        [{"content": "Yes", "mood": "calm"}, {"content": ".", "mood": "cross"}],
        [{"content": "Yes.", "odd": "first"}, {"odd": {"second": 2}}],
        [{"content": "Not"}, {"content": "Not safe"}, {"content": "Not safe to mix."}],
        [{"content": "Not"}, {"content": " safe."}, {"content": "Not safe."}],
    ],
)
def test_a_doubtful_stream_keeps_every_piece_and_is_not_cached(stored, chat, history, deltas):
    stored(*(chunk(**delta) for delta in deltas), chunk("stop"))
    hints = json.loads(transcript(history)[-1].format_hints["turnkeep_stream"])
    assert list(map(json.loads, hints["pieces"])) == deltas
    assert chat.text("Hi") == "answer 2"


@pytest.mark.parametrize("reasons", [("length", "stop"), ("stop", "content_filter")])
def test_a_second_finish_reason_never_has_a_cut_answer_cached(stored, chat, reasons):
    stored(chunk(content="Not"), *map(chunk, reasons))
    assert chat.text("Hi") == "answer 2"


def test_the_only_choice_counts_whatever_its_pieces_are_numbered(stored, chat):
    pieces = [chunk("null", content="Not"), chunk(content=" safe."), chunk("stop")]
    for number, piece in enumerate(pieces):
        piece["choices"][0] |= {"index": number, "token_ids": [number]}
    assert stored(*pieces)["content"] == "Not safe."
    hit = chat("Hi").choices[0]
    assert (hit.message.content, hit.token_ids) == ("Not safe.", [0, 1, 2])


@pytest.mark.parametrize("beside_signature", ["", "Let me."])
def test_signed_thinking_is_one_block_and_never_doubled(stored, beside_signature):
    pieces = [("Let", ""), (" me.", ""), (beside_signature, "sig")]
    blocks = [{"type": "thinking", "thinking": text, "signature": signature} for text, signature in pieces]
    answer = stored(*(chunk(thinking_blocks=[each]) for each in blocks), chunk("stop", content="Yes"))
    assert answer["thinking_blocks"] == [{"type": "thinking", "thinking": "Let me.", "signature": "sig"}]


@pytest.mark.parametrize(
    "pieces",
    [["{}", '{"n"', ": 1}"], ['{"n": 1}', "{}"], ['{"n"', ": 1}", '{"n": 1}'], ["{", '{"n"', '{"n": 1}']],
    ids=["placeholder first", "placeholder last", "resent", "growing"],
)
def test_arguments_that_are_padded_or_resent_are_stored_once(stored, pieces):
    first, *rest = pieces
    answer = stored(call_piece(first, name="f", id="c1"), *map(call_piece, rest), chunk("tool_calls"))
    assert answer["tool_calls"] == [tool_call("c1", "f", n=1)]


def test_a_hit_repeats_neither_the_first_callers_prompt_nor_an_ignored_option(chat, provider):
    echoes = {"prompt_logprobs": [{"decoded_token": "Robin"}], "metadata": {"of": "Robin"}, "seed": 7}
    provider.script(Reply(body=whole(content="Yes") | echoes))
    hit = [chat("Hi", metadata={"of": name}, ignored_options=["metadata"]) for name in ("Robin", "Sam")][1]
    assert (hit.turnkeep.source, hit.seed) == ("cache", 7)
    assert "Robin" not in hit.model_dump_json()


TWO_FINISHES = [
    call_piece('{"n": 1}', 0, "f", id="c1"),
    chunk("tool_calls"),
    call_piece('{"n": 2}', 1, "f", id="c2"),
    chunk("tool_calls"),
]


def test_a_finish_reason_after_each_call_loses_neither(stored, chat):
    assert stored(*TWO_FINISHES)["tool_calls"] == [tool_call("c1", "f", n=1), tool_call("c2", "f", n=2)]
    assert chat.text(result("c1"), result("c2"), session_id="s") == "answer 2"


@pytest.mark.parametrize("options", [{}, {"stream_options": {"include_usage": True}}])
def test_a_caller_who_stops_at_the_first_finish_reason_has_saved_what_it_saw(chat, provider, options):
    provider.script(Reply(events=TWO_FINISHES))
    stream = chat("Hi", **STREAM, **options)
    next(each for each in chat.chunks(stream) if each.choices[0].finish_reason)
    assert chat.text(result("c1"), session_id="s", cache=False) == "answer 2"
    chat.wait(stream.close())


def test_text_after_a_finish_reason_is_kept_and_half_of_it_is_never_cached(stored, chat, provider):
    pieces = [chunk("stop", content="Not"), chunk("stop", content=" safe.")]
    provider.script(Reply(events=pieces))
    stream = chat("Hi", stream=True, cache_streams=True)
    next(chat.chunks(stream))
    chat.wait(stream.close())
    assert stored(*pieces)["content"] == "Not safe."
    assert chat.text("Hi") == "Not safe."


@pytest.mark.parametrize("answered_as", ["a", "b", "ab"])
def test_a_call_whose_id_changes_is_answerable_under_any_of_them(stored, chat, provider, answered_as):
    answer = stored(call_piece('{"n"', name="f", id="a"), call_piece(": 1}", id="b"), chunk("tool_calls"))
    assert answer["tool_calls"] == [tool_call("a", "f", n=1)]
    chat(result(answered_as), session_id="s")
    assert provider.last_messages[1:] == [answer, result("a")]


@pytest.mark.parametrize("stream", [False, True])
def test_arguments_as_an_object_are_saved_and_answerable(chat, provider, stream):
    call = {"id": "c1", "function": {"name": "f", "arguments": {"n": 1}}}
    events = [chunk(tool_calls=[call]), chunk("tool_calls")]
    provider.script(Reply(events=events) if stream else Reply(tool_calls=[call]))
    reply = chat("Hi", session_id="s", stream=stream)
    assert not stream or list(chat.chunks(reply))
    chat(result("c1"), session_id="s")
    assert provider.last_messages[1]["tool_calls"] == [tool_call("c1", "f", n=1)]


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (whole(content=42), "42"),
        (whole(content=text_block("Yes")), "Yes"),
        (whole(content=["Yes", {"text": "!"}]), "Yes!"),
        (whole(content="Yes", role="model", name=7), "Yes"),
        (whole(content="Yes", score=float("nan")), "Yes"),
        (whole(content="Yes") | {"id": "\ud83d", "last_token": "\ud83d"}, "Yes"),
        (whole(content="Yes", tool_calls=["look it up"]), "Yes"),
        (HEAD | {"choices": [{"index": 0, "text": "Yes", "finish_reason": "stop"}]}, "Yes"),
        (HEAD | {"choices": []}, ""),
    ],
)
def test_a_paid_answer_is_never_refused_for_its_shape(chat, provider, history, body, kept):
    provider.script(Reply(body=body))
    chat("Hi", session_id="s")
    assert "".join(part.text for part in transcript(history)[1].parts) == kept
    assert chat.text("More", session_id="s") == "answer 2"


FAILED = {"message": "Upstream is overloaded", "code": 502}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(body={"error": FAILED}), "overloaded"),
        (Reply(body={"error": "Out of credit"}), "Out of credit"),
        (Reply(body=whole("error", content="Half")), "finish reason `error`"),
        (Reply(body={"object": "error"} | FAILED), "overloaded"),
        (Reply(events=[chunk(content="Half"), chunk("stop") | {"x_groq": {"error": "Busy"}}]), "Busy"),
        (Reply(events=[chunk(content="Half"), chunk("error")]), "finish reason `error`"),
        (Reply(events=[chunk(content="Half"), HEAD | {"choices": [{"error": FAILED}]}]), "overloaded"),
    ],
)
def test_a_failure_under_a_good_status_is_an_error_and_saves_nothing(chat, provider, history, reply, message):
    provider.script(reply)
    with pytest.raises(openai.APIError, match=message):
        list(chat.chunks(chat("Hi", **STREAM | {"stream": bool(reply.events)}, keep_partial=True)))
    assert not history.list_sessions().sessions
    assert chat.text("Hi") == "answer 2"


def test_broken_json_is_returned_and_kept_but_not_cached(chat, provider, history):
    provider.script('{"size": 3,', '{"size": 3}')
    asks = {"response_format": {"type": "json_object"}}
    answers = [chat.text("Size?", session_id=name, **asks) for name in "abc"]
    assert answers == ['{"size": 3,', '{"size": 3}', '{"size": 3}']
    assert texts(transcript(history, "a"))[1] == '{"size": 3,'


@pytest.mark.parametrize("options", [{}, {"stream_options": {"include_usage": True}}])
def test_a_failure_after_the_finish_reason_loses_nothing_before_it(chat, provider, history, options):
    provider.script(Reply(events=[chunk("stop", content="Yes"), chunk("error")]))
    chunks = chat.chunks(chat("Hi", **STREAM, **options))
    assert next(chunks).choices[0].delta.content == "Yes"
    with pytest.raises(openai.APIError):
        next(chunks)
    assert texts(transcript(history)) == ["Hi", "Yes"]
    assert chat.text("Hi") == "answer 2"
