"""Which requests may use the cache, and which answers may enter it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from turnkeep.v1 import cache_pb2 as pb
from turnkeep.v1.message_pb2 import Part
from turnkeep_server.runtime.checks import MAX_PAGE_BYTES, parse_json

_TOOL_OPTIONS = ("tools", "functions")
_STATE_FIELDS = (
    "conversation",
    "conversation_id",
    "thread_id",
    "previous_response_id",
    "continuation_token",
    "background",
)
# Content that a caller's converter may have left among the provider's fields.
_HIDDEN_CONTENT = {
    "tool_calls": pb.NOT_STORED_REASON_TOOL_CALL,
    "function_call": pb.NOT_STORED_REASON_TOOL_CALL,
    "refusal": pb.NOT_STORED_REASON_REFUSAL,
    "audio": pb.NOT_STORED_REASON_NON_TEXT,
    "images": pb.NOT_STORED_REASON_NON_TEXT,
    **dict.fromkeys(_STATE_FIELDS, pb.NOT_STORED_REASON_PROVIDER_STATE),
}


def bypass_reason(request: pb.CacheRequest, options: Mapping[str, Any]) -> pb.BypassReason | None:
    if not (request.scope or request.shared_scope):
        return pb.BYPASS_REASON_NO_SCOPE
    if not all(_is_readable(part) for message in request.messages for part in message.parts):
        return pb.BYPASS_REASON_NON_TEXT_INPUT
    if not request.messages:
        return pb.BYPASS_REASON_NO_USER_PROMPT
    final = request.messages[-1]
    if final.role != "user" or not any(part.text.strip() for part in final.parts):
        return pb.BYPASS_REASON_NO_USER_PROMPT
    if not all(part.HasField("text") for part in final.parts):
        return pb.BYPASS_REASON_NON_TEXT_INPUT
    if final.provider_fields or any(part.provider_fields for part in final.parts):
        return pb.BYPASS_REASON_PROVIDER_FIELDS
    return _option_bypass(options, request.allow_stream) if options else None


def _option_bypass(options: Mapping[str, Any], allow_stream: bool) -> pb.BypassReason | None:
    # An empty `web_search_options` turns search on.
    if any(options.get(name) for name in _TOOL_OPTIONS) or options.get("web_search_options") is not None:
        return pb.BYPASS_REASON_TOOLS
    if options.get("audio") is not None or options.get("modalities") not in (None, [], ["text"]):
        return pb.BYPASS_REASON_NON_TEXT_OUTPUT
    if options.get("n") not in (None, 1):
        return pb.BYPASS_REASON_MULTIPLE_CHOICES
    if any(options.get(name) for name in _STATE_FIELDS):
        return pb.BYPASS_REASON_PROVIDER_STATE
    if options.get("stream") and not allow_stream:
        return pb.BYPASS_REASON_STREAM
    return None


def _is_readable(part: Part) -> bool:
    return part.HasField("text") or (part.HasField("reasoning") and not part.reasoning.protected_data)


def not_stored_reason(response: pb.CachedResponse) -> pb.NotStoredReason | None:
    parts = [part for message in response.messages for part in message.parts]
    for part in parts:
        match part.WhichOneof("content"):
            case "tool_call" | "tool_result":
                return pb.NOT_STORED_REASON_TOOL_CALL
            case "refusal" if part.refusal:
                return pb.NOT_STORED_REASON_REFUSAL
            case "media" | "opaque":
                return pb.NOT_STORED_REASON_NON_TEXT
            case "reasoning" if part.reasoning.protected_data:
                return pb.NOT_STORED_REASON_PROVIDER_STATE
    for extras in (response.provider_fields, *(message.provider_fields for message in response.messages)):
        for text in extras.values():
            for name, value in parse_json("provider_fields", text).items():
                if value and name in _HIDDEN_CONTENT:
                    return _HIDDEN_CONTENT[name]
    if response.finish_reason != "stop":
        return pb.NOT_STORED_REASON_FINISH_REASON
    if not any(part.text.strip() for part in parts):
        return pb.NOT_STORED_REASON_EMPTY
    if response.ByteSize() > MAX_PAGE_BYTES:
        return pb.NOT_STORED_REASON_TOO_LARGE
    return None
