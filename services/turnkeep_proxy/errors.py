"""The proxy's own errors, in OpenAI's shape."""

import json
from dataclasses import dataclass, field

import grpc
from starlette.responses import Response

from turnkeep._errors import InvalidInputError, ServiceError, TurnkeepError
from turnkeep._gateway.errors import AppendError, IncompleteStreamError
from turnkeep.formats._shared import Json

_STATUSES = {
    grpc.StatusCode.INVALID_ARGUMENT: 400,
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.ABORTED: 409,
    grpc.StatusCode.ALREADY_EXISTS: 409,
}
_TYPES = {401: "authentication_error", 403: "permission_error"}


@dataclass
class Refusal(Exception):
    """`message` goes to the caller alone. `code` also goes to the log."""

    status: int
    code: str
    message: str
    param: str | None = None
    details: Json = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)

    def error(self) -> Json:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {"message": self.message, "type": kind, "param": self.param, "code": self.code} | self.details

    def response(self) -> Response:
        return Response(json.dumps({"error": self.error()}), self.status, self.headers, "application/json")


def invalid(message: str, param: str | None = None) -> Refusal:
    return Refusal(400, "invalid_request", message, param)


def as_refusal(error: TurnkeepError, *, safe_to_repeat: bool) -> Refusal:
    if isinstance(error, AppendError):
        # OpenAI's SDKs repeat a failed request by themselves, and the turn may have landed.
        headers = {} if safe_to_repeat else {"x-should-retry": "false"}
        status = 409 if isinstance(error, ServiceError) else 503
        return Refusal(status, "turn_not_saved", str(error), details={"reply": error.reply}, headers=headers)
    if isinstance(error, InvalidInputError):
        return invalid(str(error))
    if isinstance(error, ServiceError):
        status = _STATUSES.get(error.code, 503)
        return Refusal(status, "service_unavailable" if status == 503 else "service_refused", str(error))
    code = "incomplete_stream" if isinstance(error, IncompleteStreamError) else "upstream_failed"
    return Refusal(502, code, str(error))
