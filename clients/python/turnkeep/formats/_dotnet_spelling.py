"""The two spellings of .NET's JSON. Turnkeep stores PascalCase without the nulls that it can put back."""

from typing import Any

from turnkeep.formats._shared import Json

_COMMON = ("Annotations", "AdditionalProperties")
MESSAGE = ("AuthorName", "CreatedAt", "Role", "Contents", "MessageId", "AdditionalProperties")
_MODAL_COUNTS = (
    "inputAudioTokenCount",
    "inputTextTokenCount",
    "outputAudioTokenCount",
    "outputTextTokenCount",
)
_USAGE = (
    *("InputTokenCount", "OutputTokenCount", "TotalTokenCount", "CachedInputTokenCount"),
    *("ReasoningTokenCount", *_MODAL_COUNTS, "AdditionalCounts"),
)
# By `$type`, in the order in which default options write them. Other types keep the nulls that they have.
_PROPERTIES: dict[str, tuple[str, ...]] = {
    "text": ("Text", *_COMMON),
    "reasoning": ("Text", "ProtectedData", *_COMMON),
    "data": ("Uri", "Name", *_COMMON),
    "uri": ("Uri", "MediaType", *_COMMON),
    "functionCall": ("Name", "Arguments", "InformationalOnly", "CallId", *_COMMON),
    "functionResult": ("Result", "CallId", *_COMMON),
    "usage": ("Details", *_COMMON),
    "error": ("Message", "ErrorCode", "Details", *_COMMON),
    "citation": ("Title", "Url", "FileId", "ToolName", "Snippet", "AnnotatedRegions", "AdditionalProperties"),
}
# People and other serialisers write `Text` for `text`, which can mean nothing else.
_TYPES = {name.lower(): name for name in _PROPERTIES}
# For objects without a `$type`, by the property that holds them.
_UNTYPED = {"Contents": _COMMON, "Details": _USAGE}
_NEVER_PASCAL = ("$type", "start", "end", *_MODAL_COUNTS)
# The application's own data, whose keys are not .NET's to spell.
_DATA = ("AdditionalProperties", "AdditionalCounts", "Arguments", "Result")


def _properties(value: Json, parent: str) -> tuple[str, ...]:
    if not parent:
        return MESSAGE
    return _PROPERTIES.get(str(value["$type"]), ()) if "$type" in value else _UNTYPED.get(parent, ())


def condense(value: Any, camel: bool, parent: str = "") -> Any:
    if parent in _DATA or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [condense(each, camel, parent) for each in value]
    named = {_pascal(key) if camel else key: each for key, each in value.items()}
    if parent == "Contents" and isinstance(kind := named.get("$type"), str):
        named["$type"] = _TYPES.get(kind.strip().lower(), kind)
    known = _properties(named, parent)
    return {
        key: condense(each, camel, key or " ")
        for key, each in named.items()
        if each is not None or key not in known
    }


def _pascal(key: str) -> str:
    return key if key in _NEVER_PASCAL else key[:1].upper() + key[1:]


def expand(value: Any, parent: str = "") -> Any:
    if parent in _DATA or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [expand(each, parent) for each in value]
    # .NET reads `$type` only as the first key.
    order = dict.fromkeys([*(value.keys() & {"$type"}), *_properties(value, parent)])
    return order | {key: expand(each, key or " ") for key, each in value.items()}
