"""Who may be given which answer: a call as the cache service sees it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from openai import AsyncAzureOpenAI, AsyncOpenAI, AzureOpenAI, OpenAI

from turnkeep._errors import InvalidInputError
from turnkeep._gateway.call import Call, given_only
from turnkeep._gateway.settings import SHARED_SCOPE, Scope
from turnkeep._transport import build
from turnkeep.formats._openai_write import Json
from turnkeep.formats._shared import dump_json
from turnkeep.v1.cache_pb2 import CacheRequest
from turnkeep.v1.message_pb2 import Message

Provider = OpenAI | AsyncOpenAI

# Any other header may route the request or switch a feature, so it counts.
_NEUTRAL_HEADERS = frozenset(
    {"accept", "content-type", "user-agent", "authorization", "api-key", "x-api-key", "idempotency-key"}
    | {"traceparent", "tracestate", "baggage", "x-request-id", "x-client-request-id"}
)


def default_scope(call: Call) -> Scope:
    # A `user_id` that was passed empty is an unknown person, not everyone.
    return call.user_id if "user_id" in call.settings else SHARED_SCOPE


def cache_request(
    provider: Provider, call: Call, scope: object, messages: list[Message]
) -> CacheRequest | None:
    """None if the options are not plain JSON, and so cannot be compared."""
    if not (scope is SHARED_SCOPE or isinstance(scope, str)):
        raise InvalidInputError(
            f"A scope must be a string, SHARED_SCOPE or None, not {type(scope).__name__}."
        )
    options = call.body
    model = options.pop("model", "")
    try:
        options_json = dump_json(options | _outside_the_body(provider, call, model))
    except (TypeError, ValueError):
        return None
    url = provider.base_url
    return build(
        CacheRequest,
        cache_name=call.settings.get("cache_name"),
        scope=scope if isinstance(scope, str) else None,
        shared_scope=True if scope is SHARED_SCOPE else None,
        provider=f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode().partition('?')[0]}".rstrip("/"),
        model=str(model),
        options_json=options_json,
        messages=messages,
        user_id=call.user_id,
        ignored_options=call.settings.get("ignored_options"),
        allow_stream=call.streams,
    )


def _outside_the_body(provider: Provider, call: Call, model: object) -> Json:
    """The query and headers can hold credentials, so only their digests leave the process."""
    query = given_only({**provider.default_query, **(call.arguments.get("extra_query") or {})})
    if provider.base_url.query:
        query["?"] = provider.base_url.query.decode()
    headers = {
        name.lower(): value
        for source in (provider.default_headers, call.arguments.get("extra_headers") or {})
        for name, value in source.items()
        if name.lower() not in _NEUTRAL_HEADERS and not name.lower().startswith("x-stainless-")
    }
    found = {"turnkeep.query": query, "turnkeep.headers": given_only(headers)}
    options: Json = {name: _digest(values) for name, values in found.items() if values}
    # Azure takes the deployment from the argument, whatever `extra_body` calls the model.
    if isinstance(provider, AzureOpenAI | AsyncAzureOpenAI) and call.arguments["model"] != model:
        options["turnkeep.deployment"] = call.arguments["model"]
    return options


def _digest(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
