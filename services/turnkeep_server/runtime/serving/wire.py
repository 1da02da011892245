"""Parses a request, unless it has so many fields that parsing would take seconds and gigabytes.

Two bytes on the wire can be an empty message, which takes over a hundred in memory.
"""

from functools import cache

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Proto

from turnkeep_server.runtime.errors import invalid, over_limit

MAX_FIELDS = 500_000

_VARINT, _DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


def parse_request(kind: type[Proto], body: bytes) -> Proto:
    try:
        # No field is under a byte, so ordinary requests are not counted.
        if len(body) > MAX_FIELDS and _has_too_many_fields(kind.DESCRIPTOR, body):  # type: ignore[arg-type]
            raise over_limit("request", f"{MAX_FIELDS:,} fields and list items")
        return kind.FromString(body)
    except (DecodeError, IndexError):
        problem = f"is not a well-formed {kind.DESCRIPTOR.full_name}; its text must be UTF-8"
        raise invalid("request", problem) from None


def _has_too_many_fields(descriptor: Descriptor, body: bytes) -> bool:
    count, at, end = 0, 0, len(body)
    containers = _containers(descriptor)
    outer: list[tuple[int, dict[int, Descriptor | None]]] = []
    while count <= MAX_FIELDS:
        if at >= end:
            if not outer:
                return False
            end, containers = outer.pop()
            continue
        count += 1
        tag, at = _varint(body, at)
        if tag & 7 == _DELIMITED:
            length, at = _varint(body, at)
            if length and (inner := containers.get(tag >> 3)):
                outer.append((end, containers))
                end, containers = at + length, _containers(inner)
                continue
            at += length
            if tag >> 3 in containers:
                count += length // 8  # Packed numbers: no sequence number takes more than 8 bytes.
        elif tag & 7 == _VARINT:
            at = _varint(body, at)[1]
        elif tag & 7 in _FIXED_WIDTHS:
            at += _FIXED_WIDTHS[tag & 7]
        else:
            raise DecodeError
    return True


@cache
def _containers(descriptor: Descriptor) -> dict[int, Descriptor | None]:
    """By number, the fields that hold others: a message's type, or None for a list of numbers."""
    return {
        field.number: field.message_type
        for field in descriptor.fields
        if field.message_type or field.is_packed
    }


def _varint(body: bytes, at: int) -> tuple[int, int]:
    if body[at] < 0x80:
        return body[at], at + 1
    value = 0
    for index, byte in enumerate(body[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise DecodeError
