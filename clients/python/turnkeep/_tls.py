"""The TLS flags with which the command line and the proxy call the services."""

from pathlib import Path

import grpc

from turnkeep._errors import InvalidInputError


def channel_credentials(
    *, tls: bool, ca_cert: Path | None, client_cert: Path | None, client_key: Path | None
) -> grpc.ChannelCredentials | None:
    if bool(client_cert) != bool(client_key):
        raise InvalidInputError("--client-cert and --client-key go together.")
    files = ca_cert, client_key, client_cert
    if not (tls or any(files)):
        return None
    try:
        return grpc.ssl_channel_credentials(*(file.read_bytes() if file else None for file in files))
    except OSError as error:
        raise InvalidInputError(f"Cannot read {error.filename}: {error.strerror}.") from None
