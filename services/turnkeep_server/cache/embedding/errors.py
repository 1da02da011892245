"""How an embedder's failure reaches a caller."""

from turnkeep.v1.errors_pb2 import ERROR_REASON_EMBEDDER_UNAVAILABLE
from turnkeep_server.runtime.errors import CallError


def embedder_unavailable(cause: str) -> CallError:
    return CallError(ERROR_REASON_EMBEDDER_UNAVAILABLE, f"The embedder is unavailable: {cause}.")
