"""`parse` in two halves, so that a cached answer is parsed like a fresh one."""

from collections.abc import Callable, Mapping
from typing import Any

from openai import omit

# The SDK has no public way to parse a completion that it did not just fetch.
from openai.lib._parsing import parse_chat_completion, type_to_response_format_param, validate_input_tools
from openai.types.chat import ChatCompletion

from turnkeep._errors import InvalidInputError

Parser = Callable[[ChatCompletion], ChatCompletion]


def split_parse(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Parser]:
    """The arguments for `create`, and the function that parses its result."""
    if arguments.get("stream"):
        raise InvalidInputError("parse does not stream: use create.")
    response_format = arguments.get("response_format", omit)
    tools = validate_input_tools(arguments.get("tools", omit))

    def parse(completion: ChatCompletion) -> ChatCompletion:
        parsed = parse_chat_completion(
            response_format=response_format, input_tools=tools, chat_completion=completion
        )
        parsed._request_id = getattr(completion, "_request_id", None)
        return parsed

    plain = {"response_format": type_to_response_format_param(response_format), "tools": tools}
    return {**arguments, **plain}, parse
