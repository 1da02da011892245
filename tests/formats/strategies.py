"""Generators for the round-trip tests of every format."""

import json

from hypothesis import strategies as st

from turnkeep.formats._shared import to_base64
from turnkeep.v1.message_pb2 import Media, Message, Opaque, Part, Reasoning, ToolCall, ToolResult

text = st.sampled_from(["", " ", "null", "é😀\0", "a\u2028b\r\n", "\x1b[2J"]) | st.text(max_size=6)
name = text.filter(bool)
scalar = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
value = scalar | st.lists(scalar, max_size=2) | st.dictionaries(text, scalar, max_size=2)
json_object = st.dictionaries(text, value, max_size=2)
data_uri = st.binary(max_size=5).map(lambda data: f"data:image/png;base64,{to_base64(data)}")
uri = data_uri | st.sampled_from(["https://example.com/a.png", "data:text/plain,a%20b"])


def record(optional=None, **required):
    """A dict whose values are strategies or constants."""
    given = {k: v if isinstance(v, st.SearchStrategy) else st.just(v) for k, v in required.items()}
    return st.fixed_dictionaries(given, optional=optional)


def few(strategy):
    return st.lists(strategy, max_size=3)


def stored_messages(format_name, keys):
    """Anything that a stranger could have stored, with odd values under the keys that a converter reads."""
    key = st.sampled_from(keys)
    odd = value | key
    fields = st.dictionaries(key, odd | st.dictionaries(key, odd, max_size=3), max_size=3).map(json.dumps)
    carried = st.dictionaries(st.just(format_name), fields | st.sampled_from(["[]", "{", '"\\ud800"']))
    extras = {"provider_fields": carried, "format_hints": carried}
    media = st.builds(Media, uri=uri | text, media_type=text) | st.builds(Media, data=st.binary(max_size=3))
    leaf = st.one_of(
        st.builds(Part, text=text, **extras),
        st.builds(Part, media=media, **extras),
        st.builds(Part, opaque=st.builds(Opaque, format=st.just(format_name), json=fields | text), **extras),
    )
    part = st.one_of(
        leaf,
        st.builds(Part, refusal=text, **extras),
        st.builds(Part, reasoning=st.builds(Reasoning, text=text, protected_data=text), **extras),
        st.builds(Part, tool_call=st.builds(ToolCall, id=text, name=text, arguments=fields | text), **extras),
        st.builds(Part, tool_result=st.builds(ToolResult, call_id=text, parts=few(leaf)), **extras),
    )
    role = st.sampled_from(["system", "user", "assistant", "tool", "narrator"])
    time = st.none() | record(seconds=st.sampled_from([-62135596800, 0, 253402300799]))
    return few(st.builds(Message, role=role, parts=few(part), id=text, create_time=time, **extras))
