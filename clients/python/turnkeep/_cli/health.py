"""`turnkeep health`: a probe for containers and scripts."""

from enum import StrEnum
from typing import Annotated

import typer
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from turnkeep._cli.common import Connection, connected, out
from turnkeep._transport import SyncClient


class Service(StrEnum):
    HISTORY = "history"
    CACHE = "cache"


class _HealthClient(SyncClient):
    _service = "grpc.health.v1.Health"


@connected
def health(connection: Connection, service: Annotated[Service, typer.Argument(help="The service.")]) -> None:
    """Print a service's health, and exit 0 only if it is serving."""
    address = connection.history_address if service is Service.HISTORY else connection.cache_address
    with _HealthClient(address, credentials=connection.credentials(), timeout=connection.timeout) as client:
        status = client._call("Check", HealthCheckRequest(), HealthCheckResponse).status
    out.print(HealthCheckResponse.ServingStatus.Name(status))
    raise typer.Exit(0 if status == HealthCheckResponse.SERVING else 1)
