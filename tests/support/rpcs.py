"""Every RPC of a running server, found by reflection, and called without the typed clients."""

from contextlib import ExitStack
from dataclasses import dataclass

import grpc
from google.protobuf import descriptor_pool, message_factory
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from grpc_status import rpc_status


def metadata(token=None, tenant=None):
    entries = [("authorization", token and f"Bearer {token}"), ("turnkeep-tenant", tenant)]
    return [(name, value) for name, value in entries if value is not None]


def health_of(channel, service=""):
    request = health_pb2.HealthCheckRequest(service=service)
    status = health_pb2_grpc.HealthStub(channel).Check(request, timeout=30).status
    return health_pb2.HealthCheckResponse.ServingStatus.Name(status)


def healths(server):
    """Each of its services' statuses."""
    with ExitStack() as opened:
        channels = [opened.enter_context(grpc.insecure_channel(at)) for at in server.addresses.values()]
        return [health_of(channel) for channel in channels]


def services_of(channel, token=None):
    ask = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    (reply,) = ask(iter([request]), metadata=metadata(token), timeout=30)
    return [service.name for service in reply.list_services_response.service]


@dataclass(frozen=True)
class Failure:
    code: grpc.StatusCode
    text: str
    reason: str  # Without `ERROR_REASON_`. Empty if gRPC itself failed the call.
    field: str
    request_id: str

    @classmethod
    def of(cls, error):
        info = error_details_pb2.ErrorInfo()
        if status := rpc_status.from_call(error):
            status.details[0].Unpack(info)
        reason = info.reason.removeprefix("ERROR_REASON_")
        return cls(error.code(), error.details(), reason, info.metadata["field"], info.metadata["request_id"])


class Rpc:
    def __init__(self, channel, method):
        self.name = method.name
        self.streaming = method.client_streaming
        self.request_type = message_factory.GetMessageClass(method.input_type)
        response_type = message_factory.GetMessageClass(method.output_type)
        path = f"/{method.containing_service.full_name}/{method.name}"
        # On the wire a unary call is a stream of one.
        self.stub = channel.stream_unary(path, self.encode, response_type.FromString)

    def encode(self, request):
        request = self.request_type(**request) if isinstance(request, dict) else request
        return request if isinstance(request, bytes) else request.SerializeToString()

    def __call__(self, *requests, token=None, tenant=None, extra=(), timeout=60):
        """Takes messages, their fields or their bytes. Returns the response, or a `Failure`."""
        try:
            bodies = iter([self.encode(request) for request in requests])
            return self.stub(bodies, metadata=[*metadata(token, tenant), *extra], timeout=timeout)
        except grpc.RpcError as error:
            return Failure.of(error)


class Rpcs(dict):
    """`with Rpcs(server) as rpcs:` maps the name of each RPC that the server lists to an `Rpc`."""

    def __init__(self, server, token=None, options=()):
        options = [("grpc.max_receive_message_length", -1), *options]
        self.channels = {name: grpc.insecure_channel(at, options) for name, at in server.addresses.items()}
        for channel in self.channels.values():
            for name in services_of(channel, token):
                if not name.startswith("grpc."):
                    methods = descriptor_pool.Default().FindServiceByName(name).methods
                    self.update({method.name: Rpc(channel, method) for method in methods})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for channel in self.channels.values():
            channel.close()
