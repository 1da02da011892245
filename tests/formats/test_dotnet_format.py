import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.strategies import data_uri, few, json_object, record, stored_messages, text, value
from tests.support.provider import tool_call
from tests.support.validity import assert_valid_request
from turnkeep import InvalidInputError
from turnkeep.formats import dotnet, openai
from turnkeep.v1.message_pb2 import Message, Part, ToolCall, ToolResult


def sample(name):
    return json.loads((Path(__file__).parent / f"samples/dotnet_history_{name}.json").read_bytes())


def camel_sample_with_the_same_tool_result():
    """.NET spells the tool's own object differently under each setting. That is the tool's data."""
    camel = sample("camel_case")
    camel[4]["contents"][0]["result"] = {"TempC": 21, "Day": 5}
    return camel


def test_both_samples_import_to_the_same_conversation():
    assert dotnet.to_turnkeep(camel_sample_with_the_same_tool_result()) == dotnet.to_turnkeep(
        sample("default")
    )


def test_both_samples_export_as_default_options_write_them_down_to_the_order_of_keys():
    for given_messages in (sample("default"), camel_sample_with_the_same_tool_result()):
        exported = dotnet.from_turnkeep(dotnet.to_turnkeep(given_messages))
        assert json.dumps(exported) == json.dumps(sample("default"))


def test_content_lands_in_slots_and_the_applications_keys_keep_their_case():
    _, user, pictures, calls, results, _ = dotnet.to_turnkeep(sample("camel_case"))
    assert (user.author_name, user.create_time.nanos) == ("Robin", 123456700)
    assert pictures.parts[0].media.data == b"\x01\x02\x03\xfb\xff"
    assert calls.parts[1].tool_call.arguments == '{"CityName":"Paris","big":9007199254740993,"none":null}'
    assert results.parts[0].tool_result.parts[0].text == '{"tempC":21,"day":"Friday"}'
    assert "Paris" not in str([(p.format_hints, p.provider_fields) for p in (calls, *calls.parts)])


def test_the_sample_reads_as_a_valid_openai_request():
    messages = openai.from_turnkeep(dotnet.to_turnkeep(sample("default")))
    assert_valid_request(messages)
    assert [m["content"] for m in messages if m["role"] == "tool"] == ['{"TempC":21,"Day":5}', "sunny", ""]
    assert messages[3]["tool_calls"][1]["function"] == {"name": "noargs", "arguments": "{}"}


def test_a_role_counts_in_any_case_as_it_does_in_dotnet():
    saved = [
        {"Role": role, "Contents": [{"$type": "text", "Text": "Hi"}]} for role in ("SYSTEM", "Assistant")
    ]
    messages = openai.from_turnkeep(dotnet.to_turnkeep(saved))
    assert [message["role"] for message in messages] == ["system", "assistant"]


def test_an_openai_conversation_survives_a_trip_through_dotnet():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AQID"}}
    messages = [
        {"role": "user", "name": "robin", "content": [{"type": "text", "text": "Where?"}, picture]},
        {"role": "assistant", "content": None, "tool_calls": [tool_call("c1", "locate")]},
        {"role": "tool", "tool_call_id": "c1", "content": '{"city": "Oslo"}'},
        {"role": "assistant", "content": "", "refusal": "I would rather not say."},
    ]
    in_dotnet = dotnet.from_turnkeep(openai.to_turnkeep(messages))
    assert openai.from_turnkeep(dotnet.to_turnkeep(in_dotnet)) == messages


def test_other_formats_adjacent_calls_merge_and_their_results_become_tool_messages():
    calls = [Message(role="assistant", parts=[Part(tool_call=ToolCall(id=each, name="f"))]) for each in "ab"]
    results = [Part(tool_result=ToolResult(call_id=each)) for each in "ab"]
    written = dotnet.from_turnkeep([*calls, Message(role="user", parts=[*results, Part(text="Go on")])])
    assert [(m["Role"], len(m["Contents"])) for m in written] == [("assistant", 2), ("tool", 2), ("user", 1)]


def content(kind, **fields):
    common = {"Annotations": None, "AdditionalProperties": st.none() | json_object}
    return record(**{"$type": kind}, **fields, **common)


maybe_text = st.none() | text
spoken = content("text", Text=text) | content("data", Uri=data_uri, Name=maybe_text)
contents = st.one_of(
    spoken,
    content("reasoning", Text=text, ProtectedData=maybe_text),
    content("uri", Uri="https://example.com/a", MediaType="image/png"),
    content("error", Message=text, ErrorCode=st.sampled_from([None, "E1", "Refusal"]), Details=maybe_text),
    content("hostedFile", FileId=text, MediaType=maybe_text),
    content("functionResult", Result=value | few(spoken), CallId=text),
    content(
        "functionCall",
        Name=text,
        Arguments=st.none() | json_object,
        InformationalOnly=st.booleans(),
        CallId=text,
    ),
)
TIMES = [
    None,
    "0001-01-01T00:00:00+00:00",
    "1969-12-31T23:59:59.9999999-03:30",
    "2026-05-01T00:00:00.05+14:00",
]
chat_message = record(
    AuthorName=maybe_text,
    CreatedAt=st.sampled_from(TIMES),
    Role=st.sampled_from(["system", "user", "assistant", "tool", "Narrator", "Assistant"]),
    Contents=few(contents),
    MessageId=maybe_text,
    AdditionalProperties=st.none() | json_object,
)


@given(few(chat_message))
def test_any_conversation_comes_back_exactly(messages):
    written = dotnet.from_turnkeep(dotnet.to_turnkeep(messages))
    assert json.dumps(written, sort_keys=True) == json.dumps(messages, sort_keys=True)
    assert all(next(iter(content)) == "$type" for message in written for content in message["Contents"])


@given(
    stored_messages(
        "dotnet", ["fields", "offset", "result", "json", "contents", "arguments", "$type", "Role", "role"]
    )
)
def test_odd_hints_and_fields_neither_crash_nor_change_a_role(messages):
    written = dotnet.from_turnkeep(messages)
    json.dumps(written, ensure_ascii=False, allow_nan=False).encode()
    assert {each["Role"] for each in written} <= {each.role for each in messages} | {"tool"}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"Role": 1}, r"messages\[0\]\.Role must be a string"),
        ({"Contents": None}, "Contents must be an array"),
        ({"Contents": [{"type": "text", "Text": "hi"}]}, r"Contents\[0\] has no \$type"),
        ({"Contents": [{"$type": "text", "Text": "\ud83d"}]}, "half of a surrogate pair"),
        ({"Contents": [{"$type": "functionCall", "Arguments": "{}"}]}, "Arguments must be an object"),
        ({"CreatedAt": "2026-05-01T12:00:00"}, "CreatedAt must be a time with an offset"),
        ({"CreatedAt": "0001-01-01T00:00:00+01:00"}, "CreatedAt must be a time with an offset"),
    ],
)
def test_a_malformed_message_is_refused_with_its_place(fields, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        dotnet.to_turnkeep([{"Role": "user", "Contents": []} | fields])
