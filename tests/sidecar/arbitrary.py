"""Requests made from the descriptors alone: mostly sensible, to get past the checks, and partly wild."""

import random
from collections import defaultdict, deque

from google.protobuf.descriptor import FieldDescriptor as Field

MARK = "zq9private"  # In all content, so that a leak can be found.
PROMPTS = [f"How do I reset my {MARK} password?", f"How can I reset my {MARK} password?", f"Is 7 a {MARK}?"]
JSON = [f'{{"{MARK}": 1}}', "{}"]
SENSIBLE = {
    "user_id": ["robin"],
    "session_id": ["a", "a", "b", "c"],
    "new_session_id": ["b", "c", "d"],
    "request_id": ["r1", "r2", "r3"],
    "role": ["user", "user", "assistant", "tool", "system"],
    "id": ["c1", "c2"],
    "call_id": ["c1", "c2"],
    "pending_call_ids": ["c1", "c2"],
    "text": PROMPTS,
    "prompt": PROMPTS,
    "cached_prompt": PROMPTS,
    "like": PROMPTS,
    "query": [MARK, "password reset"],
    "max_wrong_rate": [0.02, 0.5, 1],
    "options_json": ["{}", '{"stream": false}'],
    "finish_reason": ["stop"],
    "json": JSON,
    "value": JSON,
    "seconds": [60, 3600],
    "max_distance": [0.3, 2],
    "max_tokens": [10, 100],
    "max_bytes": [50, 500],
}
# How often a field is set, where not 0.3. Most of what is rare here splits the cache, or is refused.
CHANCE = (
    dict.fromkeys(
        ["user_id", "session_id", "new_session_id", "session", "request", "response", "messages", "parts"], 1
    )
    | dict.fromkeys(
        ["Message.role", "sequences", "SaveSummaryRequest.summary", "Summary.through_sequence", "message"], 1
    )
    | dict.fromkeys(
        ["source_etag", "seconds", "finish_reason", "pairs", "prompt", "cached_prompt", "format", "json"], 1
    )
    | dict.fromkeys(["ReleaseRequest.ticket", "entry_id", "ToolCall.id", "call_id"], 1)
    | dict.fromkeys(["claim", "page_size", "request_id"], 0.6)
    | dict.fromkeys(
        ["cache_name", "provider", "model", "author_name", "provider_fields", "sequence", "etag"], 0.05
    )
    | dict.fromkeys(["expire_time", "refresh", "shadow", "all_users", "Session.summary"], 0.1)
    | dict.fromkeys(["query", "UpdateUserStateRequest.set_state"], 1)
    | dict.fromkeys(["fragment", "user_state", "forked_from", "without_labels"], 0.05)
    | dict.fromkeys(["ListSessionsRequest.labels", "SearchMessagesRequest.role"], 0.05)
    | {"answer": 0.5, "ListEntriesRequest.page_token": 0.05}
)
USUAL_CHOICE = {"content": "text", "audience": "scope", "filter": "user_id"}
ODD_TEXT = [
    *(
        "",
        " ",
        "\0",
        "../..",
        "a:b/{c}*|",
        "%s {0}",
        "\u202e\ufeff",
        "😀",
        "é" * 256,
        "x" * 513,
        "'; --",
        "\r\n",
    ),
    *("null", "NaN", "1e999999999999999999999", "[" * 101 + "]" * 101, "[" * 5000, "9" * 5000, '"\\ud800"'),
    *(
        '{"a": 1, "a": 2}',
        '{"\\ud800": "\\udfff"}',
        '{"n": 1e999999999999999999999}',
        '{"n": 2}',
        '{"n": []}',
    ),
    *('{"tools": [{}]}', '{"modalities": 3}', '{"modalities": [[]]}', '{"stream": true}', '{"audio": null}'),
    *("0" * 64, "1..", f"{MARK} " * 300),
]
ODD_NUMBERS = [0, -1, 1, 1000, 1001, 10**9 - 1, 2**31 - 1, -(2**31), 2**53 - 1, 2**53, 2**63 - 1, -(2**63)]
ODD_DOUBLES = [0.0, -0.0, 2.0, 5e-324, -1.0, 1e308, float("inf"), float("nan")]
ECHOED_AS = {"etag": ["etag", "source_etag"], "ticket": ["ticket"], "entry_id": ["entry_id"]}
ECHOED_AS["next_page_token"] = ["page_token"]


class Requests:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self._issued = defaultdict(lambda: deque(maxlen=2))
        self._wildness = 0

    def learn(self, response):
        """Keeps the etags, tickets, ids and page tokens that the server issued."""
        for field, value in response.ListFields():
            for name in ECHOED_AS.get(field.name, ()):
                self._issued[name].append(value)
            if field.message_type and not field.is_repeated:
                self.learn(value)

    def make(self, rpc):
        self._wildness = self.random.choice([0, 0, 0.03, 0.1, 0.4])
        pieces = [rpc.request_type() for _ in range(self.random.randint(1, 2) if rpc.streaming else 1)]
        for piece in pieces:
            self._fill(piece, 0)
            if rpc.streaming and not self._wild():
                piece.last = piece is pieces[-1]
                if piece is not pieces[0]:
                    piece.ClearField("session")
        return pieces

    def _wild(self):
        return self.random.random() < self._wildness

    def _fill(self, message, depth):
        message.SetInParent()
        kind = message.DESCRIPTOR
        choices = [oneof for oneof in kind.oneofs if len(oneof.fields) > 1]
        fields = [
            field for field in kind.fields if field.containing_oneof not in choices and self._wanted(field)
        ]
        for oneof in choices:
            usual = USUAL_CHOICE.get(oneof.name) if self.random.random() < 0.7 else None
            if not self._wild():
                fields.append(kind.fields_by_name[usual] if usual else self.random.choice(oneof.fields))
        for field in fields if depth < 8 else ():
            self._set(message, field, depth)
        # Few random conversations may use the cache, and hardly two of those share their exact parts.
        if kind.name == "CacheRequest" and self.random.random() < 0.5:
            del message.messages[:]
            message.messages.add(role="user", parts=[{"text": self.random.choice(PROMPTS)}])
        if kind.name == "CachedResponse" and self.random.random() < 0.5:
            del message.messages[:]
            message.messages.add(role="assistant", parts=[{"text": MARK}])
        if kind.name == "ReportWrongHitRequest" and self.random.random() < 0.8:
            for name in ["request"] if message.HasField("answer") else ["prompt", "answer"]:
                message.ClearField(name)

    def _wanted(self, field):
        chance = CHANCE.get(f"{field.containing_type.name}.{field.name}", CHANCE.get(field.name, 0.3))
        return self.random.random() < (0.5 if self._wild() else chance)

    def _set(self, message, field, depth):
        held = getattr(message, field.name)
        if not field.is_repeated:
            if field.message_type:
                self._fill(held, depth + 1)
            else:
                setattr(message, field.name, self._scalar(field))
            return
        for _ in range(self.random.choice([1, 1, 1, 1, 2, 4])):
            if field.message_type is None:
                held.append(self._scalar(field))
            elif field.message_type.GetOptions().map_entry:
                key, value = field.message_type.fields
                if value.message_type:
                    self._fill(held[self._scalar(key)], depth + 1)
                else:
                    held[self._scalar(key)] = self._scalar(value)
            else:
                self._fill(held.add(), depth + 1)

    def _scalar(self, field):
        wild, choose = self._wild(), self.random.choice
        if field.type == Field.TYPE_BOOL:
            return not wild
        if field.type == Field.TYPE_BYTES:
            return self.random.randbytes(choose([0, 1, 100]))
        if field.type == Field.TYPE_ENUM:
            return choose([-1, 99]) if wild else choose(field.enum_type.values).number
        if field.type == Field.TYPE_STRING:
            text = choose(self._issued[field.name] or SENSIBLE.get(field.name, ["x"]))
            if not wild:
                return text
            cut = self.random.randrange(len(text))
            return choose(
                [choose(ODD_TEXT), text[:cut] + choose("-.09=é") * choose([1, 30]) + text[cut + 1 :]]
            )
        if not wild:
            return choose(SENSIBLE.get(field.name, [1, 1, 2, 3]))
        if field.type == Field.TYPE_DOUBLE:
            return choose(ODD_DOUBLES)
        return choose([n for n in ODD_NUMBERS if field.type == Field.TYPE_INT64 or -(2**31) <= n < 2**31])
