"""The exceptions that the clients raise in place of gRPC's and protobuf's."""

from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from turnkeep.v1 import errors_pb2


class TurnkeepError(Exception):
    """The base of every error that Turnkeep raises."""


class InvalidInputError(TurnkeepError, ValueError):
    """The input could not be put in a request, so nothing was sent."""


class ServiceError(TurnkeepError):
    """A call to a service failed.

    `reason` is a `turnkeep.v1.errors_pb2.ErrorReason`, unspecified when gRPC itself failed the call.
    `field` names the request's field at fault, and `request_id` the call in the server's log.
    """

    def __init__(
        self,
        message: str,
        code: grpc.StatusCode = grpc.StatusCode.UNKNOWN,
        reason: int = errors_pb2.ERROR_REASON_UNSPECIFIED,
        field: str = "",
        request_id: str = "",
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.field = field
        self.request_id = request_id


class NotFoundError(ServiceError):
    """The session does not exist."""


class ConflictError(ServiceError):
    """Another write came first: the etag is stale, or the session already exists."""


class UnavailableError(ServiceError):
    """The service is unreachable, overloaded or too slow. Retry a write under the same `request_id`."""


_CLASSES: dict[grpc.StatusCode, type[ServiceError]] = {
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.ABORTED: ConflictError,
    grpc.StatusCode.ALREADY_EXISTS: ConflictError,
    grpc.StatusCode.UNAVAILABLE: UnavailableError,
    grpc.StatusCode.DEADLINE_EXCEEDED: UnavailableError,
    # The clients cancel nothing that they wait for: a stopping or swamped server did.
    grpc.StatusCode.CANCELLED: UnavailableError,
}


def from_rpc_error(error: grpc.RpcError, call: str) -> ServiceError:
    info = _error_info(error)
    reason = dict(errors_pb2.ErrorReason.items()).get(info.reason, errors_pb2.ERROR_REASON_UNSPECIFIED)
    code = error.code()
    overloaded = reason == errors_pb2.ERROR_REASON_OVERLOADED
    kind = UnavailableError if overloaded else _CLASSES.get(code, ServiceError)
    return kind(
        f"{call} failed with {code.name}: {error.details()}",
        code,
        reason,
        info.metadata.get("field", ""),
        info.metadata.get("request_id", ""),
    )


def _error_info(error: grpc.RpcError) -> error_details_pb2.ErrorInfo:
    info = error_details_pb2.ErrorInfo()
    trailers: Any = error.trailing_metadata()
    for key, value in trailers or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    return info
